"""Tables of id, sire and dam: the pedigree of a VCF, or the first columns of a spreadsheet."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import Finding
from genomc.linkage.limits import MAX_PEOPLE, check_size
from genomc.linkage.pedigree import FEMALE, MALE, UNKNOWN_SEX
from genomc.linkage.read.people import SEX_CODES, People, PersonRow, build_pedigree, parent_label
from genomc.linkage.read.plink import read_fam
from genomc.linkage.read.text import plain_number, token_lines
from genomc.linkage.read.totals import without_totals
from genomc.linkage.wording import counted, listed
from genomc.tables import (
    Row,
    Table,
    TableSource,
    find_tables,
    has_columns,
    loose_label,
    read_table,
    source_name,
)

_PERSON = (
    "individual id",
    "individual",
    "iid",
    "id",
    "ind",
    "indiv",
    "animal",
    "animal id",
    "person",
    "plant",
)
_OFFSPRING = ("progeny", "offspring", "child")
_SAMPLE = ("sample id", "sample", "sample name")
ID_NAMES = (*_PERSON, *_OFFSPRING, *_SAMPLE, "code", "name")
_SIRE = (
    "sire",
    "father",
    "sire id",
    "father id",
    "paternal id",
    "pat",
    "dad",
    "male parent",
    "pollen parent",
)
_DAM = (
    "dam",
    "mother",
    "dam id",
    "mother id",
    "maternal id",
    "mat",
    "mom",
    "mum",
    "female parent",
    "seed parent",
)
_FAMILY = ("family", "family id", "fid", "fam", "famid", "pedigree", "ped")
_SEX = ("sex", "gender")

is_pedigree_header = has_columns(ID_NAMES, _SIRE, _DAM)


class PedigreeColumns(NamedTuple):
    id: int | None
    sample: int | None
    sire: int | None
    dam: int | None
    family: int | None
    sex: int | None

    @classmethod
    def of(cls, table: Table) -> "PedigreeColumns":
        sample = table.column(*_SAMPLE)
        return cls(
            table.column(*ID_NAMES), sample, *(table.column(*names) for names in (_SIRE, _DAM, _FAMILY, _SEX))
        )


class SampleSheet(NamedTuple):
    """A pedigree, and the row of the person behind each sample; a person may have several samples or none."""

    people: People
    row_of_sample: list[int | None]


def person_rows(
    source: str, rows: Sequence[Row], columns: PedigreeColumns, problems: list[Problem]
) -> list[PersonRow]:
    check_size(source, people=len(rows))
    people = []
    for line, cells in rows:
        person, _, sire, dam, family, _ = ("" if column is None else cells[column] for column in columns)
        if not person:
            problems.append(Problem("the row has no id. Add one, or remove the row.", line))
        people.append(PersonRow(line, family, person, parent_label(sire), parent_label(dam), UNKNOWN_SEX))
    if columns.sex is None:
        return people
    written = [_spelling(cells[columns.sex]) for _, cells in rows]
    codes = _sex_codes(people, written)
    problems += [
        Problem(
            f"the sex of {person.name} is '{sex}'. Write M or F (or 1 or 2), or leave it empty.", person.line
        )
        for person, sex in zip(people, written, strict=True)
        if sex not in codes
    ]
    return [
        person._replace(sex=codes.get(sex, UNKNOWN_SEX)) for person, sex in zip(people, written, strict=True)
    ]


def _sex_codes(people: Sequence[PersonRow], written: Sequence[str]) -> dict[str, int]:
    """A column of 0 and 1 follows no one convention, so the parents say which is which."""
    if "2" in written or not {"0", "1"} <= set(written):
        return SEX_CODES
    sires, dams = {person.sire for person in people}, {person.dam for person in people}
    votes = sum(
        ((person.id in sires) - (person.id in dams)) * {"1": 1, "0": -1}.get(sex, 0)
        for person, sex in zip(people, written, strict=True)
    )
    return (
        SEX_CODES
        | {"3": UNKNOWN_SEX}
        | ({"0": FEMALE, "1": MALE} if votes >= 0 else {"0": MALE, "1": FEMALE})
    )


def table_pedigree(source: str, rows: Sequence[PersonRow], problems: Sequence[Problem]) -> People:
    """A parent of several may lack a row. A lone mention is more likely a typo, and so is any missing row
    while some founder's row has no children."""
    ids = {row.id for row in rows}
    spellings = _by_spelling(ids)

    def own(parent: str) -> str:
        return parent if parent in ids else spellings.get(_spelling(parent), parent)

    rows = [row._replace(sire=own(row.sire), dam=own(row.dam)) for row in rows]
    mentions = Counter(parent for row in rows for parent in {row.sire, row.dam} - {""})
    idle = [row for row in rows if not (row.sire or row.dam or mentions[row.id])]
    problems = [*problems, *_near_namesakes(idle, rows)]
    rowless = {parent for parent, count in mentions.items() if count > 1 and not idle}
    return build_pedigree(source, rows, problems, rowless=rowless, shared_parents=True)


def _near_namesakes(idle: Sequence[PersonRow], rows: Sequence[PersonRow]) -> Iterator[Problem]:
    """Someone with no relatives, whose id is nearly another's, may be a second sample of that person."""
    related = {(row.family, loose_label(row.id)): row for row in sorted(set(rows) - set(idle), reverse=True)}
    for row in idle:
        if (other := related.get((row.family, loose_label(row.id)))) and other.id != row.id:
            yield Problem(
                f"{row.name} has no relatives, and is spelt almost like '{other.id}' on line {other.line}. "
                "Spell them alike if they are one person, or else rename one.",
                row.line,
            )


