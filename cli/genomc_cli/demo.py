"""`genomc demo`."""

import io
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from genomc.errors import InputError
from genomc.output import check_folder
from genomc.provenance import SCHEMA_VERSION
from genomc_cli import map as map_job
from genomc_cli import mixture as mixture_job
from genomc_cli.common import Json, Overwrite, Seed, finish, user_errors

_DEMOS = {"mixture": mixture_job.run_demo, "map": map_job.run_demo}


def demo_command(
    job: Annotated[str | None, typer.Argument(metavar="[mixture|map]", help="With no word, both.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. Default: a new temporary folder.")
    ] = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Simulate a realistic case, analyse it, and write its report."""
    with user_errors():
        if job is not None and job.lower() not in _DEMOS:
            raise InputError("demo", f"there is no '{job}'. Choose from: {', '.join(_DEMOS)}.")
        out = out or Path(tempfile.mkdtemp(prefix="genomc-demo-"))
        folders = {job.lower(): out} if job else {name: out / name for name in _DEMOS}
        for folder in folders.values():
            check_folder(folder, overwrite=overwrite)
        # The map's first run compiles on one core for most of the demo, so the mixture takes another.
        *others, last = folders
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _hide_progress) as pool:
            started = [pool.submit(_DEMOS[name], folders[name], seed, overwrite=overwrite) for name in others]
            own = _DEMOS[last](folders[last], seed, overwrite=overwrite)
            results, summaries = zip(*(future.result() for future in started), own, strict=True)
    records = dict(zip(folders, results, strict=True))
    both = {"schema_version": SCHEMA_VERSION, "converged": all(r["converged"] for r in records.values())}
    record = records[job.lower()] if job else both | records
    finish(record, lambda: typer.echo("\n\n".join(summaries)), as_json=as_json)


def _hide_progress() -> None:
    """The terminal has one line for progress."""
    sys.stderr = io.StringIO()
