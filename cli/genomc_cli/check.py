"""`genomc check`: the one command that takes the files of both jobs."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

import typer

from genomc.errors import MOST_SHOWN, InputError, Problem
from genomc.provenance import SCHEMA_VERSION
from genomc_cli.common import BAD_INPUT, Json, finish, user_errors

_MOST_FAULTS = 200
_UNKNOWN = (
    "this is no file that genomc reads. Evidence has the columns Marker, Allele 1 and Height 1; references "
    "have Sample Name, Marker and Allele 1; frequencies have Allele and a column for each locus; a pedigree "
    "has id, sire and dam; a manifest has files."
)


@dataclass
class Verdict:
    file: str
    kind: str | None = None
    read: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    faults: list[dict[str, Any]] = field(default_factory=list)

    def refuse(self, error: InputError) -> "Verdict":
        self.faults = [{"file": error.source, **problem._asdict()} for problem in error.problems]
        return self


def check_command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Any input of any command.")],
    as_json: Json = False,
) -> None:
    """Say what each file is, what was read, and every fault. Nothing is sampled."""
    with user_errors():
        found = [(path, _check_table(path)) for path in files]
        verdicts = [verdict for _, verdict in found if verdict is not None]
        verdicts += _check_maps([path for path, verdict in found if verdict is None])
    sound = not any(verdict.faults for verdict in verdicts)
    result = {"schema_version": SCHEMA_VERSION, "ok": sound, "files": list(map(asdict, verdicts))}
    finish(result, lambda: _show(verdicts), as_json=as_json)
    if not sound:
        raise typer.Exit(BAD_INPUT)


def _check_table(path: Path) -> Verdict | None:
    """The verdict on a mixture's file, a manifest, or a file of no known kind; None for a map's file."""
    from genomc.mixture.check import check_file

    try:
        if checked := check_file(path):
            return Verdict(path.name, *checked)
        if verdict := _check_manifest(path):
            return verdict
        error = InputError(path.name, _UNKNOWN)
    except InputError as raised:  # a packed or binary map file is no table either
        error = raised
    from genomc.linkage.read import is_map_file

    return None if is_map_file(path) else Verdict(path.name).refuse(error)


def _check_manifest(path: Path) -> Verdict | None:
    from genomc.tables import find_tables, has_columns

    tables = find_tables(path, has_columns(["files", "file", "evidence"]))
    if not tables:
        return None
    from genomc.batch.manifest import COLUMNS, read_manifest
    from genomc.validation.study import VALIDATION_COLUMNS

    validates = tables[0].column("donors") is not None
    jobs = read_manifest(path, {}, VALIDATION_COLUMNS if validates else COLUMNS)
    faults = [job.fault.removeprefix(f"{path.name}: ") for job in jobs if job.fault]
    faults += [
        f"case '{j.name}': there is no file {f.name}." for j in jobs for f in j.inputs if not f.is_file()
    ]
    if faults:
        return Verdict(path.name).refuse(InputError(path.name, map(Problem, faults)))
    kind = f"manifest for genomc {'validate' if validates else 'batch'}"
    return Verdict(path.name, kind, [f"cases: {len(jobs):,}"])


def _check_maps(paths: list[Path]) -> list[Verdict]:
    """Files that share a name are one data set. So are all of them, if some make no sense alone."""
    by_name = defaultdict(list)
    for path in paths:
        by_name[path.parent, path.name.removesuffix(".gz").rsplit(".", 1)[0]].append(path)
    verdicts = [_check_map(group) for group in by_name.values()]
    if len(verdicts) > 1 and any(verdict.faults for verdict in verdicts):
        together = _check_map(paths)
        return verdicts if together.faults else [together]
    return verdicts


def _check_map(paths: list[Path]) -> Verdict:
    from genomc.linkage import check_dataset

    verdict = Verdict(", ".join(path.name for path in paths), "map data")
    try:
        verdict.read, verdict.warnings = check_dataset(paths)
    except InputError as error:
        verdict.refuse(error)
    return verdict


def _show(verdicts: list[Verdict]) -> None:
    for verdict in verdicts:
        if count := len(verdict.faults):
            lines = [f"{verdict.faults[0]['file']}: {count} problem{'s' * (count > 1)}"]
            lines += [
                (f"line {f['line']}: " if f["line"] else "") + f["message"]
                for f in verdict.faults[:_MOST_FAULTS]
            ]
            lines += [f"and {count - _MOST_FAULTS:,} more, which --json lists"] * (count > _MOST_FAULTS)
        else:
            lines = [f"{verdict.file}: {verdict.kind}", *verdict.read]
            lines += [f"Warning: {warning}" for warning in verdict.warnings[:MOST_SHOWN]]
            if len(verdict.warnings) > MOST_SHOWN:
                lines.append(f"and {len(verdict.warnings) - MOST_SHOWN:,} more warnings, which --json lists")
        typer.echo("\n  ".join(lines), err=bool(verdict.faults))
