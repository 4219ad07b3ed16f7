"""Plain spreadsheets of genotypes: a row for each person, or a row for each marker."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import Dataset, Marker
from genomc.linkage.limits import check_size
from genomc.linkage.read.calls import NOT_A_MARKER, AlleleCodes, TextCodes, assemble, index_alleles
from genomc.linkage.read.cells import interpret_cells, is_date, is_single_allele
from genomc.linkage.read.pedigree_table import (
    ID_NAMES,
    PedigreeColumns,
    person_rows,
    read_sample_sheet,
    table_pedigree,
)
from genomc.linkage.read.people import People
from genomc.linkage.read.positions import locate
from genomc.linkage.read.totals import without_totals
from genomc.linkage.wording import listed
from genomc.tables import Row, Table, TableSource, has_columns, name_key, parse_number

_MARKER = ("marker", "marker name", "snp", "snp id", "locus", "rs#", "variant")
_CHROMOSOME = ("chromosome", "chrom", "chr")
_BP = ("bp", "pos", "position")
_TRAITS = frozenset({"phenotype", "pheno", "trait", "affection", "affected", "status", "generation"})
_FIRST_COLUMN = re.compile(r"(.+?)([._\- ]?a|[._\- ](?:allele[_ ]?|a)?1)", re.IGNORECASE)
_SECOND_COLUMN = ("b", *(mark + end for mark in "._- " for end in "21b"))

is_genotype_header = has_columns(ID_NAMES + _MARKER)


class _Grid(NamedTuple):
    """A table's genotype cells, as (person, column) codes of their texts."""

    source: str
    headers: list[str]
    cells: NDArray[np.int32]
    texts: list[str]
    lines: NDArray[np.intp]
    """The line of each cell, broadcast to the shape of `cells`."""
    notes: list[str]


def read_sheet(table: Table, pedigree: TableSource | None) -> Dataset:
    """A table with its own sire and dam columns, or one whose pedigree is another table."""
    if pedigree is not None and table.column(*_MARKER) is not None:
        return _read_marker_rows(table, pedigree)
    columns = PedigreeColumns.of(table)
    leading, grid = _split(table, [column for column in columns if column is not None])
    if pedigree is None:
        if not any(grid.headers):
            message = (
                "this is a pedigree without genotypes. Give it as --pedigree, with a VCF or a genotype table."
            )
            raise InputError(table.name, message)
        problems: list[Problem] = []
        rows = person_rows(table.name, leading, columns, problems)
        return _build(grid, table_pedigree(table.name, rows, problems))
    named = columns.id if columns.sample is None else columns.sample
    return _build(*_match_samples(grid, [cells[named or 0] for _, cells in leading], pedigree))


def _read_marker_rows(table: Table, pedigree: TableSource) -> Dataset:
    name, chromosome, bp, cm = (table.column(*names) for names in (_MARKER, _CHROMOSOME, _BP, ("cm",)))
    leading, grid = _split(
        table, [column for column in (name, chromosome, bp, cm) if column is not None], people_in_rows=False
    )

    def cell(cells: Sequence[str], column: int | None) -> str:
        return "" if column is None else cells[column]

    named = np.array([bool(sample) for sample in grid.headers], dtype=bool)
    markers = [cell(cells, name) for _, cells in leading]
    turned = grid._replace(headers=markers, cells=grid.cells.T[named], lines=grid.lines.T[named])
    dataset = _build(*_match_samples(turned, list(filter(None, grid.headers)), pedigree))
    places = {cell(cells, name): cells for _, cells in leading}

    def placed(marker: Marker) -> Marker:
        cells = places.get(marker.name)
        if cells is None:
            return marker
        return locate(
            marker,
            cell(cells, chromosome),
            cm=parse_number(cell(cells, cm)),
            bp=parse_number(cell(cells, bp)),
        )

    unread = [
        name
        for name, cells in places.items()
        if any(text and parse_number(text) is None for text in (cell(cells, cm), cell(cells, bp)))
    ]
    notes = (f"These markers' positions are not numbers, and were taken as unknown: {listed(unread)}.",)
    return replace(
        dataset, markers=tuple(map(placed, dataset.markers)), notes=dataset.notes + notes * bool(unread)
    )


def _split(table: Table, labels: Sequence[int], *, people_in_rows: bool = True) -> tuple[list[Row], _Grid]:
    """Keep each row's label columns as text, and code the rest."""
    others = np.setdiff1d(np.arange(len(table.header)), labels)
    width = max(labels, default=0) + 1
    codes, notes = TextCodes(""), list[str]()
    leading, coded = [], []
    for line, cells in without_totals(table.stream(), notes):
        leading.append(Row(line, cells[:width]))
        for column in labels:
            cells[column] = ""
        coded.append(codes.encode(cells)[others])
        markers, people = (others.size, len(leading))[:: 1 if people_in_rows else -1]
        check_size(table.name, markers=markers, people=people)
    if not leading:
        raise InputError(table.name, "there are no rows under the header.")
    grid = np.array(coded)
    lines = np.broadcast_to(np.array([line for line, _ in leading])[:, None], grid.shape)
    return leading, _Grid(
        table.name, [table.header[column] for column in others], grid, codes.labels, lines, notes
    )


