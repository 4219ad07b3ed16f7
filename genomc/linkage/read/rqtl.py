"""R/qtl's CSV format: a backcross or an F2 between two inbred lines, whose parents have no rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import MISSING, Dataset, Marker
from genomc.linkage.limits import check_size
from genomc.linkage.pedigree import FEMALE, MALE
from genomc.linkage.read.calls import NOT_A_MARKER, AlleleCodes, assemble
from genomc.linkage.read.people import PersonRow, build_pedigree
from genomc.linkage.read.positions import locate
from genomc.linkage.read.text import plain_number
from genomc.linkage.read.totals import without_totals
from genomc.linkage.wording import listed
from genomc.tables import Row, Table, name_key, parse_number

_UNKNOWN, _UNTYPED, _AA, _AB, _BB, _NOT_AA, _NOT_BB = range(-1, 6)
_CALLS = np.array([[MISSING, MISSING], [0, 0], [0, 1], [1, 1], [1, MISSING], [0, MISSING]], dtype=np.int16)
_MISSING_CODES = ("", "-", "--", "NA", "N/A", "NAN", ".", "?", "U", "*")
_LETTERS = {"A": _AA, "H": _AB, "B": _BB, "C": _NOT_AA, "D": _NOT_BB}
_KNOWN_COLUMNS = frozenset({"id", "sex", "pgm", ""})
_CHROMOSOME = re.compile(r"(chr|lg)?([0-9]+(\.0|[a-z])?|[XY]|un)", re.IGNORECASE)
_SEXES = {"0": FEMALE, "f": FEMALE, "female": FEMALE, "1": MALE, "m": MALE, "male": MALE}


def is_chromosome_row(cells: Sequence[str]) -> bool:
    """The row under the names: empty over the phenotypes, and chromosomes, which repeat as names do not."""
    filled = [cell for cell in cells if cell]
    named = len(filled) < len(cells) and all(map(_CHROMOSOME.fullmatch, filled))
    return (not cells[0] or named) and len(set(filled)) < len(filled)


def read_cross(table: Table) -> Dataset:
    """`table` has the chromosome row as its header, so the names are the last row of its title."""
    names = table.title[-1].cells + [""] * len(table.header)
    # Where phenotypes come last, the chromosome row may stop short of them.
    table = replace(table, header=table.header + [""] * (len(table.title[-1].cells) - len(table.header)))
    columns = [column for column, chromosome in enumerate(table.header) if chromosome]
    others = [column for column, chromosome in enumerate(table.header) if not chromosome]
    check_size(table.name, markers=len(columns))
    codes, notes = AlleleCodes(frozenset()), list[str]()
    positions = Row(0, [""] * len(columns))
    rows: list[Row] = []
    coded = []
    for line, cells in without_totals(table.stream(), notes):
        written, traits = ([cells[column] for column in chosen] for chosen in (columns, others))
        if not rows and not any(traits) and 2 * list(map(parse_number, written)).count(None) < len(written):
            positions = Row(line, written)
            continue
        rows.append(Row(line, list(map(plain_number, traits))))
        coded.append(codes.encode(written))
        check_size(table.name, markers=len(columns), people=len(rows))
    if not rows:
        raise InputError(table.name, "the file lists no individuals.")

    labels = np.array(coded)
    classes = _classes_of(codes.labels, np.bincount(labels.ravel()))[labels]
    remarks = (classes == _UNKNOWN).any(axis=0) & (classes <= _UNTYPED).all(axis=0)
    kept = np.flatnonzero(~remarks | remarks.all()).tolist()
    phenotypes = {name_key(names[c]): [cells[place] for _, cells in rows] for place, c in enumerate(others)}
    problems = [
        Problem(f"column {column + 1} has a name and genotypes but no chromosome.", table.header_line)
        for column in others
        if column > columns[0]
        and name_key(names[column]) not in _KNOWN_COLUMNS
        and _are_genotypes(phenotypes[name_key(names[column])], codes)
    ]
    markers = []
    for place in kept:
        column, position = columns[place], positions.cells[place]
        name, cm = names[column], parse_number(position)
        markers.append(
            locate(Marker(name, ("A", "B"), (0.5, 0.5)), plain_number(table.header[column]), cm=cm)
        )
        if not name:
            problems.append(Problem(f"column {column + 1} has a chromosome but no name.", table.header_line))
        if position and cm is None:
            problems.append(
                Problem(f"the position of '{name}' is '{position}', not a number.", positions.line)
            )
    for row, place in np.argwhere(classes[:, kept] == _UNKNOWN)[:20]:
        message = (
            f"'{codes.labels[labels[row, kept[place]]]}' at '{markers[place].name}' is not a genotype. "
            "Write A, H, B, C (not A), D (not B) or -."
        )
        problems.append(Problem(message, rows[row].line))
    if problems:
        raise InputError(table.name, problems)
    dataset = _build_cross(table.name, markers, classes[:, kept], [line for line, _ in rows], phenotypes)
    unplaced = tuple((names[column], NOT_A_MARKER) for column in compress(columns, remarks))
    return replace(dataset, notes=(*dataset.notes, *notes), unplaced=unplaced)


def _are_genotypes(cells: Sequence[str], codes: AlleleCodes) -> bool:
    written = {cell for cell in cells if cell.upper() not in _MISSING_CODES}
    return bool(written) and written <= codes.keys()


def _classes_of(labels: Sequence[str], uses: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each label's genotype class, from letters (A, H, B), pairs (AA, AB, BB) or numbers."""
    upper = [label.upper().replace("/", "") if label.upper() != "N/A" else "" for label in labels]
    counts = Counter(dict(zip(upper, uses.tolist(), strict=True)))
    written = [label for label, _ in counts.most_common() if label not in _MISSING_CODES]
    meaning = dict.fromkeys(_MISSING_CODES, _UNTYPED)
    if written and written[0].isdecimal():
        meaning |= dict(zip("012" if "0" in written else "12345", range(_AA, _NOT_BB + 1), strict=False))
    elif written and len(written[0]) == 2:
        a, b = sorted([*dict.fromkeys("".join(written)), "~"][:2])
        meaning |= {
            a + a: _AA,
            a + b: _AB,
            b + a: _AB,
            b + b: _BB,
            f"NOT {a + a}": _NOT_AA,
            f"NOT {b + b}": _NOT_BB,
        }
    else:
        meaning |= _LETTERS
    return np.array([meaning.get(label, _UNKNOWN) for label in upper])


