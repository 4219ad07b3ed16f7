"""The peaks of one locus in one run, drawn from the law that the likelihood assumes."""

import math
from collections import defaultdict
from collections.abc import Mapping

from numpy.random import Generator

from genomc.mixture.alleles import Allele
from genomc.mixture.loci import Lane
from genomc.mixture.peaks import MAX_PEAKS
from genomc.mixture.profile import BASELINE, PeakLaw, spawning_signal

_SMALLEST = 4.0  # RFU: what an instrument reports with no threshold set
_ROUNDS = 6


def draw_peaks(
    lane: Lane,
    products: Mapping[Allele, float],
    variances: Mapping[str, float],
    frequencies: Mapping[Allele, float],
    rng: Generator,
) -> dict[Allele, float]:
    """Heights in whole RFU, given each allele's expected product before stutter."""
    profile, threshold = lane.replicate.profile, lane.typed.threshold
    degrees = profile.law.degrees
    noise: dict[Allele, float] = defaultdict(lambda: rng.standard_t(degrees) if degrees else rng.normal())
    allelic = {allele: product * lane.allelic_share(allele) for allele, product in products.items()}
    drop_ins = _drop_ins(lane, spawning_signal(allelic.values()), frequencies, rng)
    if profile.stutter_parent == "expected":
        moments = _expected_parents(lane, allelic, variances)
        heights = drop_ins | {a: _height(profile.law, *moments[a], noise[a]) for a in sorted(moments)}
    else:
        # A peak is its neighbour's parent and its stutter too. With each position's noise held fixed,
        # the heights settle in a few rounds, since every ratio is far below 1.
        heights = {}
        for _ in range(_ROUNDS):
            seen = {allele: height for allele, height in heights.items() if round(height) >= threshold}
            moments = _observed_parents(lane, allelic, seen, variances)
            heights = {a: _height(profile.law, *moments[a], noise[a]) for a in sorted(moments)}
            heights |= {a: height for a, height in drop_ins.items() if height > heights.get(a, 0)}
    ceiling = math.ceil(profile.saturation or 1e7)
    return {
        allele: float(round(min(height, ceiling)))
        for allele, height in heights.items()
        if height >= _SMALLEST and allele.repeats > 0
    }


def _height(law: PeakLaw, mean: float, spread: float, z: float) -> float:
    if law.power == 0:
        return mean * math.exp(min(spread * z, 20))
    return mean * max(1 + law.power * spread * z, 0) ** (1 / law.power)


def _allele_spread(lane: Lane, height: float, c2: float) -> float:
    variance = lane.replicate.profile.allele_variance
    return math.sqrt(c2 / (variance.low_template / (height + 1) + height) + variance.floor**2)


def _observed_parents(
    lane: Lane, allelic: Mapping[Allele, float], seen: Mapping[Allele, float], variances: Mapping[str, float]
) -> dict[Allele, tuple[float, float]]:
    """Each position's expected height and relative spread."""
    sources, moments = lane.stutter_sources(sorted(seen)), {}
    for position in {*allelic, *sources}:
        own = allelic.get(position, 0.0)
        mean, variance = (
            own + BASELINE,
            (own * _allele_spread(lane, own, variances["allele"])) ** 2 + BASELINE,
        )
        for kind, parent, ratio in sources.get(position, ()):
            stutter = ratio * seen[parent]
            mean += stutter
            variance += variances[f"{kind.variance} stutter"] * stutter + (kind.floor * stutter) ** 2
        moments[position] = mean, math.sqrt(variance) / mean
    return moments


def _expected_parents(
    lane: Lane, allelic: Mapping[Allele, float], variances: Mapping[str, float]
) -> dict[Allele, tuple[float, float]]:
    sources, moments = lane.stutter_sources(sorted(allelic)), {}
    for position in {*allelic, *sources}:
        mean = allelic.get(position, 0.0)
        deviation = mean * _allele_spread(lane, mean, variances["allele"])
        for kind, parent, ratio in sources.get(position, ()):
            stutter = ratio * allelic[parent]
            mean += stutter
            deviation += stutter * _allele_spread(
                lane, allelic[parent], variances[f"{kind.variance} stutter"]
            )
        moments[position] = mean, deviation / mean
    return moments


def _drop_ins(
    lane: Lane, signal: float, frequencies: Mapping[Allele, float], rng: Generator
) -> dict[Allele, float]:
    """Artefacts fall on any base within the population's range, and other drop-ins by frequency."""
    law, typed = lane.replicate.profile.drop_in, lane.typed
    spawned = min(law.spawn * signal, MAX_PEAKS)
    alleles, count = sorted(frequencies), rng.poisson(law.rate + spawned)
    peaks = {}
    for _ in range(count if law.per_locus is None else min(count, law.per_locus)):
        if rng.random() * (law.rate + spawned) < law.rate * law.artefacts + spawned:
            span = alleles[-1].length(typed.repeat_length) - alleles[0].length(typed.repeat_length)
            allele = alleles[0].shifted(0, int(rng.integers(span + 1)), typed.repeat_length)
        else:
            shares = [frequencies[allele] / sum(frequencies.values()) for allele in alleles]
            allele = alleles[rng.choice(len(alleles), p=shares)]
        excess = rng.exponential() if law.tail is None else law.tail * rng.pareto(law.tail)
        peaks[allele] = min(typed.threshold + excess / law.decay, (law.cap or math.inf) * typed.threshold)
    return peaks
