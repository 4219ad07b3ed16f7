"""Reading evidence: peak tables as GeneMapper and other programs export them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from genomc.errors import InputError, Problem
from genomc.mixture.alleles import Allele
from genomc.mixture.spelling import is_autosomal, is_blank, is_off_ladder, locus_name, read_allele
from genomc.tables import Row, Table, TableSource, name_key, parse_number, read_table

LOCUS_COLUMNS = ("Marker", "Locus", "Marker Name", "Locus Name", "System")
SAMPLE_COLUMNS = ("Sample Name", "Sample ID", "Sample", "Sample File", "Sample File Name", "File Name")
DYES = {"B": "blue", "G": "green", "Y": "yellow", "R": "red", "P": "purple", "O": "orange"}
MAX_EVIDENCE_BYTES = 64 * 2**20
MAX_RFU = 1e7
_PEAK_COLUMN = re.compile(r"(?:peak)?(allele|height|size)(?:rfu|bp)?(\d{0,4})(?:rfu|bp)?")
_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")


class Call(NamedTuple):
    """One peak as the file has it. `allele` is None where the label names no allele, as `OL` or `X`."""

    label: str
    allele: Allele | None
    height: float
    size: float | None


@dataclass(frozen=True)
class Sample:
    """One run of one sample, before any threshold. A typed locus with no peak has an empty list."""

    name: str
    source: str
    loci: dict[str, list[Call]] = field(default_factory=dict)
    dyes: dict[str, str] = field(default_factory=dict)  # a key of DYES for each locus, where the file says


class PeakColumns(NamedTuple):
    allele: int
    height: int
    size: int | None


def read_evidence(source: TableSource) -> list[Sample]:
    """Every sample in a peak table, in the file's order. Raises InputError with all of its faults."""
    expected = "the columns Marker, Allele 1, Height 1 and so on"
    table = read_table(source, is_evidence_header, expected, limit=MAX_EVIDENCE_BYTES)
    peak_columns = _peak_columns(table)
    locus_column, dye_column = table.column(*LOCUS_COLUMNS), table.column("Dye", "Color", "Colour")
    assert locus_column is not None
    name_column = _sample_column(table)
    # With one Allele column a locus takes a row for each peak; with several, a second row is another run.
    row_per_peak = len(peak_columns) == 1
    # Exports pad every row to a hundred peaks.
    used = {index for row in table.rows for index in compress(range(len(row.cells)), row.cells)}
    peak_columns = [columns for columns in peak_columns if not used.isdisjoint(columns[:2])]
    samples: dict[str, Sample] = {}
    first_lines: dict[tuple[str, str], int] = {}
    problems: list[Problem] = []
    heights = _heights(table, peak_columns, problems)
    for row in table.rows:
        if row.cells == table.header:  # exports pasted one under another
            continue
        name = Path(table.name).stem if name_column is None else row.cells[name_column]
        locus = locus_name(row.cells[locus_column])
        if not name or not locus:
            lacking = "marker" if name else "sample name"
            problems.append(Problem(f"the row has no {lacking}. Fill it in, or delete the row.", row.line))
            continue
        first_line = first_lines.setdefault((name, locus), row.line)
        if first_line != row.line and not row_per_peak:
            message = f"'{name}' already has {locus} on line {first_line}. Give each run its own sample name."
            problems.append(Problem(message, row.line))
        sample = samples.get(name) or samples.setdefault(name, Sample(name, table.name))
        sample.loci.setdefault(locus, []).extend(_calls(row, locus, peak_columns, heights, problems))
        if dye_column is not None and (dye := dye_letter(row.cells[dye_column])):
            sample.dyes[locus] = dye
    if problems:
        raise InputError(table.name, sorted(problems, key=lambda problem: problem.line or 0))
    if not samples:
        raise InputError(table.name, "the table has a header but no rows. Export it again.")
    return list(samples.values())


def choose_samples(samples: Sequence[Sample], wanted: Sequence[str]) -> list[Sample]:
    """The samples that `wanted` names, each by its whole name or a unique prefix; never a guess."""
    sources = ", ".join(dict.fromkeys(sample.source for sample in samples))
    if not wanted and len(samples) > 1:
        advice = "Choose one with --sample, or repeat --sample for replicates"
        raise InputError(sources, f"there are {len(samples)} samples. {advice}:{_listing(samples)}")
    chosen: list[Sample] = [] if wanted else list(samples)
    problems = []
    for text in wanted:
        found = _matching(samples, text)
        if not found:
            problems.append(Problem(f"no sample's name starts with '{text}'. There are:{_listing(samples)}"))
        elif len(found) > 1:
            advice = "Give more of the name, or write FILE:NAME"
            problems.append(Problem(f"'{text}' fits {len(found)} samples. {advice}:{_listing(found)}"))
        elif any(found[0].loci == other.loci for other in chosen):
            problems.append(
                Problem(f"'{text}' is a run already chosen, which would count its evidence twice.")
            )
        else:
            chosen += found
    if problems:
        raise InputError(sources, problems)
    return chosen


