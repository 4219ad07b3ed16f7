"""LINKAGE pedigree files, before or after `makeped`, and their parameter (`.dat`) files."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.errors import Problem
from genomc.linkage.dataset import Dataset
from genomc.linkage.limits import check_size
from genomc.linkage.read.calls import AlleleCodes, assemble, index_alleles
from genomc.linkage.read.people import PersonRow, build_pedigree, standard_row
from genomc.linkage.read.text import count_lines, fault, numbered_lines, person_lines, whole_number
from genomc.linkage.wording import counted
from genomc.tables import parse_number

_QUANTITATIVE, _AFFECTION, _BINARY_FACTORS, _NUMBERED_ALLELES = range(4)
_PRE_COLUMNS, _POST_COLUMNS = 5, 9


class _Locus(NamedTuple):
    name: str
    kind: int
    columns: int
    frequencies: list[float]


class _Parameters:
    """The lines of a `.dat` file: numbers first, then free text that may name a locus."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.line, self.comment = 1, ""
        self._lines = []
        for number, line in numbered_lines(path):
            tokens = re.split("<<|#", line, maxsplit=1)[0].split()
            values = [parse_number(token) for token in tokens]
            numbers = values[: values.index(None)] if None in values else values
            if numbers:
                self._lines.append((number, [value or 0.0 for value in numbers], line))
        self._lines.reverse()

    def numbers(self, count: int, what: str, *, exactly: bool = False) -> list[float]:
        """At least `count` numbers, from as many whole lines as that takes."""
        found: list[float] = []
        while len(found) < count:
            if not self._lines:
                raise fault(
                    self.path, self.line, f"the file ends before {what}. Is the number of loci right?"
                )
            self.line, numbers, self.comment = self._lines.pop()
            found += numbers
        if exactly and len(found) > count:
            raise fault(
                self.path,
                self.line,
                f"expected {counted(count, 'number')} for {what}, and found {len(found)}.",
            )
        return found

    def counts(self, count: int, what: str) -> list[int]:
        numbers = self.numbers(count, what)[:count]
        if not all(number >= 0 and number.is_integer() for number in numbers):
            raise fault(self.path, self.line, f"expected {what} here. Is a line above missing or extra?")
        return [int(number) for number in numbers]

    def next_is_probabilities(self) -> bool:
        return bool(self._lines) and max(self._lines[-1][1]) <= 1


def read_linkage(pedigree: Path, parameters: Path) -> Dataset:
    loci, x_linked = _read_parameters(parameters)
    columns = sum(locus.columns for locus in loci)
    starts = np.cumsum([0, *(locus.columns for locus in loci)])
    markers = [
        (locus, start) for locus, start in zip(loci, starts, strict=False) if locus.kind == _NUMBERED_ALLELES
    ]
    check_size(pedigree.name, markers=len(markers), people=count_lines(pedigree))
    wanted = np.array([start + side for _, start in markers for side in range(2)], dtype=np.intp)
    first = _POST_COLUMNS if _is_post_makeped(pedigree, columns) else _PRE_COLUMNS

    codes = AlleleCodes()
    problems: list[Problem] = []
    rows: list[PersonRow] = []
    calls, probands = [], []
    for line, tokens in person_lines(pedigree):
        # Free text may follow the genotypes, after SLINK's availability code if there is one.
        rest = [parse_number(token) for token in tokens[first + columns :][:2]]
        if len(tokens) < first + columns or (rest and None not in rest):
            message = (
                f"the row has {len(tokens)} fields, but the {counted(len(loci), 'locus', 'loci')} of "
                f"{parameters.name} "
                f"need {first + columns}. Write 0 0 for a missing genotype."
            )
            problems.append(Problem(message, line))
            if len(tokens) < first:
                continue
            tokens = tokens[:first] + ["0"] * columns
        sex, proband = tokens[7:9] if first == _POST_COLUMNS else (tokens[4], "0")
        rows.append(standard_row(line, [*tokens[:4], sex], problems))
        probands.append(whole_number(proband) or 0)
        calls.append(codes.encode(tokens[first : first + columns])[wanted])

    frequencies = {
        locus.name: {str(allele): p for allele, p in enumerate(locus.frequencies, start=1)}
        for locus, _ in markers
    }
    problems += _undeclared_alleles(rows, calls, codes, [locus for locus, _ in markers], parameters.name)
    rows, calls = _rejoin_loops(rows, calls, probands)
    people = build_pedigree(pedigree.name, rows, problems)
    found, genotypes, findings = index_alleles(
        pedigree.name,
        [locus.name for locus, _ in markers],
        codes,
        calls,
        [row.line for row in rows],
        frequencies,
    )
    traits = sum(locus.kind in (_QUANTITATIVE, _AFFECTION) for locus in loci)
    return assemble(
        pedigree.name,
        people,
        [replace(marker, x_linked=x_linked) for marker in found],
        genotypes,
        format=f"LINKAGE ({'post' if first == _POST_COLUMNS else 'pre'}-makeped)",
        notes=[f"{counted(traits, 'trait locus', 'trait loci')} not used: only markers are mapped."]
        if traits
        else [],
        findings=findings,
        unplaced=[
            (locus.name, "coded as binary factors; recode it as numbered alleles")
            for locus in loci
            if locus.kind == _BINARY_FACTORS
        ],
    )


