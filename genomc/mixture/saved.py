"""New questions for a saved run: more references, or a whole database."""

import os
from collections.abc import Sequence
from dataclasses import replace

from genomc.mixture.deconvolution import Deconvolution, OnProgress
from genomc.mixture.prepare import References, as_list, input_files, load_references
from genomc.mixture.results import MixtureResult
from genomc.mixture.run_store import load_run
from genomc.tables import TableSource


def reopen(
    folder: str | os.PathLike[str], references: "References | Sequence[References]" = ()
) -> Deconvolution:
    """A saved run that also knows these people, so that `likelihood_ratio` takes their names."""
    people = load_references(references)
    run = load_run(folder)
    people = load_references([*run.known, *people.values()])
    inputs = dict.fromkeys([*input_files(references=as_list(references)), *run.case.inputs])
    run.case = replace(run.case, references=people, inputs=tuple(inputs))
    return run


def search(
    folder: str | os.PathLike[str],
    profiles: TableSource,
    *,
    top: int = 10,
    precision: float = 0.02,
    max_time: float | None = None,
    progress: OnProgress = None,
) -> MixtureResult:
    """The `top` entries of a table of profiles against a saved run, best first."""
    from genomc.mixture.database import read_database

    run = load_run(folder)
    database = read_database(profiles)
    notes = [f"The database has {len(database.names):,} profiles.", *(f"{note}." for note in database.notes)]
    inputs = run.case.inputs + input_files(database=profiles)
    run.case = replace(run.case, notes=(*run.case.notes, *notes), inputs=inputs)
    return run.search(database, top=top, precision=precision, max_time=max_time, progress=progress)
