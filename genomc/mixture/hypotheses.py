"""A hypothesis as the genotype-set priors that it implies at each locus."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from genomc.mixture.genotypes import Query
from genomc.mixture.likelihood import Person
from genomc.mixture.loci import Floats, Genotype

# The most closely linked pair in the common kits, and their recombination fraction: 11.9 cM by Kosambi.
LINKED_LOCI = ("vWA", "D12S391")
_R = 0.117
_SAME = _R**2 + (1 - _R) ** 2  # two siblings' copies from one parent agree in descent at both loci or neither


def _one_side(shared: float, both: float) -> Floats:
    """P(identical by descent at the first locus, and at the second) for one pair of haplotypes."""
    return np.array([[1 - 2 * shared + both, shared - both], [shared - both, both]])


def _two_sides(first: Floats, second: Floats) -> Floats:
    joint = np.zeros((3, 3))
    for i, j in itertools.product(range(2), repeat=2):
        joint[i : i + 2, j : j + 2] += first[i, j] * second
    return joint


_UNRELATED, _HALF = _one_side(0, 0), _one_side(1 / 2, _SAME / 2)
# P(0, 1 or 2 alleles identical by descent), jointly at the two linked loci. A margin serves any other locus.
RELATIONSHIPS: Mapping[str, Floats] = {
    "parent": _two_sides(_one_side(1, 1), _UNRELATED),
    "child": _two_sides(_one_side(1, 1), _UNRELATED),
    "sibling": _two_sides(_HALF, _HALF),
    "half-sibling": _two_sides(_HALF, _UNRELATED),
    "cousin": _two_sides(_one_side(1 / 4, (1 - _R) ** 2 * _SAME / 4 + _R**2 / 8), _UNRELATED),
}
# From 0, 1 or 2 shared alleles to the four cases: none, the first allele, the second, both.
_CASES = np.array([[1, 0, 0, 0], [0, 0.5, 0.5, 0], [0, 0, 0, 1]])


class Relative(NamedTuple):
    of: Person
    relationship: str


@dataclass(frozen=True)
class Hypothesis:
    """Who fills the places that the known contributors leave. `typed` None is the flat prior."""

    population: int = 0
    contributors: tuple[Person, ...] = ()
    typed: tuple[Person, ...] | None = ()
    relative: Relative | None = None

    def query(self, locus: int, fixed: Sequence[Genotype]) -> Query:
        if self.typed is None:
            return Query(locus, tuple(fixed), None)
        return Query(locus, tuple(fixed), tuple(sorted(a for person in self.typed for a in person[locus])))

    def placements(self, unknowns: int) -> list[tuple[int, ...]]:
        """The ranks that the named people may take, all equally likely beforehand."""
        return list(itertools.permutations(range(unknowns), len(self.contributors) + bool(self.relative)))

    def queries(self, unknowns: int, loci: int) -> list[Query]:
        """By placement, locus and case of descent, flattened."""
        queries = []
        for places, locus in itertools.product(self.placements(unknowns), range(loci)):
            fixed: list[Genotype] = [()] * unknowns
            for place, person in zip(places, self.contributors, strict=False):
                fixed[place] = person[locus]
            if self.relative is None:
                queries.append(self.query(locus, fixed))
                continue
            genotype = self.relative.of[locus]
            for fixed[places[-1]] in ((), genotype[:1], genotype[1:], genotype):
                queries.append(self.query(locus, fixed))
        return queries

    def combine(self, values: Floats, loci: Sequence[str]) -> tuple[Floats, Floats]:
        """From log-likelihoods (query, ...) to each locus's (placement, locus, ...) and their total."""
        if self.relative is None:
            by_locus = values.reshape(-1, len(loci), *values.shape[1:])
            return by_locus, by_locus.sum(1)
        joint = _CASES.T @ RELATIONSHIPS[self.relative.relationship] @ _CASES
        cases = np.moveaxis(values.reshape(-1, len(loci), 4, *values.shape[1:]), 2, -1)
        with np.errstate(divide="ignore"):
            by_locus = log_sum(cases + np.log(joint.sum(0)), -1)
            if not set(LINKED_LOCI) <= set(loci):
                return by_locus, by_locus.sum(1)
            linked = [loci.index(name) for name in LINKED_LOCI]
            pairs = cases[:, linked[0], ..., :, None] + cases[:, linked[1], ..., None, :] + np.log(joint)
        return by_locus, np.delete(by_locus, linked, 1).sum(1) + log_sum(pairs, (-2, -1))


def log_sum(values: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    largest = np.maximum(values.max(axis, keepdims=True), -1e300)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(values - largest).sum(axis)) + largest.squeeze(axis)
