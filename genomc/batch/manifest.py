"""Reading a manifest: a row for each case, and a column for each option of its command."""

import difflib
import glob
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from genomc.batch.runner import Job
from genomc.errors import InputError, Problem
from genomc.mixture.populations import split_choice
from genomc.tables import Row, Table, TableSource, has_columns, name_key, parse_number, read_table

MOST_CASES = 100_000
SEPARATOR = "|"  # sample names hold semicolons, and thresholds hold commas

Parser = Callable[[str, Path], Any]  # a cell and the manifest's folder; ValueError says what is wanted


def text(cell: str, folder: Path) -> str:
    return cell


def word(cell: str, folder: Path) -> str:
    return cell.lower()


def file(cell: str, folder: Path) -> Path:
    return folder / cell


def name_or_file(cell: str, folder: Path) -> str | Path:
    return folder / cell if os.path.isfile(split_choice(folder / cell)[0]) else cell  # noqa: PTH113


def number(cell: str, folder: Path) -> float:
    value = parse_number(cell)
    if value is None or value < 0:
        raise ValueError("a number, 0 or more")
    return value


def whole(cell: str, folder: Path) -> int:
    if not (match := re.fullmatch(r"(\d{1,18})([.,]0*)?", cell)):
        raise ValueError("a whole number")
    return int(match[1])


def whole_range(cell: str, folder: Path) -> list[int]:
    if not (match := re.fullmatch(r"(\d\d?)(?:[.,]0*| ?[-–] ?(\d\d?))?", cell)):
        raise ValueError("a number, or a range such as 2-4")
    return [int(match[1]), int(match[2] or match[1])]


def flag(cell: str, folder: Path) -> bool:
    if cell.lower() not in ("yes", "true", "1", "no", "false", "0"):
        raise ValueError("yes or no")
    return cell.lower() in ("yes", "true", "1")


def several(parse: Parser) -> Parser:
    return lambda cell, folder: [
        parse(part.strip(), folder) for part in cell.split(SEPARATOR) if part.strip()
    ]


_BOTH = {"files": several(file), "precision": number, "max_time": number, "seed": whole}
COLUMNS: dict[str, dict[str, Parser]] = {
    "mixture": {
        **_BOTH,
        **dict.fromkeys(("sample", "known", "suspect", "non_contributor"), several(text)),
        **dict.fromkeys(("kit", "profile", "frequencies"), several(name_or_file)),
        **dict.fromkeys(("method", "relative", "device"), word),
        "contributors": whole_range,
        "references": several(file),
        "threshold": text,
        **dict.fromkeys(("stutter_filtered", "together", "lower_bound"), flag),
        "fst": number,
    },
    "map": {
        **_BOTH,
        **dict.fromkeys(("x_linked", "one_group", "sex_specific", "fixed_frequencies"), flag),
        **dict.fromkeys(("theta_prior", "map_function", "no_crossovers"), word),
        **dict.fromkeys(
            ("min_lod", "error_rate", "frequency_weight", "framework_sd", "physical_prior"), number
        ),
        **dict.fromkeys(("pedigree", "framework"), file),
        **dict.fromkeys(("interference", "chains"), whole),
        "markers": name_or_file,
    },
}
_ALIASES = {
    "evidence": "files", "file": "files", "name": "case", "samples": "sample", "suspects": "suspect",
    "reference": "references", "thresholds": "threshold",
}  # fmt: skip
_NOTES = {"note", "notes", "comment", "comments", "remark", "remarks", "description"}


def read_manifest(
    source: TableSource, defaults: Mapping[str, Any], columns: Mapping[str, Mapping[str, Parser]] = COLUMNS
) -> list[Job]:
    """A job for each row. A fault in one row spoils only its job; one in the header or the names is raised.

    Files are found from the manifest's folder. `defaults` fill the cells that are empty or absent.
    """
    table = read_table(source, has_columns(["files", "file", "evidence"]), "a column named files")
    folder = (Path(source).parent if isinstance(source, str | os.PathLike) else Path()).resolve()
    header = _header(table, {"case", "command"}.union(*columns.values()))
    if not 1 <= len(table.rows) <= MOST_CASES:
        raise InputError(table.name, f"it has {len(table.rows):,} cases. Give from 1 to {MOST_CASES:,}.")
    jobs = [_job(table.name, header, row, folder, defaults, columns) for row in table.rows]
    lines: dict[str, int] = {}
    problems = [
        Problem(
            f"the case on line {first} is also called '{job.name}'. Name each in a `case` column.", row.line
        )
        for job, row in zip(jobs, table.rows, strict=True)
        if (first := lines.setdefault(job.name.casefold(), row.line)) != row.line
    ]
    if problems:
        raise InputError(table.name, problems)
    return jobs


def _header(table: Table, known: set[str]) -> list[str]:
    names = {name_key(name): name for name in known} | _ALIASES
    header, problems = [], []
    for index, (title, key) in enumerate(zip(table.header, table.keys, strict=True)):
        name = names.get(key, "")
        if name and name in header:
            problems.append(f"two columns give {name}. Put its values in one, with {SEPARATOR} between them.")
        elif not name and key not in _NOTES and any(row.cells[index] for row in table.rows):
            close = difflib.get_close_matches(key, known, 1)
            advice = f"Did you mean {close[0]}?" if close else "Remove it, or call it note."
            problems.append(f"column '{title}' is no option. {advice}")
        header.append(name)
    if problems:
        raise InputError(table.name, [Problem(problem, table.header_line) for problem in problems])
    return header


def _job(
    source: str,
    header: list[str],
    row: Row,
    folder: Path,
    defaults: Mapping[str, Any],
    columns: Mapping[str, Mapping[str, Parser]],
) -> Job:
    cells = {name: cell for name, cell in zip(header, row.cells, strict=True) if cell and name}
    label = cells.pop("case", None) or cells.get("sample") or Path(cells.get("files", f"line{row.line}")).stem
    name = re.sub(r"[^\w.+-]", "_", label)[:80].strip(".") or f"line{row.line}"
    is_mixture = "map" not in columns or not cells.keys().isdisjoint(columns["mixture"].keys() - _BOTH.keys())
    command = cells.pop("command", "mixture" if is_mixture else "map").lower()
    parsers = columns.get(command, {})
    options = {key: value for key, value in defaults.items() if key in parsers and value not in (None, [])}
    faults = [] if parsers else [f"the command '{command}' is not {' or '.join(columns)}."]
    for key, cell in cells.items() if parsers else ():
        try:
            options[key] = parsers[key](cell, folder)
        except KeyError:
            faults.append(f"a {command} has no option {key}. Empty that cell.")
        except ValueError as error:
            faults.append(f"{key} is '{cell}'. Give {error}.")
    if not faults and not options.get("files"):
        faults.append("the case has no files. Name them.")
    fault = str(InputError(source, [Problem(fault, row.line) for fault in faults])) if faults else None
    return Job(name, command, options, _inputs(command, options), fault)


def _inputs(command: str, options: Mapping[str, Any]) -> tuple[Path, ...]:
    values = [item for value in options.values() for item in (value if isinstance(value, list) else [value])]
    paths = [split_choice(value)[0] for value in values if isinstance(value, Path)]
    if command == "map":  # its companions are found by name
        paths += [x for path in paths for x in sorted(path.parent.glob(f"{glob.escape(path.stem)}.*"))]
    return tuple(dict.fromkeys(paths))
