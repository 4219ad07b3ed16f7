"""The genotype data as flat arrays, and the penetrance that they give a pair of true alleles."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.errors import InputError
from genomc.linkage.dataset import Dataset, genotype_alleles
from genomc.linkage.sampler.families import Families
from genomc.linkage.sampler.jit import Floats, Ints, kernel

MAX_ALLELES = 61
"""Seen at one marker. A set of alleles is one word, with bits to spare for "unseen" and "any other"."""
# With two alleles most errors obey Mendel, and a table of all genotypes is small.
_MOST_DENSE = 2
STRANGER, SIBLING = range(2)
"""The kinds of error: a call is that of a random person, or that of a random child of the parents' calls."""


class Evidence(NamedTuple):
    alleles: Ints
    """How many each marker has, counting all that nobody carries as one."""
    dense: NDArray[np.bool_]
    """Markers whose penetrance has a column for every genotype. The others' two are misfit and fit."""
    x_linked: NDArray[np.bool_]
    calls: NDArray[np.int8]
    """(marker, person, 2)."""
    typed: NDArray[np.bool_]
    traced: NDArray[np.bool_]
    """(marker, person): the person or a descendant is typed."""
    fallible: NDArray[np.bool_]
    """For each person, whether a genotype can be mistyped."""
    likelihood: NDArray[np.float32]
    """(marker, person, column), before typing error."""
    from_sibling: NDArray[np.float32]
    """(marker, person): the chance of the record from the parents' calls, or -1 if it has no such error."""
    exposed: Ints
    """(marker, kind): how many calls can have each kind of error."""
    frequency: Floats
    """(marker, allele): the file's frequencies, or else the counted ones."""
    concentration: Floats
    """(marker, allele): the Dirichlet prior of the frequencies."""


def gather(dataset: Dataset, families: Families, frequency_weight: float = 0.0) -> tuple[Evidence, Ints]:
    """Also returns (marker, allele): the data set's index of each allele, or -1 for the unseen ones."""
    people, count = families.person, len(dataset.markers)
    seen = [_seen_alleles(dataset, marker) for marker in range(count)]
    alleles = np.array(
        [s.size + (s.size < len(m.alleles)) for s, m in zip(seen, dataset.markers, strict=True)]
    )
    dense = (alleles <= _MOST_DENSE) | np.array([table is not None for table in dataset.likelihoods])
    columns = max(3, int((alleles * (alleles + 1) // 2 * dense).max()))
    calls = np.empty((count, people.size, 2), dtype=np.int8)
    likelihood = np.zeros((count, people.size, columns), dtype=np.float32)
    frequency, concentration = np.zeros((2, count, alleles.max()))
    labels = np.full(frequency.shape, -1)
    for index, (marker, kept) in enumerate(zip(dataset.markers, seen, strict=True)):
        code = np.full(len(marker.alleles), kept.size)
        code[kept] = np.arange(kept.size)
        labels[index, : kept.size] = kept
        recorded = dataset.genotypes[index, people]
        calls[index] = np.append(code, -1)[recorded]
        counted = np.bincount(recorded[recorded >= 0], minlength=code.size) + 0.5
        known = np.array(marker.frequencies or counted / counted.sum())
        prior = 1 + frequency_weight * known * (marker.frequencies is not None)
        frequency[index, : alleles[index]] = np.bincount(code, weights=known)
        concentration[index, : alleles[index]] = np.bincount(code, weights=prior)
        if dense[index]:
            table = dataset.penetrance(index)[people]
            low, high = np.sort(code[genotype_alleles(code.size)], axis=1).T
            likelihood[index][:, high * (high + 1) // 2 + low] = table
        else:
            likelihood[index, :, 0] = calls[index, :, 0] < 0
            likelihood[index, :, 1] = 1
    x_linked = np.array([marker.x_linked for marker in dataset.markers])
    typed = np.ascontiguousarray(dataset.typed[:, people])
    traced = typed.copy()
    for gene in np.flatnonzero(families.parent >= 0)[::-1]:
        traced[:, families.parent[gene]] |= traced[:, gene // 2]
    fallible = ~dataset.certain[people]
    haploid = np.outer(x_linked, families.male)
    from_sibling = np.where(typed & fallible, _from_sibling(families, dense, haploid, calls, likelihood), -1)
    exposed = np.stack([(typed & fallible).sum(axis=1), (from_sibling >= 0).sum(axis=1)], axis=1)
    evidence = Evidence(
        *(alleles, dense, x_linked, calls, typed, traced, fallible, likelihood),
        *(from_sibling, exposed, frequency, concentration),
    )
    return evidence, labels


def _from_sibling(
    families: Families,
    dense: NDArray[np.bool_],
    haploid: NDArray[np.bool_],
    calls: NDArray[np.int8],
    likelihood: NDArray[np.float32],
) -> NDArray[np.float32]:
    sire, dam = calls[:, families.parent[0::2]], calls[:, families.parent[1::2]]
    called = (families.parent[0::2] >= 0) & (dam[..., 1] >= 0) & (haploid | (sire[..., 1] >= 0))
    total = np.zeros(called.shape, dtype=np.float32)
    for paternal, maternal in product(range(2), repeat=2):
        b = dam[..., maternal] * called
        total += fit_of(dense, calls, likelihood, np.where(haploid, b, sire[..., paternal] * called), b)
    return np.where(called, total / 4, -1)


def fit_of(
    dense: NDArray[np.bool_],
    calls: NDArray[np.int8],
    likelihood: NDArray[np.float32],
    a: NDArray[np.int8],
    b: NDArray[np.int8],
) -> NDArray[np.float32]:
    """(marker, person): the likelihood of these true alleles. It is `column` for whole arrays."""
    low, high = np.minimum(a, b), np.maximum(a, b).astype(np.int16)
    first, second = calls[..., 0], calls[..., 1]
    fits = np.where(second < 0, (first == a) | (first == b), (first == low) & (second == high))
    columns = np.where(dense[:, None], high * (high + 1) // 2 + low, fits)
    return np.take_along_axis(likelihood, columns[..., None], axis=2)[..., 0]


def _seen_alleles(dataset: Dataset, index: int) -> Ints:
    marker, calls = dataset.markers[index], dataset.genotypes[index]
    if dataset.likelihoods[index] is not None or len(marker.alleles) <= _MOST_DENSE:
        return np.arange(len(marker.alleles))
    seen = np.unique(calls[calls >= 0]).astype(np.int64)
    if seen.size > MAX_ALLELES:
        raise InputError(
            f"marker {marker.name}",
            f"{seen.size} alleles are over the limit of {MAX_ALLELES}. Number them within each family.",
        )
    return seen


@kernel
def column(dense: bool, first: int, second: int, a: int, b: int) -> int:
    """Where the penetrance of true alleles a and b is found, for a person recorded as first/second."""
    low, high = min(a, b), max(a, b)
    if dense:
        return high * (high + 1) // 2 + low
    if second < 0:
        return int((first < 0) | (first == a) | (first == b))
    return int((min(first, second) == low) & (max(first, second) == high))
