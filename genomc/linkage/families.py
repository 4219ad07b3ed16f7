"""Stock pedigrees for simulations, tests and the planning of a cross."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.linkage.pedigree import FEMALE, MALE, NO_PARENT, Pedigree


@dataclass
class _Builder:
    rng: Generator
    rows: list[tuple[int, int, int, int, int]] = field(default_factory=list)
    family: int = 0

    def person(self, sex: int | None = None, sire: int = NO_PARENT, dam: int = NO_PARENT) -> int:
        number = self.rows[-1][1] + 1 if self.rows and self.rows[-1][0] == self.family else 1
        self.rows.append((self.family, number, sire, dam, sex or int(self.rng.integers(MALE, FEMALE + 1))))
        return len(self.rows) - 1

    def sex(self, person: int) -> int:
        return self.rows[person][4]

    def couple(self) -> tuple[int, int]:
        return self.person(MALE), self.person(FEMALE)

    def marry(self, person: int, mate: int | None = None) -> tuple[int, int]:
        """The couple as (sire, dam); with no mate given, a new founder marries in."""
        if mate is None:
            mate = self.person(MALE + FEMALE - self.sex(person))
        return (person, mate) if self.sex(person) == MALE else (mate, person)

    def children(self, couple: tuple[int, int], count: int) -> list[int]:
        return [self.person(None, *couple) for _ in range(count)]

    def sibships(self, couples: list[tuple[int, int]], total: int) -> list[list[int]]:
        """Share `total` children at random among the couples, at least one each."""
        sizes = 1 + self.rng.multinomial(total - len(couples), np.full(len(couples), 1 / len(couples)))
        return [self.children(couple, size) for couple, size in zip(couples, sizes, strict=True)]

    def pedigree(self) -> Pedigree:
        family, number, sire, dam, sex = np.array(self.rows, dtype=np.int32).T
        return Pedigree(
            ids=tuple(map(str, number)),
            families=tuple(map(str, family + 1)),
            sire=sire.copy(),
            dam=dam.copy(),
            sex=sex.astype(np.int8),
            added=np.zeros(len(self.rows), dtype=bool),
        )


def extended_families(rng: Generator, families: int = 11, children: int = 18) -> Pedigree:
    """Three- and four-generation families, each from two or three founding couples and without loops.

    `children` counts each family's non-founders. The defaults give the 396 meioses of George (2005).
    """
    build = _Builder(rng)
    for family in range(families):
        build.family = family
        generations = int(rng.integers(3, 5))
        sizes = [max(3, round(0.37 * children))] if generations == 3 else [max(3, children // 3)] * 2
        couples = [build.couple() for _ in range(min(int(rng.integers(2, 4)), (sizes[0] + 1) // 2))]
        for generation, size in enumerate(sizes):
            if generation == 0:
                couples = _join_founding_lines(build, couples, size)
            else:
                born = [child for sibs in build.sibships(couples, max(size, len(couples))) for child in sibs]
                parents = rng.choice(born, size=(2 * len(born) + 2) // 3, replace=False)
                couples = [build.marry(int(parent)) for parent in parents]
        build.sibships(couples, max(children - sum(sizes), len(couples)))
    return build.pedigree()


def _join_founding_lines(
    build: _Builder, founders: list[tuple[int, int]], size: int
) -> list[tuple[int, int]]:
    """The second generation's couples: a son of each line marries a daughter of the next, others marry in."""
    couples = [
        (build.person(MALE, *left), build.person(FEMALE, *right)) for left, right in pairwise(founders)
    ]
    others = [
        build.person(None, *founders[build.rng.integers(len(founders))])
        for _ in range(size - 2 * len(couples))
    ]
    return couples + [build.marry(person) for person in others[: (2 * len(others) + 2) // 3]]


def three_generation_families(rng: Generator, families: int = 20, children: int = 10) -> Pedigree:
    """Four grandparents, two parents and a sibship, as in the CEPH reference panel."""
    build = _Builder(rng)
    for family in range(families):
        build.family = family
        build.children((build.person(MALE, *build.couple()), build.person(FEMALE, *build.couple())), children)
    return build.pedigree()


def full_sib_families(rng: Generator, families: int = 1, children: int = 200) -> Pedigree:
    """Two outbred parents and their offspring."""
    build = _Builder(rng)
    for family in range(families):
        build.family = family
        build.children(build.couple(), children)
    return build.pedigree()


def generations_from_last(pedigree: Pedigree) -> NDArray[np.intp]:
    """0 for each family's youngest generation, 1 for their parents' and so on; mates share a generation."""
    depth = np.zeros(len(pedigree), dtype=np.intp)
    children = np.flatnonzero(~pedigree.is_founder)
    for child in children:
        depth[child] = depth[pedigree.parents[child]].max() + 1
    for child in children:
        parents = pedigree.parents[child]
        depth[parents[pedigree.is_founder[parents]]] = depth[child] - 1
    for people in pedigree.components:
        depth[people] = depth[people].max() - depth[people]
    return depth
