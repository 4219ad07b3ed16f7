"""Each locus as a ladder of candidate alleles, with Q for all the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.mixture.alleles import Allele
from genomc.mixture.case import Case, Population, Reference, Replicate, TypedLocus
from genomc.mixture.profile import ARTEFACT_POSITIONS, Stutter, spawning_signal

Floats = NDArray[np.floating[Any]]
# Indices of a locus's candidates. Q follows the last, and Q + 1 is a second unseen allele unlike the first.
Genotype = tuple[int, ...]


class StutterSource(NamedTuple):
    kind: Stutter
    parent: Allele
    ratio: float


@dataclass(frozen=True)
class Lane:
    """One locus in one replicate."""

    index: int  # of the replicate
    replicate: Replicate
    typed: TypedLocus

    @cached_property
    def stutters(self) -> list[Stutter]:
        return [kind for kind in self.replicate.profile.stutters if self.typed.name in kind.ratios]

    def allelic_share(self, allele: Allele) -> float:
        """ρ: what stutter leaves of an allele's product."""
        return 1 / (1 + sum(kind.ratios[self.typed.name].at(allele) for kind in self.stutters))

    def stutter_sources(self, parents: Sequence[Allele]) -> dict[Allele, list[StutterSource]]:
        """The positions that these parents stutter into."""
        sources: dict[Allele, list[StutterSource]] = {}
        for parent in parents:
            for kind in self.stutters:
                position = parent.shifted(kind.repeats, kind.bases, self.typed.repeat_length)
                ratio = kind.ratios[self.typed.name].at(parent)
                sources.setdefault(position, []).append(StutterSource(kind, parent, ratio))
        return sources

    def limits(self) -> dict[Allele, float]:
        """The positions where more could hide than the threshold hides: beside a peak, or under a filter."""
        peaks, hides = self.typed.peaks, []
        for allele, height in peaks.items():
            for bases in (-1, 1):
                neighbour = allele.shifted(0, bases, self.typed.repeat_length)
                hides.append((self.replicate.profile.shoulder * height, neighbour))
        if self.replicate.stutter_filtered:
            for position, sources in self.stutter_sources(list(peaks)).items():
                hides += [((s.ratio + s.kind.filter_margin) * peaks[s.parent], position) for s in sources]
        return {position: limit for limit, position in sorted(hides) if limit > self.typed.threshold}

    def saturated(self, height: float) -> bool:
        return height >= (self.replicate.profile.saturation or np.inf)

    @cached_property
    def drop_in_rate(self) -> float:
        """The drop-ins expected here, with the artefacts that these peaks spawn."""
        drop_in = self.replicate.profile.drop_in
        return drop_in.rate + drop_in.spawn * spawning_signal(self.typed.peaks.values())

    def log_drop_in(self, height: float, frequency: float) -> float:
        """The log density of a drop-in of this height on an allele of this frequency."""
        drop_in, threshold = self.replicate.profile.drop_in, self.typed.threshold
        if self.drop_in_rate == 0 or height > (drop_in.cap or np.inf) * threshold:
            return -np.inf
        allelic = drop_in.rate * (1 - drop_in.artefacts)
        here = allelic * frequency + (self.drop_in_rate - allelic) / ARTEFACT_POSITIONS
        excess = drop_in.decay * (height - threshold)
        fall = excess if drop_in.tail is None else (drop_in.tail + 1) * np.log1p(excess / drop_in.tail)
        return float(np.log(here * drop_in.decay) - fall)


@dataclass(frozen=True)
class Locus:
    """A locus in one population. The candidates are the same in every population of a case."""

    name: str
    lanes: tuple[Lane, ...]
    alleles: tuple[Allele, ...]
    tabled: Floats  # the frequencies of the candidates and Q before the floor
    floor: float
    unseen: dict[Allele, float]  # the make-up of Q, summing to 1

    @property
    def q(self) -> int:
        return len(self.alleles)

    @cached_property
    def frequencies(self) -> Floats:
        floored = np.maximum(self.tabled, self.floor)
        return floored / floored.sum()

    def q_size(self, lane: Lane) -> float:
        if not self.unseen:
            return lane.typed.middle
        return sum(share * lane.typed.size(allele) for allele, share in self.unseen.items())

    def same_q(self, fst: float) -> float:
        """The chance that a person's two unseen alleles are the same allele, and so make one peak."""
        total = (1 - fst) * self.frequencies[-1]
        identity = sum(share**2 for share in self.unseen.values()) if self.unseen else 0.5
        return float((fst + total * identity) / (fst + total))

    def genotype(self, person: Reference) -> Genotype:
        """A person's alleles as candidates; empty where they are untyped or tri-allelic."""
        alleles = person.genotypes.get(self.name, ())
        if len(alleles) != 2:
            return ()
        first, second = sorted(self.alleles.index(a) if a in self.alleles else self.q for a in alleles)
        return (first, second + 1) if first == self.q and alleles[0] != alleles[1] else (first, second)

    def genotypes(self) -> Iterator[Genotype]:
        for first in range(self.q + 1):
            yield from ((first, second) for second in range(first, self.q + 1))


def build_loci(case: Case, population: Population) -> tuple[Locus, ...]:
    return tuple(_build_locus(case, population, name) for name in case.loci)


def _build_locus(case: Case, population: Population, name: str) -> Locus:
    lanes = tuple(
        Lane(index, replicate, replicate.loci[name])
        for index, replicate in enumerate(case.replicates)
        if name in replicate.loci
    )
    seen = {allele for lane in lanes for allele in lane.typed.peaks}
    # An allele that can hide far above the threshold cannot be left to Q.
    hidden = {
        allele
        for lane in lanes
        for allele in lane.limits()
        if any(other.frequencies[name].get(allele) for other in case.populations)
    }
    alleles = tuple(sorted(seen | hidden))
    table = population.frequencies[name]
    unseen = {allele: p for allele, p in sorted(table.items()) if allele not in alleles and p > 0}
    floor, rest = population.floors[name], sum(unseen.values())
    observed = [table.get(allele, 0.0) for allele in alleles]
    left = 1 - sum(max(p, floor) for p in observed)
    shares = {allele: p / rest for allele, p in unseen.items()}
    return Locus(name, lanes, alleles, np.array([*observed, max(left, 0.0)]), floor, shares)
