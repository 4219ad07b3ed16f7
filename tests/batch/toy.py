"""Stand-in work for the runner's tests, in a module that a worker imports at once."""

import os
import time

from genomc.errors import InputError


def work(job, folder):
    with (folder / f"{job.name}.calls").open("a") as calls:
        calls.write("x")
    first = (folder / f"{job.name}.calls").read_text() == "x"
    fate = job.options.get("fate")
    if fate == "dies" or (fate == "dies once" and first):
        os._exit(1)
    if fate == "bad input":
        raise InputError("stain.csv", "no peaks.")
    if fate == "bug":
        raise KeyError(str(folder))
    if fate == "slow" and first:
        time.sleep(60)
    return {"converged": fate != "stuck", "seed": job.options["seed"], "x": float(job.options.get("x", 0))}