def is_evidence_header(cells: Sequence[str]) -> bool:
    keys = [name_key(cell) for cell in cells]
    kinds = {match[1] for key in keys if (match := _PEAK_COLUMN.fullmatch(key))}
    return {"allele", "height"} <= kinds and any(name_key(name) in keys for name in LOCUS_COLUMNS)


def dye_letter(text: str) -> str | None:
    """`B` for `b` or `Blue`; None for anything that is not a dye's colour."""
    key = text.strip().casefold()
    return next((letter for letter, colour in DYES.items() if key in (letter.lower(), colour)), None)


def _matching(samples: Sequence[Sample], text: str) -> list[Sample]:
    text = text.strip()
    return (
        [s for s in samples if text in (s.name, f"{s.source}:{s.name}")]
        or [s for s in samples if s.name.startswith(text)]
        or [s for s in samples if ":" in text and f"{s.source}:{s.name}".startswith(text)]
        or [s for s in samples if s.name.casefold().startswith(text.casefold())]
    )


def _listing(samples: Sequence[Sample]) -> str:
    several_files = len({sample.source for sample in samples}) > 1
    return "".join(f"\n    {s.source}:{s.name}" if several_files else f"\n    {s.name}" for s in samples)


def _sample_column(table: Table) -> int | None:
    """The column that best tells runs apart: reinjections share a Sample Name, but not a Sample File."""
    columns = [column for name in SAMPLE_COLUMNS if (column := table.column(name)) is not None]
    return max(columns, key=lambda column: len({row.cells[column] for row in table.rows}), default=None)


def _peak_columns(table: Table) -> list[PeakColumns]:
    found: dict[int, dict[str, int]] = {}
    for index, key in enumerate(table.keys):
        if match := _PEAK_COLUMN.fullmatch(key):
            columns = found.setdefault(int(match[2] or 0), {})
            if columns.setdefault(match[1], index) != index:
                message = f"two columns are named '{table.header[index]}'. Remove or rename one."
                raise InputError(table.name, [Problem(message, table.header_line)])
    peaks = []
    for _, columns in sorted(found.items()):
        if "allele" in columns and "height" in columns:
            peaks.append(PeakColumns(columns["allele"], columns["height"], columns.get("size")))
        elif used := [index for index in columns.values() if any(row.cells[index] for row in table.rows)]:
            lacking = "Height" if "allele" in columns else "Allele"
            message = f"column '{table.header[used[0]]}' has no {lacking} column to go with it. Export both."
            raise InputError(table.name, [Problem(message, table.header_line)])
    return peaks


def _heights(
    table: Table, peak_columns: list[PeakColumns], problems: list[Problem]
) -> dict[str, float | None]:
    """The number that each height's text stands for. Whether `1,234` is over 1,000 depends on the others."""
    texts = {row.cells[columns.height] for columns in peak_columns for row in table.rows}
    heights = {text: parse_number(re.sub(r"(?<=\d)\s(?=\d{3})", "", text)) for text in texts}
    grouped = set(filter(_THOUSANDS.fullmatch, texts))
    others = [heights[text] or 0 for text in texts - grouped]
    if not grouped or any(height % 1 for height in others):
        return heights
    if max(others, default=0) >= 1000:
        doubt = "may have a thousands separator or a decimal point. Write all heights in one way."
        problems += [
            Problem(f"the height '{text}' {doubt}", row.line)
            for row in table.rows
            for columns in peak_columns
            if (text := row.cells[columns.height]) in grouped
        ]
    return heights | {text: float(text[:-4] + text[-3:]) for text in grouped}


def _calls(
    row: Row,
    locus: str,
    peak_columns: list[PeakColumns],
    heights: dict[str, float | None],
    problems: list[Problem],
) -> list[Call]:
    calls = []
    cells = row.cells
    for allele_column, height_column, size_column in peak_columns:
        label, height_text = cells[allele_column], cells[height_column]
        if not (label or height_text) or (is_blank(label) and is_blank(height_text)):
            continue
        size_text = "" if size_column is None else cells[size_column]
        allele, height, size = read_allele(label), heights[height_text], parse_number(size_text)
        if height is None or not 0 <= height <= MAX_RFU:
            fault = f"the height of peak '{label}' is '{height_text}'. Write it as a number of RFU."
        elif size_text and not (is_blank(size_text) or (size is not None and 0 <= size < 2000)):
            fault = f"the size of peak '{label}' is '{size_text}'. Write it as a number of bases."
        elif allele is None and is_autosomal(locus) and not (is_blank(label) or is_off_ladder(label)):
            fault = f"'{label}' is not an allele. Write it like 12 or 9.3, or OL for a peak off the ladder."
        else:
            if height > 0:
                calls.append(
                    Call(str(allele) if allele else label or "unlabelled", allele, height, size or None)
                )
            continue
        problems.append(Problem(f"{locus}: {fault}", row.line))
    return calls
