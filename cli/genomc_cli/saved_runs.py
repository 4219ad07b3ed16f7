"""The commands that start from a saved mixture run: `search`, `compare` and `rerun`."""

from pathlib import Path
from typing import Annotated

import typer

from genomc.errors import InputError
from genomc.output import check_folder
from genomc_cli.common import Json, MaxTime, Out, Overwrite, finish, show_progress, user_errors
from genomc_cli.mixture import Precision

DIFFERENT = 1
Run = Annotated[Path, typer.Argument(metavar="RUN_DIR", help="A folder that `genomc mixture --out` wrote.")]


def search_command(
    run: Run,
    profiles: Annotated[Path, typer.Argument(metavar="PROFILES", help="A table of typed people.")],
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the best to give.")] = 10,
    precision: Precision = 0.02,
    max_time: MaxTime = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Rank a database of profiles against a saved mixture run."""
    from genomc import mixture
    from genomc.mixture.reporting.summary import summarise

    with user_errors(), show_progress() as progress:
        if out is not None:
            if out.resolve() == run.resolve():
                raise InputError("--out", "it would replace the run that is searched. Choose another folder.")
            check_folder(out, overwrite=overwrite)
        result = mixture.search(
            run, profiles, top=top, precision=precision, max_time=max_time, progress=progress
        )
        record = (
            mixture.save_result(result, out, overwrite=overwrite) if out else mixture.result_record(result)
        )
    finish(record, lambda: typer.echo(summarise(result, record, out)), as_json=as_json)


def compare_command(
    first: Run,
    second: Annotated[Path, typer.Argument(metavar="OTHER_DIR", help="Another such folder.")],
    as_json: Json = False,
) -> None:
    """Weigh whether two saved mixture runs share an unknown donor."""
    from genomc.mixture import common_donor, load_run
    from genomc.mixture.reporting.summary import summarise_common_donor

    with user_errors():
        result = common_donor(load_run(first), load_run(second))
    finish(result.to_dict(), lambda: typer.echo(summarise_common_donor(result)), as_json=as_json)


def rerun_command(
    run: Run,
    inputs: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Where the input files are now. Repeatable.")
    ] = None,
    allow_changed: Annotated[
        bool, typer.Option("--allow-changed", help="Go on even if an input file has changed.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Repeat a saved mixture run, check its inputs, and compare every digit."""
    from genomc import mixture
    from genomc.mixture.reporting.summary import summarise

    with user_errors(), show_progress() as progress:
        again = mixture.rerun(run, inputs=inputs or (), allow_changed=allow_changed, progress=progress)
    record = again.to_dict()

    def summary() -> None:
        lines = [summarise(again.result, record), ""]
        lines += [f"{file.file} ({file.role}): {file.state}" for file in again.inputs]
        if any(file.state != "unchanged" for file in again.inputs):
            lines.append(
                "The rerun used the run's own copy of the data. --inputs DIR says where the files are."
            )
        verdict = "Every figure is identical to the saved one."
        lines += [verdict] if again.identical else [f"DIFFERENT in {len(again.differences)} figures:"]
        typer.echo("\n".join([*lines, *again.differences[:5], *again.remarks]))

    finish(record, summary, as_json=as_json)
    if not again.identical:
        raise typer.Exit(DIFFERENT)