def _read_parameters(path: Path) -> tuple[list[_Locus], bool]:
    file = _Parameters(path)
    count, risk_locus, sex_linked = file.counts(
        3, "the number of loci, the risk locus and the sex-linked flag"
    )
    check_size(path.name, markers=count)
    if file.numbers(4, "the mutation line")[3]:
        raise fault(
            path, file.line, "haplotype frequencies are not read. Give each locus its allele frequencies."
        )
    file.numbers(count, f"the order of the {count} loci", exactly=True)
    loci = []
    for number in range(1, count + 1):
        loci.append(_read_locus(file, number, sex_linked == 1))
        if number == risk_locus:
            file.numbers(1, "the risk allele")
    return loci, sex_linked == 1


def _read_locus(file: _Parameters, number: int, sex_linked: bool) -> _Locus:
    kind, alleles = file.counts(2, f"the type and number of alleles of locus {number}")
    if kind > _NUMBERED_ALLELES or alleles < 1:
        message = (
            f"locus {number} has type {kind} and {alleles} alleles. A marker's line reads '3', "
            "then its number of alleles."
        )
        raise fault(file.path, file.line, message)
    named = re.search(r"#\s*([^\s#]+)", file.comment) or re.search(r"(?i)\blocus:?\s+(\S+)", file.comment)
    named = (
        named
        or re.search(r"<<\s*(\S+)\s*$", file.comment)
        or re.fullmatch(r"\s*\d+\s+\d+\s+(\w\S*)\s*", file.comment)
    )
    name = named[1] if named else f"locus{number}"
    frequencies = file.numbers(alleles, f"the allele frequencies of '{name}'", exactly=True)
    if min(frequencies) < 0 or (kind == _NUMBERED_ALLELES and abs(sum(frequencies) - 1) > 0.1):
        message = (
            f"the allele frequencies of '{name}' sum to {sum(frequencies):.3g}. "
            "They must be positive and sum to 1."
        )
        raise fault(file.path, file.line, message)
    genotypes = alleles * (alleles + 1) // 2
    columns = 2
    if kind == _AFFECTION:
        [classes] = file.counts(1, f"the number of liability classes of '{name}'")
        for _ in range(classes):
            file.numbers(genotypes, f"the penetrances of '{name}'")
        # The format asks for a row of male penetrances too, but files that other programs read omit it.
        for _ in range(classes if sex_linked else 0):
            if file.next_is_probabilities():
                file.numbers(1, "")
        columns = 1 if classes == 1 else 2
    elif kind == _BINARY_FACTORS:
        [columns] = file.counts(1, f"the number of factors of '{name}'")
        file.numbers(alleles * columns, f"the factors of '{name}'")
    elif kind == _QUANTITATIVE:
        [columns] = file.counts(1, f"the number of traits of '{name}'")
        file.numbers(
            columns * genotypes + columns * (columns + 1) // 2 + 1, f"the means and variances of '{name}'"
        )
    return _Locus(name, kind, columns, frequencies)


def _is_post_makeped(path: Path, columns: int) -> bool:
    """`makeped` adds four columns, the first of which points at a child. Most rows decide, so that one bad
    row is reported as such."""
    wide = narrow = 0
    pointers, children = [], set()
    for _, (_, tokens) in zip(range(50), person_lines(path), strict=False):
        if (
            len(tokens) >= _POST_COLUMNS + columns
            and parse_number(tokens[_POST_COLUMNS + columns - 1]) is not None
        ):
            wide += 1
            pointers.append((tokens[0], tokens[1], tokens[4]))
            children |= {(tokens[0], parent, tokens[1]) for parent in tokens[2:4]}
        else:
            narrow += 1
    listed = {(family, person) for family, person, _ in pointers}
    sound = [p[2] == "0" or p in children for p in pointers if p[2] == "0" or (p[0], p[2]) in listed]
    return wide > narrow and 2 * sum(sound) >= len(sound)


def _undeclared_alleles(
    rows: list[PersonRow],
    calls: list[NDArray[np.int32]],
    codes: AlleleCodes,
    loci: list[_Locus],
    parameters: str,
) -> list[Problem]:
    declared = np.repeat([len(locus.frequencies) for locus in loci], 2)
    # The last entry serves missing alleles, whose code is -1.
    numbers = np.array([*(whole_number(label) or np.inf for label in codes.labels), 0])
    problems, reported = [], set()
    for row, call in zip(rows, calls, strict=True):
        for column in np.flatnonzero(numbers[call] > declared):
            if column // 2 not in reported:
                reported.add(column // 2)
                message = (
                    f"{row.name} has allele '{codes.labels[call[column]]}' at '{loci[column // 2].name}', "
                    "where "
                    f"{parameters} declares alleles 1 to {declared[column]}. Correct one or the other."
                )
                problems.append(Problem(message, row.line))
    return problems


def _rejoin_loops(
    rows: list[PersonRow], calls: list[NDArray[np.int32]], probands: list[int]
) -> tuple[list[PersonRow], list[NDArray[np.int32]]]:
    """`makeped` breaks a loop by splitting a person in two, both marked with a proband code of 2 or more.
    The proband, whose code is 1, stands in for a code that occurs only once."""
    marked = defaultdict(list)
    for index, (row, code) in enumerate(zip(rows, probands, strict=True)):
        marked[row.family, code].append(index)
    original: dict[tuple[str, str], str] = {}
    for (family, code), copies in marked.items():
        if code >= 2:
            copies = copies if len(copies) > 1 else copies + marked.get((family, 1), [])[:1]
            kept = max(copies, key=lambda index: bool(rows[index].sire))
            original |= {(family, rows[index].id): rows[kept].id for index in copies if index != kept}
    keep = [index for index, row in enumerate(rows) if (row.family, row.id) not in original]
    return [
        row._replace(
            sire=original.get((row.family, row.sire), row.sire),
            dam=original.get((row.family, row.dam), row.dam),
        )
        for row in (rows[index] for index in keep)
    ], [calls[index] for index in keep]