def _match_samples(grid: _Grid, samples: Sequence[str], pedigree: TableSource) -> tuple[_Grid, People]:
    """The grid with its rows in the order of the pedigree's, blank for people who have no sample."""
    people, row_of_sample = read_sample_sheet(pedigree, samples, grid.source)
    sample_of_row = np.full(len(people.place), -1)
    for sample, row in enumerate(row_of_sample):
        if row is not None:
            if sample_of_row[row] >= 0:
                message = (
                    f"'{samples[sample]}' is a second set of genotypes for one person. Keep one of the two."
                )
                raise InputError(
                    grid.source, [Problem(message, int(grid.lines[sample, 0]) if grid.lines.size else None)]
                )
            sample_of_row[row] = sample
    cells = np.where(sample_of_row[:, None] >= 0, grid.cells[sample_of_row], 0)
    return grid._replace(cells=cells, lines=grid.lines[sample_of_row]), people


def _build(grid: _Grid, people: People) -> Dataset:
    used = np.flatnonzero(
        grid.cells.any(axis=0) | np.array([bool(name) for name in grid.headers], dtype=bool)
    )
    if not used.size:
        raise InputError(grid.source, "the table has no columns of genotypes.")
    grid = grid._replace(
        headers=[grid.headers[column] for column in used],
        cells=grid.cells[:, used],
        lines=grid.lines[:, used],
    )
    if pairs := _allele_columns(grid):
        codes = AlleleCodes()
        alleles = np.array([codes[text] for text in grid.texts], dtype=np.int32)
        columns = np.array(list(pairs))
        _check_cells(grid, columns.ravel(), np.array([is_single_allele(text) for text in grid.texts]))
        names, calls = list(pairs.values()), alleles[grid.cells[:, columns.ravel()]]
        note = "Each marker has two columns, one for each allele."
    else:
        counts = np.bincount(grid.cells.ravel(), minlength=len(grid.texts))
        codes, alleles, valid, telling, note = interpret_cells(grid.source, grid.texts, counts)
        columns = _genotype_columns(grid, valid, telling)
        _check_cells(grid, columns, valid)
        names, calls = [grid.headers[column] for column in columns], alleles[grid.cells[:, columns]]
    if "" in names:
        raise InputError(grid.source, "a column of genotypes has no marker name. Name it in the header.")
    markers, genotypes, _ = index_alleles(grid.source, names, codes, calls, grid.lines[:, 0].tolist())
    unplaced = [
        (grid.headers[column] or f"column {column + 1}", NOT_A_MARKER)
        for column in np.setdiff1d(np.arange(used.size), columns)
    ]
    return assemble(
        grid.source,
        people,
        markers,
        genotypes,
        format="genotype table",
        notes=[note, *grid.notes],
        unplaced=unplaced,
    )


def _allele_columns(grid: _Grid) -> dict[tuple[int, int], str]:
    """Each marker's two columns and name, if most columns come in pairs that hold one allele each."""
    single = np.array([is_single_allele(text) for text in grid.texts])[grid.cells].mean(axis=0) > 0.5
    keys = [header.casefold() for header in grid.headers]
    free = {key: column for column, key in enumerate(keys) if key and single[column]}
    known, taken, pairs = set(keys), set[int](), {}
    # Shorter names first: the partner of CXX.2 is CXX.2.2, unless CXX has already claimed CXX.2.
    for column in sorted(
        np.flatnonzero(single).tolist(), key=lambda column: (len(keys[column]), keys[column])
    ):
        key, name = keys[column], grid.headers[column]
        if column in taken or not key:
            continue
        # pandas calls a repeated name X.1 and an empty one Unnamed: 5.
        following = keys[column + 1] if column + 1 < len(keys) and single[column + 1] else None
        if following is not None and (following in ("", key) or following.startswith("unnamed: ")):
            partner: int | None = column + 1
        else:
            partner = next((free[key + end] for end in _SECOND_COLUMN if key + end in free), None)
        if partner is None and (found := _FIRST_COLUMN.fullmatch(name)):
            second, third = (key[:-1] + end for end in ("23" if key[-1] == "1" else "bc"))
            partner, name = None if third in known else free.get(second), found[1]
        if partner is not None and partner not in taken:
            pairs[column, partner] = name
            taken |= {column, partner}
    return dict(sorted(pairs.items())) if 4 * len(pairs) > len(keys) else {}


def _genotype_columns(grid: _Grid, valid: NDArray[np.bool_], telling: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The columns that are mostly genotypes. Any other is a phenotype or a remark."""
    signs = telling[grid.cells].sum(axis=0)
    dates = np.array([is_date(text) for text in grid.texts])
    # A spreadsheet turns 1/2 into a date, and often most of a column with it.
    mangled = dates[grid.cells].any(axis=0) & np.array(
        [not re.search("(?i)date|birth|born|dob", name) for name in grid.headers]
    )
    genotypes = (signs >= np.maximum((~valid)[grid.cells].sum(axis=0), 1)) | ~grid.cells.any(axis=0) | mangled
    return np.flatnonzero(genotypes & np.array([name_key(name) not in _TRAITS for name in grid.headers]))


def _check_cells(grid: _Grid, columns: NDArray[np.intp], valid: NDArray[np.bool_]) -> None:
    problems = []
    for row, place in np.argwhere(~valid[grid.cells[:, columns]])[:50]:
        column = columns[place]
        text = grid.texts[grid.cells[row, column]]
        remedy = (
            "A spreadsheet may have turned it into a date: format the column as text and enter it again."
            if is_date(text)
            else "Write it as the others are, or leave the cell empty."
        )
        problems.append(
            Problem(
                f"'{text}' at '{grid.headers[column]}' is not a genotype. {remedy}",
                int(grid.lines[row, column]),
            )
        )
    if problems:
        raise InputError(grid.source, problems)
