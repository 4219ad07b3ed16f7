"""From a file's allele labels to a data set of allele indices."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import MISSING, Dataset, Finding, Marker
from genomc.linkage.limits import MAX_ALLELES, check_size
from genomc.linkage.read.people import People
from genomc.linkage.read.text import plain_number
from genomc.linkage.wording import listed

MISSING_ALLELES = frozenset(
    {"", "0", "x", "X", "N", ".", "*", "-", "?", "-1", "-9", "NA", "na", "N/A", "n/a", "#N/A", "nan", "NaN"}
)
NOT_A_MARKER = "the column does not hold genotypes"
_LEADING_ZEROS = re.compile(r"^0+(?=[0-9]+$)")
# Stands in for a frequency of zero that the genotypes contradict.
_FREQUENCY_FLOOR = 1e-4


class TextCodes(dict[str, int]):
    """One integer for each label in a file, so that millions of cells cost a look-up each."""

    def __init__(self, *first: str) -> None:
        super().__init__({label: code for code, label in enumerate(first)})
        self.labels = list(first)

    def label_of(self, token: str) -> str:
        return plain_number(token)

    def __missing__(self, token: str) -> int:
        if (label := self.label_of(token)) != token:
            self[token] = self[label]
        else:
            self[token] = len(self.labels)
            self.labels.append(token)
        return self[token]

    def encode(self, tokens: Iterable[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self.__getitem__, tokens), dtype=np.int32)


class AlleleCodes(TextCodes):
    """Each cell is one allele, so `098` is `98`."""

    def __init__(self, missing: frozenset[str] = MISSING_ALLELES) -> None:
        super().__init__()
        self.update(dict.fromkeys(missing, MISSING))

    def label_of(self, token: str) -> str:
        return _LEADING_ZEROS.sub("", plain_number(token))


def index_alleles(
    source: str,
    names: Sequence[str],
    codes: AlleleCodes,
    calls: Sequence[NDArray[np.int32]] | NDArray[np.int32],
    lines: Sequence[int],
    frequencies: Mapping[str, Mapping[str, float]] | None = None,
) -> tuple[list[Marker], NDArray[np.int16], list[Finding]]:
    """Number each marker's alleles. `calls` is (row, marker × 2) codes; the result is (marker, row, 2)."""
    coded = np.asarray(calls, dtype=np.int32).reshape(len(calls), len(names), 2).transpose(1, 0, 2)
    genotypes = np.empty(coded.shape, dtype=np.int16)
    markers, floored, problems = [], [], []
    lookup = np.full(len(codes.labels) + 1, MISSING, dtype=np.int16)
    for index, name in enumerate(names):
        present = np.unique(coded[index])
        present = present[present != MISSING]
        seen = _fold_nucleotides([codes.labels[code] for code in present])
        if stray := _stray_label(seen):
            row = np.argwhere(coded[index] == present[seen.index(stray)])[0, 0]
            message = (
                f"'{stray}' at '{name}' is unlike the marker's other alleles. Write 0 for a missing one."
            )
            problems.append(Problem(message, lines[row]))
        given = (frequencies or {}).get(name, {})
        alleles = sorted(
            {*seen, *(allele for allele, p in given.items() if p > 0)}, key=lambda a: (len(a), a)
        )
        if len(alleles) > MAX_ALLELES:
            message = (
                f"marker '{name}' is over the limit of {MAX_ALLELES} alleles. Are sizes binned into alleles?"
            )
            raise InputError(source, message)
        lookup[present] = [alleles.index(allele) for allele in seen]
        genotypes[index] = lookup[coded[index]]
        weights = [given.get(allele) or _FREQUENCY_FLOOR for allele in alleles]
        total = sum(weights)
        if given and not all(given.get(allele) for allele in seen):
            floored.append(name)
        markers.append(Marker(name, tuple(alleles), tuple(w / total for w in weights) if given else None))
    if problems:
        raise InputError(source, problems)
    message = (
        f"Alleles that occur but have no frequency were given {_FREQUENCY_FLOOR:g} at {listed(floored)}."
    )
    return markers, genotypes, [Finding("frequency", message, markers=tuple(floored))] if floored else []


def _stray_label(labels: list[str]) -> str | None:
    """A word such as `fail` among numbered alleles, which would otherwise pass for one more allele."""
    words = [label for label in labels if not any(map(str.isdigit, label))]
    return words[0] if 0 < 2 * len(words) <= len(labels) else None


def _fold_nucleotides(labels: list[str]) -> list[str]:
    """Bases ignore case, but `A` and `a` alone are the two alleles of a textbook locus."""
    upper = [label.upper() for label in labels]
    return upper if len(set(upper)) > 1 and set(upper) <= set("ACGT") else labels


def normalise_calls(genotypes: NDArray[np.int16]) -> NDArray[np.int16]:
    """The smaller allele first, and a missing one last."""
    unsigned = np.ascontiguousarray(genotypes).view(np.uint16)
    first, second = unsigned[..., 0], unsigned[..., 1]
    return np.stack([np.minimum(first, second), np.maximum(first, second)], axis=-1).view(np.int16)


def assemble(
    source: str,
    people: People,
    markers: Sequence[Marker],
    calls: NDArray[np.int16],
    *,
    format: str,
    likelihoods: Sequence[NDArray[np.float32] | None] | None = None,
    notes: Sequence[str] = (),
    findings: Sequence[Finding] = (),
    unplaced: Sequence[tuple[str, str]] = (),
) -> Dataset:
    """Move `calls` (marker, row, 2) and `likelihoods` from the order of the file's rows to the pedigree's."""
    size = len(people.pedigree)
    check_size(source, markers=len(markers), people=size)
    if twice := [name for name, count in Counter(marker.name for marker in markers).items() if count > 1]:
        raise InputError(
            source, f"marker names are used more than once: {listed(twice)}. Rename or remove the repeats."
        )
    genotypes = np.full((len(markers), size, 2), MISSING, dtype=np.int16)
    genotypes[:, people.place] = normalise_calls(calls)

    def moved(table: NDArray[np.float32] | None) -> NDArray[np.float32] | None:
        if table is None:
            return None
        full = np.ones((size, table.shape[1]), dtype=np.float32)
        full[people.place] = table
        return full

    return Dataset(
        pedigree=people.pedigree,
        markers=tuple(markers),
        genotypes=genotypes,
        likelihoods=tuple(map(moved, likelihoods or [None] * len(markers))),
        certain=np.zeros(size, dtype=bool),
        format=format,
        notes=(*people.notes, *notes),
        findings=(*people.findings, *findings),
        unplaced=tuple(unplaced),
    )
