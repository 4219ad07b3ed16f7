"""PLINK text (`.ped`, `.map`) and binary (`.bed`, `.bim`, `.fam`) files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import MISSING, Dataset, Marker
from genomc.linkage.limits import check_size
from genomc.linkage.read.calls import AlleleCodes, assemble, index_alleles
from genomc.linkage.read.merlin import split_slashes
from genomc.linkage.read.people import People, PersonRow, build_pedigree, standard_row
from genomc.linkage.read.positions import locate
from genomc.linkage.read.text import count_lines, person_lines, token_lines
from genomc.tables import parse_number

_BED_MAGIC = b"\x6c\x1b\x01"
# A byte holds four people, lowest bits first: 00 is A1/A1, 01 missing, 10 A1/A2 and 11 A2/A2.
_BED_CALLS = np.array([[0, 0], [MISSING, MISSING], [0, 1], [1, 1]], dtype=np.int16)[
    (np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3
]


def read_ped(pedigree: Path, positions: Path) -> Dataset:
    located = _read_variants(positions, (3, 4))
    check_size(pedigree.name, markers=len(located), people=count_lines(pedigree))
    codes = AlleleCodes()
    problems: list[Problem] = []
    rows: list[PersonRow] = []
    calls = []
    for line, tokens in person_lines(pedigree):
        alleles = split_slashes(tokens[6:])
        if len(alleles) == len(located) and set(map(len, alleles)) == {2}:
            alleles = list("".join(alleles))
        if len(alleles) != 2 * len(located):
            message = (
                f"the row has {len(tokens)} fields, but the {len(located)} markers of {positions.name} need "
                f"{6 + 2 * len(located)}. A LINKAGE or MERLIN file needs its .dat file beside it."
            )
            problems.append(Problem(message, line))
        if len(tokens) >= 5:
            rows.append(standard_row(line, tokens[:5], problems))
        calls.append(codes.encode(alleles))
    people = _people(pedigree, rows, problems)
    found, genotypes, _ = index_alleles(
        pedigree.name, [marker.name for marker in located], codes, calls, [row.line for row in rows]
    )
    markers = [replace(place, alleles=marker.alleles) for place, marker in zip(located, found, strict=True)]
    return assemble(pedigree.name, people, markers, genotypes, format="PLINK text")


def read_bed(bed: Path, variants: Path, samples: Path) -> Dataset:
    markers = _read_variants(variants, (6,))
    problems: list[Problem] = []
    rows = read_fam(samples, problems)
    people = _people(samples, rows, problems)
    check_size(bed.name, markers=len(markers), people=len(rows))
    width = -(-len(rows) // 4)
    try:
        with bed.open("rb") as file:
            magic, packed = file.read(3), file.read(len(markers) * width + 1)
    except OSError as error:
        raise InputError(bed.name, f"cannot be opened: {error.strerror}. Check the path.") from None
    if magic != _BED_MAGIC:
        raise InputError(bed.name, "not a variant-major PLINK 1 file. Write it again with plink --make-bed.")
    if len(packed) != len(markers) * width:
        message = (
            f"its size does not fit the {len(markers):,} markers of {variants.name} and the {len(rows):,} "
            "people "
            f"of {samples.name}. Was one of the three edited or cut short?"
        )
        raise InputError(bed.name, message)
    genotypes = _BED_CALLS[np.frombuffer(packed, dtype=np.uint8)].reshape(len(markers), 4 * width, 2)
    return assemble(bed.name, people, markers, genotypes[:, : len(rows)], format="PLINK binary")


def read_fam(path: Path, problems: list[Problem]) -> list[PersonRow]:
    """The first five columns of a `.fam` or `.ped` file."""
    rows = []
    for line, tokens in person_lines(path):
        if len(tokens) < 5:
            problems.append(Problem("expected family, id, sire, dam and sex.", line))
        else:
            rows.append(standard_row(line, tokens[:5], problems))
        check_size(path.name, people=len(rows))
    return rows


def name_variants(markers: Sequence[Marker]) -> list[Marker]:
    """Name a variant chrom:pos where it has no ID, and tell repeated names apart."""
    counts = Counter(marker.name for marker in markers)
    used: Counter[str] = Counter()
    named = []
    for marker in markers:
        name, place = marker.name, f"{marker.chromosome or 0}:{marker.bp or 0}"
        if name == "." or counts[name] > 1:
            name = place if name == "." else f"{name}:{place}"
        used[name] += 1
        name = name if used[name] == 1 else f"{name}#{used[name]}"
        named.append(marker if name == marker.name else replace(marker, name=name))
    return named


def _people(path: Path, rows: list[PersonRow], problems: list[Problem]) -> People:
    # PLINK drops the rows of people whom it filters out, and leaves their ids in their children's rows.
    return build_pedigree(path.name, rows, problems, rowless={p for row in rows for p in (row.sire, row.dam)})


def _read_variants(path: Path, widths: tuple[int, ...]) -> list[Marker]:
    """Chromosome, name, cM (optional in a `.map`), base pair, and in a `.bim` the two alleles."""
    markers: list[Marker] = []
    problems = []
    for number, (line, tokens) in enumerate(token_lines(path)):
        numbers = [parse_number(token) for token in tokens[2:4]]
        if number == 0 and len(tokens) in widths and not any(value is not None for value in numbers):
            continue
        if len(tokens) not in widths or None in numbers:
            expected = "chromosome, name, cM and base pair" + (", then two alleles" if 6 in widths else "")
            problems.append(Problem(f"expected {expected}.", line))
            continue
        cm = numbers[0] if len(numbers) == 2 else None
        markers.append(locate(Marker(tokens[1], tuple(tokens[4:])), tokens[0], cm=cm, bp=numbers[-1]))
        check_size(path.name, markers=len(markers))
    if problems or not markers:
        raise InputError(path.name, problems or "the file lists no markers.")
    if not any(marker.cm for marker in markers):
        markers = [replace(marker, cm=None) for marker in markers]
    return name_variants(markers)
