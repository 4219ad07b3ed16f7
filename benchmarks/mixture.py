"""Time `genomc mixture` on mixtures drawn at random from the public GlobalFiler plates.

    python -m benchmarks.mixture ../shared/data/mixture 2 3 4 5+1 5

`5+1` is five contributors of whom one is known. The suspect is the smallest unknown donor. `1b`, `2b`,
`s3` and `s4` are the samples of Susik et al. (2022). Each sample runs once as a whole process, and then as a
library call for each seed. It needs Linux or macOS, for the peak memory.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from genomc import mcmc, mixture
from validation.mixture_manifests import provedit

POPULATION = "nist-caucasian"
# The start of the sample's name, and who is known.
PAPER_SAMPLES = {
    "2b": ("C09_RD14-0003-30_31_32-1;4;4-M2a-0.75GF", ()),
    "1b": ("A03_RD14-0003-44_45_46_47-1;1;4;1-M3a-0.105GF", ()),
    "s3": ("A05_RD14-0003-30_31_32_33_34-1;1;1;1;1-M3I22-0.315GF", ("c31",)),
    "s4": ("E04_RD14-0003-48_49_50_29_30-1;1;2;4;1-M2d-0.279GF", ("c29",)),
}


class Job(NamedTuple):
    row: dict
    contributors: int
    known: tuple

    @property
    def donors(self):
        """Those who are not known, smallest first."""
        amounts = dict(zip(self.row["donors"].split("|"), map(float, self.row["pg"].split("|")), strict=True))
        return sorted((name for name in amounts if name not in self.known), key=amounts.get)

    def case(self, **options):
        row = self.row
        return mixture.prepare_case(
            row["files"],
            sample=row["sample"],
            references=row["references"],
            frequencies=POPULATION,
            **options,
        )


def jobs(rows, kind, count, rng):
    if kind in PAPER_SAMPLES:
        name, known = PAPER_SAMPLES[kind]
        row = next(row for row in rows if row["sample"].startswith(name))
        return [Job(row, row["donors"].count("|") + 1, known)]
    people, known = map(int, f"{kind}+0".split("+")[:2])
    # The plates stop at five donors, so a sixth contributor is one too many.
    pool = [row for row in rows if row["donors"].count("|") + 1 == min(people, 5)]
    return [
        Job(row, people, tuple(Job(row, people, ()).donors[::-1][:known])) for row in rng.sample(pool, count)
    ]


def sample_parser(description):
    """The arguments of a script that picks GlobalFiler mixtures: their rows, and the kinds to pick."""

    def globalfiler(data):
        return list(provedit(Path(data), "globalfiler"))

    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", type=globalfiler, metavar="DATA")
    parser.add_argument("kinds", nargs="+")
    return parser


def whole_process(job, suspects, precision):
    """Wall seconds, peak MiB and the result."""
    row = job.row
    options = [
        ("sample", row["sample"]),
        ("references", row["references"]),
        ("contributors", job.contributors),
        ("frequencies", POPULATION),
        ("precision", precision),
        ("seed", 0),
        *(("known", name) for name in job.known),
        *(("suspect", name) for name in suspects),
    ]
    command = [Path(sys.executable).with_name("genomc"), "mixture", row["files"], "--json"]
    start = time.perf_counter()
    process = subprocess.Popen([*command, *(f"--{k}={v}" for k, v in options)], stdout=subprocess.PIPE)
    result = json.loads(process.stdout.read())
    usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss / 1024 ** (1 + (sys.platform == "darwin")), result


def library_call(job, seed, precision):
    """Wall seconds, effective draws a second of the slowest parameter, and the LR."""
    case, start = job.case(), time.perf_counter()
    run = mixture.deconvolve(case, contributors=job.contributors, known=job.known, seed=seed)
    sampling = time.perf_counter() - start
    lr = run.likelihood_ratio(job.donors[0], precision=precision).results[0]
    seconds = time.perf_counter() - start
    return seconds, min(mcmc.ess(draws).min() for draws in run.draws.values()) / sampling, lr.log10_lr


def main():
    parser = sample_parser(__doc__)
    parser.add_argument("--samples", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--precision", type=float, default=0.02)
    parser.add_argument("--draw", type=int, help="The seed that picks the samples. Default: a new one.")
    parser.add_argument("--everyone", action="store_true", help="Also time the test of all 50 references.")
    arguments = parser.parse_args()
    rng = random.Random(arguments.draw)
    for kind in arguments.kinds:
        times = []
        for job in jobs(arguments.rows, kind, arguments.samples, rng):
            seconds, memory, result = whole_process(job, job.donors[:1], arguments.precision)
            times.append(seconds)
            (lr,) = result["results"]
            line = f"{kind:4}{job.row['sample'][:56]:57}{seconds:6.1f} s {memory:5.0f} MiB"
            line += f"  log10 LR {lr['log10_lr']:.2f}{'' if result['converged'] else ' NOT CONVERGED'}"
            if arguments.everyone:
                line += f"  everyone {whole_process(job, (), arguments.precision)[0] / seconds:.2f}x"
            if calls := [library_call(job, seed + 1, arguments.precision) for seed in range(arguments.seeds)]:
                call, rate, lrs = np.transpose(calls)
                line += f"  library {np.median(call):.1f} s, {np.median(rate):.0f} effective draws/s"
                line += f", SD {np.std([lr['log10_lr'], *lrs], ddof=1):.3f}"
            print(line, flush=True)
        print(f"{kind:4}median {np.median(times):.1f} s, longest {max(times):.1f} s", flush=True)


if __name__ == "__main__":
    main()
