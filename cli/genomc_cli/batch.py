"""`genomc batch` and `genomc validate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from genomc.output import to_json
from genomc_cli.common import BAD_INPUT, INTERRUPTED, NOT_CONVERGED, Json, Seed, show_progress, user_errors

if TYPE_CHECKING:
    from genomc.batch.batch import BatchResult
    from genomc.batch.runner import Report

_MOST_SHOWN = 20

Manifest = Annotated[
    Path, typer.Argument(help="A table with a row for each case and a column for each option.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Local processes. Default: one a core.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
CaseTime = Annotated[
    float | None, typer.Option(min=0, metavar="SECONDS", help="End each case's sampling there.")
]
Restart = Annotated[bool, typer.Option("--overwrite", help="Run every case again, finished or not.")]
Resume = Annotated[bool, typer.Option("--resume", hidden=True)]  # what a batch does anyway


def batch_command(
    manifest: Manifest,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: the manifest's name, with -results.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    max_time: CaseTime = None,
    seed: Seed = None,
    overwrite: Restart = False,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Run many mixtures and maps. Run it again, and it goes on where it stopped."""
    from genomc.batch import run_batch

    out = out or Path(f"{manifest.stem}-results")
    with _running() as progress:
        result = run_batch(
            manifest, out, workers=workers, scheduler=scheduler, seed=seed, max_time=max_time,
            overwrite=overwrite, progress=progress,
        )  # fmt: skip
    _finish(
        result,
        result.to_dict() if as_json else None,
        [f"Each case is under {out / 'cases'}, and all in {out / 'cases.csv'}."],
    )


def validate_command(
    manifest: Manifest,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Save the tables and the report here.")],
    profile: Annotated[
        list[str] | None, typer.Option(metavar="NAME|FILE", help="The profile to test.")
    ] = None,
    frequencies: Annotated[list[str] | None, typer.Option(metavar="NAME|FILE", help="Default: NIST.")] = None,
    threshold: Annotated[str | None, typer.Option(metavar="RFU", help="50, or B=35,G=65,...")] = None,
    method: Annotated[str | None, typer.Option(metavar="joint|paper", help="The LR's estimator.")] = None,
    precision: Annotated[float, typer.Option(metavar="SE", help="The Monte Carlo error to reach.")] = 0.1,
    repeated: Annotated[
        int, typer.Option(min=0, metavar="N", help="Run the first N mixtures with several seeds.")
    ] = 10,
    seeds: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Seeds for each of those.")] = 3,
    miscounted: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Run the first N with a contributor too few, and too many."),
    ] = 10,
    workers: Workers = None,
    scheduler: Scheduler = None,
    max_time: CaseTime = None,
    seed: Seed = None,
    overwrite: Restart = False,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Test every reference against mixtures whose donors are known, and report how good the LRs are."""
    from genomc.validation import validate

    with _running() as progress:
        validation = validate(
            manifest, out, profile=profile, frequencies=frequencies, threshold=threshold, method=method,
            precision=precision, max_time=max_time, repeated=repeated, seeds=seeds, miscounted=miscounted,
            workers=workers, scheduler=scheduler, seed=seed, overwrite=overwrite, progress=progress,
        )  # fmt: skip
    lines = [
        f"{row.people} people: Cllr {row.cllr:.4f} on {row.mixtures} mixtures. LR under 1 for "
        f"{row.donors_below_1} of {row.donors} donors, and over 1 for {row.non_donors_above_1} of "
        f"{row.non_donors} non-donors."
        for row in validation.tables["by_contributors"].itertuples()
        if row.mixtures
    ]
    _finish(
        validation.batch,
        validation.to_dict() if as_json else None,
        [*lines, f"Report: {out / 'report.html'}"],
    )


@contextmanager
def _running() -> Iterator["Report"]:
    with user_errors():
        try:
            with show_progress() as show:
                yield lambda outcome, done, total: show(
                    f"{done} of {total} done; {outcome.case}: {outcome.status}"
                )
        except KeyboardInterrupt as error:
            typer.echo("Interrupted. The same command goes on from the cases that are finished.", err=True)
            raise typer.Exit(INTERRUPTED) from error


def _finish(batch: "BatchResult", as_json: dict[str, Any] | None, lines: list[str]) -> None:
    """Bad input in any case outranks a failure to converge in the exit status."""
    if as_json is not None:
        typer.echo(to_json(as_json))
    else:
        counts = ", ".join(f"{count} {status}" for status, count in batch.statuses.items())
        failures = [x for x in batch.outcomes if x.status != "converged"]
        shown = [f"  {x.case}: {x.status}. {x.message}".rstrip() for x in failures[:_MOST_SHOWN]]
        shown += [f"  and {len(failures) - _MOST_SHOWN} more"] * (len(failures) > _MOST_SHOWN)
        typer.echo("\n".join([f"Cases: {counts}. Seed {batch.seed}.", *shown, *lines]))
    if not batch.converged:
        raise typer.Exit(BAD_INPUT if "refused" in batch.statuses else NOT_CONVERGED)