def _recurrent_line(source: str, classes: NDArray[np.intp]) -> int | None:
    """The homozygote of a backcross, or None for an F2."""
    counts = np.bincount(classes.ravel(), minlength=len(_CALLS))
    if min(counts[_AA], counts[_BB]) > counts[_AB] and not counts[[_NOT_AA, _NOT_BB]].any():
        raise InputError(
            source,
            "there are few or no heterozygotes (H). For a backcross or doubled haploids, write H for B. "
            "Recombinant inbred lines are not modelled: read as one meiosis, their map would be too long.",
        )
    rarer, commoner = sorted((_AA, _BB), key=lambda homozygote: counts[homozygote])
    is_f2 = counts[rarer] + counts[_NOT_AA if rarer == _BB else _NOT_BB] > 0.1 * counts[commoner]
    return None if is_f2 else commoner


def _build_cross(
    source: str,
    markers: list[Marker],
    classes: NDArray[np.intp],
    lines: list[int],
    phenotypes: dict[str, list[str]],
) -> Dataset:
    """Put the inbred lines and the F1 above the individuals. Each F1 has its own lines, to avoid a loop."""
    on_x = np.array([marker.x_linked for marker in markers])
    recurrent = _recurrent_line(source, classes if on_x.all() else classes[:, ~on_x])
    ids = phenotypes.get("id") or [""] * len(lines)
    ids = [person or f"row {number}" for number, person in enumerate(ids, start=1)]
    notes = [
        "Read as an F2 intercross." if recurrent is None else "Read as a backcross, with the F1 as the dam."
    ]
    if on_x.any() and "sex" not in phenotypes:
        notes.append("There is no sex column, so all are taken as female on the X chromosome, as in R/qtl.")
    written = phenotypes.get("sex", ["f" if on_x.any() else ""] * len(lines))
    meaning = _SEXES | ({"1": MALE, "2": FEMALE} if "2" in written else {})
    sex = np.array([meaning.get(text.casefold(), 0) for text in written])
    if unused := sorted(phenotypes.keys() - _KNOWN_COLUMNS):
        notes.append(f"Phenotypes are not used: {listed(unused)}.")

    # A daughter's homozygote is that of her sire's X, which the direction of the cross (pgm) gives.
    x = classes[:, on_x]
    if recurrent is not None:
        sire_is_b = np.full(len(lines), recurrent == _BB)
    elif "pgm" in phenotypes:
        sire_is_b = np.array(phenotypes["pgm"]) == "1"
    else:
        sire_is_b = (sex == FEMALE) & ((x == _BB).sum(axis=1) > (x == _AA).sum(axis=1))
    x[(x == _AA) & (sire_is_b & (sex == FEMALE))[:, None]] = _BB
    x[(x == _AB) & (sex == MALE)[:, None]] = _AA if recurrent == _BB else _BB
    classes[:, on_x] = x

    stock: list[tuple[PersonRow, NDArray[np.intp]]] = []

    def add(name: str, sex: int, autosomal: int, x_linked: int, sire: str = "", dam: str = "") -> str:
        stock.append((PersonRow(0, "", name, sire, dam, sex), np.where(on_x, x_linked, autosomal)))
        return name

    def hybrid(name: str, sex: int, maternal: int) -> str:
        paternal = _AA + _BB - maternal
        lines = (
            add(f"sire of {name}", MALE, paternal, paternal),
            add(f"dam of {name}", FEMALE, maternal, maternal),
        )
        return add(name, sex, _AB, maternal if sex == MALE else _AB, *lines)

    dam = hybrid("F1 dam", FEMALE, _AA)
    sires = {
        is_b: add("recurrent sire", MALE, recurrent, recurrent)
        if recurrent is not None
        else hybrid("reciprocal F1 sire" if is_b else "F1 sire", MALE, _BB if is_b else _AA)
        for is_b in sorted(set(sire_is_b.tolist()))
    }
    offspring = [
        PersonRow(line, "", person, sires[is_b], dam, code)
        for line, person, is_b, code in zip(lines, ids, sire_is_b.tolist(), sex.tolist(), strict=True)
    ]
    people = build_pedigree(source, [row for row, _ in stock] + offspring)
    calls = _CALLS[np.vstack([*(genotypes for _, genotypes in stock), classes]).T]
    dataset = assemble(source, people, markers, calls, format="R/qtl CSV", notes=notes)
    certain = np.isin(np.arange(len(people.pedigree)), people.place[: len(stock)])
    return replace(dataset, pedigree=replace(people.pedigree, added=certain), certain=certain)