def _spelling(label: str) -> str:
    """Case aside, and without the format of a numeric column."""
    return plain_number(label).casefold()


def _by_spelling(labels: Collection[str]) -> dict[str, str]:
    """The labels that no other is spelt like."""
    counts = Counter(map(_spelling, labels))
    return {_spelling(label): label for label in labels if label and counts[_spelling(label)] == 1}


def read_sample_sheet(source: TableSource, samples: Sequence[str], genotype_file: str) -> SampleSheet:
    """Read the pedigree of `samples`, from a table with a header or from a `.fam` file."""
    name = source_name(source)
    problems: list[Problem] = []
    notes: list[str] = []
    rows, sample_of_row = _read_rows(source, problems, notes)
    in_file = set(samples)

    # Rows that differ only in their sample are replicates of one person.
    people: list[PersonRow] = []
    first: dict[tuple[str, ...], int] = {}
    by_sample: dict[str, int] = {}
    for row, sample in zip(rows, sample_of_row, strict=True):
        key = (row.family, row.id, row.sire, row.dam)
        if key not in first or sample in by_sample:
            first[key] = len(people)
            people.append(row)
        earlier = people[by_sample.setdefault(sample, first[key])]
        if sample in in_file and (earlier.family, earlier.id) != (row.family, row.id):
            message = (
                f"sample '{sample}' is also on line {earlier.line}. Give each person their own sample name."
            )
            problems.append(Problem(message, row.line))
        # PLINK joins family and id when it writes a VCF.
        by_sample.setdefault(f"{row.family}_{row.id}", first[key])
    known = {person.id for person in people}
    for parent in dict.fromkeys(parent for row in rows for parent in (row.sire, row.dam)):
        if parent in in_file and parent not in known and parent not in by_sample:
            by_sample[parent] = len(people)
            people.append(PersonRow(0, "", parent, "", "", UNKNOWN_SEX))

    spellings = _by_spelling(by_sample)
    row_of_sample = [by_sample.get(spellings.get(_spelling(sample), sample)) for sample in samples]
    strangers = tuple(sample for sample, row in zip(samples, row_of_sample, strict=True) if row is None)
    if len(strangers) == len(samples) and not problems:
        message = (
            f"none of its ids ({listed(sorted(known), 3)}) is a sample of {genotype_file} "
            f"({listed(samples, 3)})."
        )
        raise InputError(name, message)

    built = table_pedigree(name, people, problems)
    sampled = set(row_of_sample)
    if absent := [person.id for row, person in enumerate(people) if row not in sampled]:
        notes.append(f"No sample in {genotype_file}, so untyped: {listed(absent)}.")
    if strangers:
        message = (
            f"Left out {counted(len(strangers), 'sample')} of {genotype_file} that {name} does not list: "
            f"{listed(strangers)}."
        )
        built = built._replace(
            findings=(*built.findings, Finding("sample without a pedigree", message, strangers))
        )
    return SampleSheet(built._replace(notes=(*built.notes, *notes)), row_of_sample)


def read_bare_pedigree(source: TableSource) -> People | None:
    """The pedigree in a table that has no other columns; None for any other input."""
    if isinstance(source, str | Path) and Path(source).suffix.lower() not in {
        ".csv",
        ".tsv",
        ".txt",
        ".xlsx",
    }:
        return None
    for table in find_tables(source, is_pedigree_header):
        if set(PedigreeColumns.of(table)) >= {column for column, name in enumerate(table.header) if name}:
            return read_sample_sheet(source, _read_rows(source, [], [])[1], table.name).people
    return None


def headerless_rows(path: Path) -> list[PersonRow]:
    """The rows of a text file without a header, if its first three columns are evidently id, sire and dam."""
    if path.suffix.lower() in {".xlsx", ".xlsm"}:
        return []
    rows = []
    for line, tokens in islice(token_lines(path), MAX_PEOPLE + 1):
        if len(tokens) < 3:
            return []
        rows.append(
            PersonRow(line, "", tokens[0], parent_label(tokens[1]), parent_label(tokens[2]), UNKNOWN_SEX)
        )
    ids = {row.id for row in rows}
    parents = [parent for row in rows for parent in (row.sire, row.dam) if parent]
    founded = any(not row.sire and not row.dam for row in rows)
    return (
        rows
        if founded and 2 * len(ids) > len(rows) and 2 * sum(p in ids for p in parents) > len(parents)
        else []
    )


def _read_rows(
    source: TableSource, problems: list[Problem], notes: list[str]
) -> tuple[list[PersonRow], list[str]]:
    if isinstance(source, Path) and not find_tables(source, is_pedigree_header):
        rows = headerless_rows(source)
        if not rows and source.suffix.lower() in {".fam", ".ped", ".pre"}:
            rows = read_fam(source, problems)
        if rows:
            return rows, [row.id for row in rows]
    table = read_table(source, is_pedigree_header, "the columns id, sire and dam (or father and mother)")
    columns, written = PedigreeColumns.of(table), list(without_totals(table.rows, notes))
    rows = person_rows(table.name, written, columns, problems)
    samples = [
        (columns.sample is not None and cells[columns.sample]) or row.id
        for row, (_, cells) in zip(rows, written, strict=True)
    ]
    return rows, samples
