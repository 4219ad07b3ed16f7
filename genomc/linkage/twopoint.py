"""Two-point recombination fractions and LODs, for grouping markers, starting chains and shaping proposals.

Each marker is peeled alone, many times. An indicator that comes out the same nearly every time, up to its
parent's phase, counts as seen. That is exact where parents are typed, and loses information where not.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.linkage.problem import Problem
from genomc.linkage.sampler.families import SIRE, Families, children_of
from genomc.linkage.sampler.jit import Bits, Floats, Ints, entry, kernel, pack, popcount, unpack
from genomc.linkage.sampler.pairs import add_ratios
from genomc.linkage.sampler.state import new_work

THETAS = np.concatenate([[0.002], np.linspace(0.1, math.sqrt(0.5), 23) ** 2])
_DRAWS, _SURE = 20, 0.65
_PEELED_THETAS, _PEELED_DRAWS = np.array([0.03, 0.1, 0.2, 0.3]), 60
_SMALLEST_JOINT_SIBSHIP = 4
# Each meiosis multiplies a likelihood ratio by at most 2, so this many fit in a double.
_MOST_MEIOSES = 900
_PRODUCT = 2
Matrix = NDArray[np.float32]


class Sightings(NamedTuple):
    """The three planes are the indicator from the sire, that from the dam, and whether the two agree, which
    is all that the heterozygous child of two like heterozygotes shows."""

    seen: Bits
    """(marker, plane, word); each sibship starts a new word."""
    value: Bits
    phased: NDArray[np.bool_]
    """(marker, sibship, side): whether grandparents settle the parent's phase."""
    first_word: Ints


@dataclass(frozen=True, eq=False)
class TwoPoint:
    sightings: Sightings

    def __len__(self) -> int:
        return len(self.sightings.seen)

    def select(self, markers: NDArray[np.intp]) -> "TwoPoint":
        seen, value, phased, first_word = self.sightings
        return replace(self, sightings=Sightings(seen[markers], value[markers], phased[markers], first_word))

    def rows(self, start: int, stop: int) -> tuple[Matrix, Matrix]:
        """θ and LOD of markers `start` to `stop` against every earlier marker; the other entries are 0."""
        theta, lod = np.zeros((2, stop - start, len(self)), dtype=np.float32)
        rho = 1 - 2 * THETAS
        powers = (
            np.stack([1 + rho, 1 - rho, 1 + rho**2, 1 - rho**2])[:, None]
            ** np.arange(_MOST_MEIOSES + 1)[:, None]
        )
        _fill(
            self.sightings,
            start,
            THETAS,
            powers,
            theta,
            lod,
            np.empty((3, THETAS.size)),
            np.empty((3, 2), np.int64),
        )
        return theta, lod

    def matrices(self) -> tuple[Matrix, Matrix]:
        theta, lod = self.rows(0, len(self))
        return theta + theta.T, lod + lod.T


