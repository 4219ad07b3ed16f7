"""Reading typed people: a row for each locus of each person, or a row for each person."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from genomc.errors import InputError, Problem
from genomc.mixture.alleles import Allele
from genomc.mixture.case import Reference
from genomc.mixture.evidence import LOCUS_COLUMNS, SAMPLE_COLUMNS
from genomc.mixture.spelling import is_autosomal, is_blank, is_locus, is_off_ladder, locus_name, read_allele
from genomc.tables import Table, TableSource, loose_label, name_key, read_tables

EXPECTED = "the columns Sample Name, Marker, Allele 1 and Allele 2, or a column for each locus"
MAX_REFERENCE_BYTES = 16 * 2**20
MAX_DATABASE_BYTES = 2 * 2**30
_NAME_COLUMNS = (*SAMPLE_COLUMNS, "Name", "ID", "Profile", "Profile ID", "Specimen ID", "Reference", "Person")
_ALLELE_COLUMN = re.compile(r"(allele|genotype)s?\d*")
_COPY_SUFFIX = re.compile(r"([ _.#-]|[ _.]?(allele|a)[ _#]?)[123]$| ?\([123]\)$|[ _.-]?[abc]$", re.IGNORECASE)
_PARTIAL = {"0", "f", "q", "z", "r"}  # how laboratories mark an allele that may have dropped out


class Reading(NamedTuple):
    """What a genotype's cells were taken to mean: `alleles` is empty where the locus cannot be used."""

    alleles: tuple[Allele, ...] = ()
    note: str | None = None
    fault: str | None = None


class Layout(NamedTuple):
    """A table's columns. `alleles` maps each locus to its own, or "" to them all if `locus` is set."""

    name: int | None
    locus: int | None
    alleles: dict[str, list[int]]


def read_references(*sources: TableSource) -> list[Reference]:
    """The people in these tables, in order. One person's loci may be spread over several tables.

    Raises InputError for a cell that is no genotype, for one name with two genotypes at a locus, and for one
    person under two spellings.
    """
    genotypes: dict[str, dict[str, tuple[Allele, ...]]] = {}
    notes: dict[str, dict[str, str]] = {}
    places: dict[tuple[str, str], tuple[str, int]] = {}
    for table in (
        table
        for source in sources
        for table in read_tables(source, is_reference_header, EXPECTED, limit=MAX_REFERENCE_BYTES)
    ):
        problems = []
        for line, name, locus, reading in _entries(table):
            if reading.fault:
                problems.append(Problem(reading.fault, line))
                continue
            person = genotypes.setdefault(name, {})
            if reading.note:
                notes.setdefault(name, {})[locus] = reading.note
            if not reading.alleles:
                continue
            other_file, other_line = places.setdefault((name, locus), (table.name, line))
            if person.setdefault(locus, reading.alleles) != reading.alleles:
                message = (
                    f"'{name}' has another {locus} genotype on line {other_line} of {other_file}. "
                    "Correct one, or give two people two names."
                )
                problems.append(Problem(message, line))
        if problems:
            raise InputError(table.name, problems)
        if not table.rows:
            raise InputError(table.name, "the table has a header but no rows. Export it again.")
        refuse_split_people(table, genotypes, genotypes.__getitem__)
    return [Reference(name, person, notes.get(name, {})) for name, person in genotypes.items()]


def refuse_split_people(table: Table, names: Iterable[str], loci_of: Callable[[str], Iterable[str]]) -> None:
    """Two names that are nearly alike and share no locus are likely one person, who would lose loci."""
    first: dict[str, str] = {}
    for name in names:
        other = first.setdefault(loose_label(name), name)
        if other != name and set(loci_of(name)).isdisjoint(loci_of(other)):
            raise InputError(
                table.name,
                f"'{other}' and '{name}' are spelt almost alike and have no locus in common. "
                "Spell them alike if they are one person, or else rename one.",
            )


def is_reference_header(cells: Sequence[str]) -> bool:
    keys = [name_key(cell) for cell in cells]
    if any(name_key(name) in keys for name in LOCUS_COLUMNS):
        return any(map(_ALLELE_COLUMN.fullmatch, keys))
    loci = [locus for cell in cells if (locus := _column_locus(cell))]
    return "allele" not in keys and (len(loci) > 1 or (len(loci) == 1 and len(list(filter(None, keys))) == 2))


