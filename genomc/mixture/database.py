"""Reading a database of up to millions of profiles: the layouts of `references`, a column at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genomc.errors import InputError, Problem
from genomc.mixture.alleles import Allele
from genomc.mixture.case import Reference
from genomc.mixture.references import (
    EXPECTED,
    MAX_DATABASE_BYTES,
    find_layout,
    is_reference_header,
    read_genotype,
    refuse_split_people,
)
from genomc.mixture.spelling import is_autosomal, locus_name
from genomc.tables import FENCE, Table, TableSource, clean_cell, read_table

MAX_LOCI = 100
UNTYPED = -1


@dataclass(frozen=True)
class Database:
    """Profiles as indices into each locus's distinct genotypes, so that each genotype is scored once."""

    names: list[str]
    genotypes: dict[str, list[tuple[Allele, ...]]]
    codes: dict[str, NDArray[np.int32]]  # for each locus, an index for each profile, or UNTYPED
    notes: list[str]

    def reference(self, index: int) -> Reference:
        typed = {locus: codes[index] for locus, codes in self.codes.items() if codes[index] != UNTYPED}
        return Reference(self.names[index], {locus: self.genotypes[locus][c] for locus, c in typed.items()})


class _Column(NamedTuple):
    codes: NDArray[np.int64]  # for each row, an index into `texts`
    texts: NDArray[np.object_]


def read_database(source: TableSource) -> Database:
    """What `read_references` would read, in a form that suits millions of profiles."""
    table = read_table(source, is_reference_header, EXPECTED, limit=MAX_DATABASE_BYTES)
    layout = find_layout(table)
    if layout.name is None:
        raise InputError(table.name, "the profiles have no names. Add a column called Sample Name.")
    builder = _Builder(table)
    for block in table.blocks():
        lines = block.index.to_numpy()
        cells = [_Column(*pd.factorize(block[column].to_numpy())) for column in block]
        people = builder.people(cells, layout.name, lines)
        if layout.locus is None:
            named = np.flatnonzero(people >= 0)
            groups = ((locus, columns, named) for locus, columns in layout.alleles.items())
        else:
            codes = np.where(people >= 0, cells[layout.locus].codes, -1)
            markers = enumerate(cells[layout.locus].texts)
            groups = ((locus_name(m), layout.alleles[""], np.flatnonzero(codes == c)) for c, m in markers)
        for locus, columns, rows in groups:
            if rows.size and is_autosomal(locus):
                chosen = [_Column(cells[column].codes[rows], cells[column].texts) for column in columns]
                builder.add(locus, people[rows], chosen, lines[rows])
        if builder.problems:
            raise InputError(table.name, sorted(builder.problems, key=lambda problem: problem.line or 0))
    database = builder.finish()
    refuse_split_people(table, database.names, lambda name: database.reference(builder.names[name]).genotypes)
    return database


class _Builder:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.names: dict[str, int] = {}
        self.genotypes: dict[str, dict[tuple[Allele, ...], int]] = {}
        self.codes: dict[str, NDArray[np.int32]] = {}
        self.noted: dict[str, int] = {}
        self.problems: list[Problem] = []

    def people(self, cells: list[_Column], column: int, lines: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each row's profile, numbered as they first appear; -1 for an empty row or a second header."""
        no_one = ("", FENCE, self.table.header[column])
        names = [clean_cell(text) for text in cells[column].texts]
        numbers = [-1 if name in no_one else self.names.setdefault(name, len(self.names)) for name in names]
        unnamed = np.array([not name for name in names])[cells[column].codes]
        for row in np.flatnonzero(unnamed):
            if any(texts[codes[row]].strip() for codes, texts in cells):
                message = "the row has no sample name. Fill it in, or delete the row."
                self.problems.append(Problem(message, int(lines[row])))
        return np.array(numbers, dtype=np.int64)[cells[column].codes]

    def add(
        self,
        locus: str,
        people: NDArray[np.int64],
        cells: list[_Column],
        lines: NDArray[np.int64],
    ) -> None:
        """Record one locus of a block."""
        if not locus:
            self.problems.append(
                Problem("the row has no marker. Fill it in, or delete the row.", int(lines[0]))
            )
            return
        known = self.genotypes.setdefault(locus, {})
        if len(self.genotypes) > MAX_LOCI:
            raise InputError(self.table.name, f"there are over {MAX_LOCI} loci. Check the marker names.")
        spelling, count = _distinct_rows(cells)
        example = np.empty(count, dtype=np.int64)
        example[spelling[::-1]] = np.arange(spelling.size)[::-1]
        texts = zip(*(column.texts[column.codes[example]] for column in cells), strict=True)
        meanings = np.full(count, UNTYPED, dtype=np.int32)
        for index, (text, rows) in enumerate(zip(texts, np.bincount(spelling).tolist(), strict=True)):
            reading = read_genotype(locus, tuple(map(str.strip, text)))
            if reading.alleles:
                meanings[index] = known.setdefault(reading.alleles, len(known))
            if reading.fault:
                self.problems.append(Problem(reading.fault, int(lines[example[index]])))
            elif reading.note:
                self.noted[reading.note] = self.noted.get(reading.note, 0) + rows
        new = meanings[spelling]
        typed = new != UNTYPED
        self._store(locus, people[typed], new[typed], lines[typed])

    def _store(
        self, locus: str, people: NDArray[np.int64], new: NDArray[np.int32], lines: NDArray[np.int64]
    ) -> None:
        codes = self.codes[locus] = self._grown(locus, spare=len(self.names) // 2)
        old = codes[people]
        codes[people] = new
        clashes = np.flatnonzero((codes[people] != new) | ((old != UNTYPED) & (old != new)))
        names = list(self.names) if clashes.size else []
        for row in clashes[:20]:
            message = f"'{names[people[row]]}' has two {locus} genotypes. Give two people two names."
            self.problems.append(Problem(message, int(lines[row])))

    def _grown(self, locus: str, spare: int = 0) -> NDArray[np.int32]:
        codes = self.codes.get(locus, np.empty(0, dtype=np.int32))
        lacking = len(self.names) - codes.size
        return codes if lacking <= 0 else np.pad(codes, (0, lacking + spare), constant_values=UNTYPED)

    def finish(self) -> Database:
        if not self.names:
            raise InputError(self.table.name, "the table has a header but no rows. Export it again.")
        return Database(
            list(self.names),
            {locus: list(known) for locus, known in self.genotypes.items()},
            {locus: self._grown(locus)[: len(self.names)] for locus in self.genotypes},
            [f"{count:,} genotypes: {note}" for note, count in self.noted.items()],
        )


def _distinct_rows(cells: list[_Column]) -> tuple[NDArray[np.int64], int]:
    """Number the distinct combinations of cells; return each row's number, and how many there are."""
    numbers = np.zeros(cells[0].codes.size, dtype=np.int64)
    for codes, texts in cells:
        numbers, _ = pd.factorize(numbers * len(texts) + codes)
    return numbers, int(numbers.max()) + 1