def two_point(problem: Problem, rng: Generator) -> TwoPoint:
    families, evidence = problem.target.families, problem.target.evidence
    sibships = _sibships(families)
    sizes = np.array([len(sibs) for sibs in sibships], dtype=np.int64)
    first, sibship = np.cumsum(sizes) - sizes, np.repeat(np.arange(sizes.size), sizes)
    meiosis = np.array([pair for sibs in sibships for pair in sibs], dtype=np.int64).reshape(-1, 2)
    parent = np.append(families.parent[families.gene], 0)[meiosis]
    has_parents = (families.parent[2 * parent] >= 0) & (meiosis >= 0)
    anchored = np.logical_or.reduceat(has_parents, first)

    sums = np.zeros((problem.markers, len(meiosis), 3), dtype=np.int8)
    anchors = np.zeros((problem.markers, sizes.size, 2), dtype=np.int8)
    chain = problem.imputed(0, np.arange(problem.markers), 0.5, rng)
    for draw in range(_DRAWS):
        chain.turn[0] = draw % len(problem.library.plans)
        problem.impute(chain, rng)
        visible = (chain.allele[:, 2 * parent] != chain.allele[:, 2 * parent + 1]) & (meiosis >= 0)
        visible[evidence.x_linked, :, SIRE] = False
        signs = (1 - 2 * unpack(chain.bits, families.gene.size + 1)[:, meiosis].astype(np.int8)) * visible
        agreement = np.add.reduceat(signs * sums[:, :, :2], first, axis=1, dtype=np.int32) + anchors
        phase = np.where(agreement < 0, -1, 1).astype(np.int8)
        signs *= phase[:, sibship]
        sums[:, :, :2] += signs
        sums[:, :, _PRODUCT] += signs[:, :, 0] * signs[:, :, 1]
        anchors += phase * anchored

    phased = np.abs(anchors) > _SURE * _DRAWS
    flip = np.where(anchors < 0, -1, 1).astype(np.int8)[:, sibship]
    sums[:, :, :2] *= flip
    sums[:, :, _PRODUCT] *= flip[:, :, 0] * flip[:, :, 1]
    first_word = np.cumsum([0, *((sizes + 63) // 64)])
    places = 64 * first_word[sibship] + np.arange(len(meiosis)) - first[sibship]
    spread = np.zeros((problem.markers, 3, 64 * first_word[-1]), dtype=np.int8)
    spread[:, :, places] = sums.transpose(0, 2, 1)
    return TwoPoint(Sightings(pack(np.abs(spread) > _SURE * _DRAWS), pack(spread < 0), phased, first_word))


def _sibships(families: Families) -> list[list[tuple[int, int]]]:
    """Sets of children, as their two meioses, that share a phase. Half-sibs are pooled by parent."""
    parents, meiosis = families.parent.reshape(-1, 2), families.meiosis.reshape(-1, 2)
    couples, units = defaultdict(list), defaultdict(list)
    for child in np.flatnonzero(meiosis.max(axis=1) >= 0):
        couples[tuple(parents[child].tolist())].append(tuple(meiosis[child].tolist()))
    for (sire, dam), sibs in couples.items():
        faithful = children_of(families, sire).size == children_of(families, dam).size == len(sibs)
        if faithful or len(sibs) >= _SMALLEST_JOINT_SIBSHIP:
            units[sire, dam] = sibs
        else:
            units[sire, -1] += [(own, -1) for own, _ in sibs if own >= 0]
            units[-1, dam] += [(-1, own) for _, own in sibs if own >= 0]
    return [sibs for sibs in units.values() if sibs]


@entry
def _fill(
    sightings: Sightings,
    start: int,
    thetas: Floats,
    powers: Floats,
    theta: Matrix,
    lod: Matrix,
    work: Floats,
    counts: Ints,
) -> None:
    """`powers[kind, n]` is the likelihood ratio of n meioses that agree, that differ, then of n products."""
    ratio, log_ratio, mixed = work[0], work[1], work[2]
    for row in range(len(theta)):
        a = start + row
        for b in range(a):
            pending, folded = 0, False
            for point in range(thetas.size):
                ratio[point], log_ratio[point] = 1.0, 0.0
            for sibship in range(sightings.first_word.size - 1):
                total = _count(sightings, a, b, sibship, counts)
                if total == 0:
                    continue
                if pending + total > _MOST_MEIOSES:
                    for point in range(thetas.size):
                        log_ratio[point], ratio[point] = log_ratio[point] + math.log10(ratio[point]), 1.0
                    pending, folded = 0, True
                pending += total
                sires = 2 - (sightings.phased[a, sibship, 0] and sightings.phased[b, sibship, 0])
                dams = 2 - (sightings.phased[a, sibship, 1] and sightings.phased[b, sibship, 1])
                for point in range(thetas.size):
                    mixed[point] = 0.0
                for s in range(sires):
                    for d in range(dams):
                        same = powers[0, counts[0, s] + counts[1, d]]
                        different = powers[1, counts[0, 1 - s] + counts[1, 1 - d]]
                        alike, unlike = powers[2, counts[2, s ^ d]], powers[3, counts[2, 1 - (s ^ d)]]
                        for point in range(thetas.size):
                            mixed[point] += same[point] * different[point] * alike[point] * unlike[point]
                for point in range(thetas.size):
                    ratio[point] *= mixed[point] * (1 / (sires * dams))
            best = thetas.size - 1
            for point in range(thetas.size * folded):
                ratio[point] = log_ratio[point] + math.log10(ratio[point])
            for point in range(thetas.size):
                best = point if ratio[point] > ratio[best] else best
            theta[row, b], lod[row, b] = thetas[best], ratio[best] if folded else math.log10(ratio[best])


@kernel
def _count(sightings: Sightings, a: int, b: int, sibship: int, counts: Ints) -> int:
    """Fill (plane, agree or differ) for two markers in one sibship, and return the sum."""
    seen, value, total = sightings.seen, sightings.value, 0
    for plane in range(3):
        both, differ = 0, 0
        for word in range(sightings.first_word[sibship], sightings.first_word[sibship + 1]):
            shared = seen[a, plane, word] & seen[b, plane, word]
            if plane == _PRODUCT:
                shared &= ~(seen[a, 0, word] & seen[b, 0, word] | seen[a, 1, word] & seen[b, 1, word])
            both += popcount(shared)
            differ += popcount(shared & (value[a, plane, word] ^ value[b, plane, word]))
        counts[plane, 0], counts[plane, 1] = both - differ, differ
        total += both
    if total > _MOST_MEIOSES:
        for plane in range(3):
            for kind in range(2):
                counts[plane, kind] = counts[plane, kind] * _MOST_MEIOSES // total
    return min(total, _MOST_MEIOSES)


def peeled_lods(problem: Problem, pairs: Ints, rng: Generator) -> Floats:
    """Slower and more powerful LODs, for a few (pair, 2) markers."""
    chain, work = problem.imputed(0, np.arange(problem.markers), 0.5, rng), new_work(problem.target)
    lods = np.zeros(len(pairs))
    for index, pair in enumerate(pairs):
        ratios = np.zeros((chain.frozen.shape[1], _PEELED_THETAS.size))
        add_ratios(problem.target, chain, work, pair, _PEELED_THETAS, _PEELED_DRAWS, ratios, rng)
        lods[index] = np.log10(ratios / _PEELED_DRAWS + 1e-300).sum(axis=0).max()
    return lods