def find_layout(table: Table) -> Layout:
    name = table.column(*_NAME_COLUMNS)
    locus = table.column(*LOCUS_COLUMNS)
    alleles: dict[str, list[int]] = {}
    if locus is not None:
        alleles[""] = [index for index, key in enumerate(table.keys) if _ALLELE_COLUMN.fullmatch(key)]
    else:
        previous = None
        for index, key in enumerate(table.keys):
            # A locus's second allele may sit under an empty or merged header, which pandas calls "Unnamed".
            current = previous if not key or key.startswith("unnamed") else _column_locus(table.header[index])
            if current:
                alleles.setdefault(current, []).append(index)
            previous = current if current != previous else None
    if name is None:
        used = {locus, *(index for columns in alleles.values() for index in columns)}
        spare = [index for index, key in enumerate(table.keys) if index not in used and (key or index == 0)]
        if len(spare) > 1:
            message = "no column is clearly the people's names. Call that column Sample Name."
            raise InputError(table.name, [Problem(message, table.header_line)])
        name = spare[0] if spare else None
    return Layout(name, locus, alleles)


@lru_cache(maxsize=2**16)
def read_genotype(locus: str, cells: tuple[str, ...]) -> Reading:
    """The genotype in one cell (`14,18`, `14/18`) or in a cell for each allele."""
    labels = [label for cell in cells if not is_blank(cell) for label in _labels(cell, locus)]
    written = ", ".join(labels)
    if not set(labels) - {"0"}:
        return Reading()
    alleles = sorted(allele for label in labels if (allele := read_allele(label)))
    for label in labels:
        if not (read_allele(label) or is_off_ladder(label) or is_blank(label) or label.lower() in _PARTIAL):
            return Reading(
                fault=f"{locus}: '{label}' is not an allele. Write it like 12 or 9.3, or leave it out."
            )
    if len(alleles) < len(labels):
        return Reading(note="an allele is undecided or off the ladder, so the locus is taken as untyped")
    if len(alleles) > 3:
        return Reading(
            fault=f"{locus} has {len(alleles)} alleles ({written}). Is this a mixture, not a reference?"
        )
    if len(alleles) == 1:
        return Reading((alleles[0], alleles[0]), note="one allele is written, and is read as a homozygote")
    return Reading(tuple(alleles), note="three alleles" if len(alleles) == 3 else None)


def _labels(cell: str, locus: str) -> list[str]:
    """Split a cell into alleles, keeping a decimal comma: `6,9,3` is 6 and 9.3, as alleles ascend."""
    extra_bases = ("1", "2", "3", "4") if locus.startswith("Penta") else ("1", "2", "3")
    labels: list[str] = []
    for part in re.split(r",?\s+|[/;|]", cell.strip("[]()")):
        previous = ""
        for piece in filter(None, part.split(",")):
            whole = previous.isdecimal() and len(previous) < 4
            if whole and (piece == "0" or (piece in extra_bases and int(piece) <= int(previous))):
                labels[-1], previous = f"{previous}.{piece}", ""
            else:
                labels.append(previous := piece)
    return labels


def _column_locus(header: str) -> str | None:
    """The locus of a column named `TH01`, `TH01_1`, `TH01.1`, `TH01a` or `TH01 allele 2`."""
    stem = _COPY_SUFFIX.sub("", header)
    return next((locus_name(text) for text in (stem, header) if is_locus(text)), None)


def _entries(table: Table) -> Iterator[tuple[int, str, str, Reading]]:
    layout = find_layout(table)
    for line, cells in table.rows:
        if cells == table.header:
            continue
        name = Path(table.name).stem if layout.name is None else cells[layout.name]
        if not name or (layout.locus is not None and not cells[layout.locus]):
            lacking = "marker" if name else "sample name"
            yield line, name, "", Reading(fault=f"the row has no {lacking}. Fill it in, or delete the row.")
            continue
        for locus, columns in layout.alleles.items():
            locus = locus if layout.locus is None else locus_name(cells[layout.locus])
            genotype = tuple(cells[column] for column in columns) if is_autosomal(locus) else ()
            yield line, name, locus, read_genotype(locus, genotype)
