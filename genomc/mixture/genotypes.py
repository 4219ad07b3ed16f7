"""Who carries how many copies of an allele, and the Balding–Nichols prior on that."""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.mixture.loci import Floats, Genotype

_LOG_FACTORIAL = np.log([1.0, 1.0, 2.0])


class Query(NamedTuple):
    """A prior on the genotype sets of one locus.

    `fixed` has an entry for each unknown contributor: the alleles, none to two, that it must carry. `typed`
    has the alleles of all who were typed, which the other alleles are drawn after; None is the flat prior.
    """

    locus: int
    fixed: tuple[Genotype, ...]
    typed: tuple[int, ...] | None
    frequencies: tuple[float, ...] | None = None  # in place of the population's


@cache
def patterns(unknowns: int) -> NDArray[np.int64]:
    """All ways to carry one allele, as (pattern, contributor). Reversed, they are 2 − themselves."""
    return np.array(list(itertools.product(range(3), repeat=unknowns)), dtype=np.int64).reshape(
        3**unknowns, -1
    )


def pattern_index(copies: NDArray[np.int64]) -> NDArray[np.int64]:
    """The rows of `patterns` for copies (..., contributor)."""
    return copies @ 3 ** np.arange(copies.shape[-1] - 1, -1, -1)


def copies_of(genotypes: tuple[Genotype, ...], q: int) -> NDArray[np.int64]:
    """Copies as (position, person), with Q the last position."""
    copies = np.zeros((q + 1, len(genotypes)), dtype=np.int64)
    for person, genotype in enumerate(genotypes):
        for allele in genotype:
            copies[min(allele, q), person] += 1
    return copies


def log_prior(query: Query, frequencies: Floats, fst: float) -> Floats:
    """A table (position, pattern) whose entries add up, over positions, to a genotype set's log prior.

    The sampling formula draws each copy of allele a with chance ((1 − F) p_a + F n_a) / (1 − F + F n). Its
    numerators depend only on the count of a, and its denominators not on the alleles at all.
    """
    q, unknowns = len(frequencies) - 1, len(query.fixed)
    free = patterns(unknowns)[None] - copies_of(query.fixed, q)[:, None]
    possible = (free >= 0).all(2)
    if query.typed is None:
        return np.where(possible, 0.0, -np.inf)
    free = free.clip(min=0)
    seen = np.bincount(np.minimum(np.array(query.typed, dtype=np.int64), q), minlength=q + 1)
    draws = np.arange(2 * unknowns)
    rising = np.zeros((q + 1, 2 * unknowns + 1))
    rising[:, 1:] = np.log((1 - fst) * frequencies[:, None] + fst * (seen[:, None] + draws)).cumsum(1)
    table = np.take_along_axis(rising, free.sum(2), 1) - _LOG_FACTORIAL[free].sum(2)
    to_draw = [2 - len(genotype) for genotype in query.fixed]
    denominators = np.log(1 - fst + fst * (len(query.typed) + draws[: sum(to_draw)]))
    table[q] += _LOG_FACTORIAL[to_draw].sum() - denominators.sum()
    return np.where(possible, table, -np.inf)
