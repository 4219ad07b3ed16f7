"""The mixture model written slowly and plainly, one genotype set and one peak at a time, and cases for it."""

import itertools
import math
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy import special

from genomc.mixture.alleles import Allele
from genomc.mixture.case import Case, Population, Reference, Replicate, TypedLocus
from genomc.mixture.profile import (
    AlleleVariance,
    DropIn,
    Gamma,
    LocusEfficiency,
    PeakLaw,
    Profile,
    Stutter,
    StutterRatio,
)

LOCI = ("vWA", "D12S391", *(f"L{i}" for i in range(10)))


def _stutter(name, repeats, ratio, most, **options):
    return Stutter(
        name, repeats, 0, dict.fromkeys(LOCI, StutterRatio(ratio)), "all", max_ratio=most, **options
    )


PAPER = Profile(
    name="paper",
    kit="Test",
    thresholds={"B": 50},
    stutter_parent="expected",
    law=PeakLaw(),
    allele_variance=AlleleVariance(Gamma(5.653, 15.7)),
    stutters=(
        _stutter("back", -1, 0.08, 0.3),
        _stutter("forward", 1, 0.01, 0.15),
        _stutter("two", -2, 0.005, 0.05),
    ),
    stutter_variances={"all": Gamma(1.501, 148.462)},
    drop_in=DropIn(0.0015, 0.032, per_locus=1, cap=3),
    efficiency=LocusEfficiency(Gamma(1, 1 / 32.258)),
)
OBSERVED = replace(
    PAPER,
    name="observed",
    stutter_parent="observed",
    law=PeakLaw(0.5, 8),
    allele_variance=AlleleVariance(Gamma(6, 7), floor=0.05),
    stutters=(
        _stutter("back", -1, 0.08, 1, floor=0.1),
        replace(_stutter("forward", 1, 0.01, 1), variance="forward"),
        replace(_stutter("two bases", 0, 0.02, 1), bases=-2),
    ),
    stutter_variances={"all": Gamma(4, 2), "forward": Gamma(4, 1)},
    drop_in=DropIn(0.02, 0.04, tail=3, artefacts=0.3, spawn=0.01),
    efficiency=LocusEfficiency(Gamma(4, 0.01), {"vWA": 0.1}),
    concentration=2.0,
    saturation=3000,
)
FREQUENCIES = {
    Allele(a): p for a, p in {12: 0.05, 13: 0.08, 14: 0.11, 15: 0.27, 16: 0.24, 17: 0.1, 18: 0.15}.items()
}


def make_case(profile, *replicates, people=None, frequencies=FREQUENCIES):
    """Each replicate is a list, by locus, of {repeats: height}; each person a list of pairs of repeats."""

    def typed(index, peaks):
        heights = {Allele(repeats): float(height) for repeats, height in peaks.items()}
        return TypedLocus(LOCI[index], "B", 4, 61 + 25 * index, 125 + 25 * index, 50, heights)

    return Case(
        tuple(
            Replicate(f"run {r}", "Test", profile, {LOCI[i]: typed(i, peaks) for i, peaks in enumerate(loci)})
            for r, loci in enumerate(replicates)
        ),
        {name: person(name, pairs) for name, pairs in (people or {}).items()},
        (
            Population(
                "test", dict.fromkeys(LOCI, frequencies), dict.fromkeys(LOCI, 0.007), dict.fromkeys(LOCI, 700)
            ),
        ),
    )


def person(name, pairs):
    return Reference(name, {LOCI[i]: tuple(map(Allele, pair)) for i, pair in enumerate(pairs) if pair})


def _law(profile, mean, sd, height):
    """The chance of a lower peak, the density at this height, and the residual."""
    power, sigma = profile.law.power, sd / mean
    z = math.log(height / mean) / sigma if power == 0 else ((height / mean) ** power - 1) / (power * sigma)
    slope, nu = (height / mean) ** power / (sigma * height), profile.law.degrees
    if nu is None:
        return special.ndtr(z), math.exp(-z * z / 2) / math.sqrt(2 * math.pi) * slope, z
    pdf = (1 + z * z / nu) ** (-(nu + 1) / 2) / (math.sqrt(nu) * special.beta(0.5, nu / 2))
    return special.stdtr(nu, z), pdf * slope, z


def lane_likelihood(scene, locus, lane, values, genotypes):
    """P(this lane's peaks | parameters, genotypes). Unseen alleles are "Q" and "Q'"."""
    profile, typed, parameters = lane.replicate.profile, lane.typed, scene.parameters
    variances = dict(zip([name for _, name in parameters.variances], values["variance"], strict=True))
    efficiency = values["efficiency"][parameters.efficiencies.index(("Test", typed.name))]
    observed, own = profile.stutter_parent == "observed", profile.allele_variance

    def dose(n, size):
        fading = math.exp(
            -0.001 * values["degradation"][lane.index][n] * (size - parameters.mid_sizes[lane.index])
        )
        return values["template"][lane.index] * values["proportion"][n] * efficiency * fading

    def relative_variance(height, constant, floor):
        return constant / (own.low_template / (height + 1) + height) + floor**2

    def moments(allelic, stutters):
        spread = allelic * math.sqrt(relative_variance(allelic, variances["allele"], own.floor))
        mean, variance = allelic, spread**2
        for kind, ratio, parent in stutters:
            constant, height = variances[f"{kind.variance} stutter"], ratio * parent
            mean += height
            spread += height * math.sqrt(relative_variance(parent, constant, kind.floor))
            unsure = 0.25 if parent >= (profile.saturation or math.inf) else 0
            variance += constant * height + (kind.floor**2 + unsure) * height**2
        return (mean + 1, math.sqrt(variance + 1)) if observed else (mean, spread)

    def dropout(mean, sd):
        return _law(profile, mean, sd, typed.threshold)[0]

    likelihood, allelic = 1.0, Counter()
    for n, genotype in enumerate(genotypes):
        for allele, copies in Counter(genotype).items():
            if isinstance(allele, str):
                likelihood *= dropout(*moments(copies * dose(n, locus.q_size(lane)), []))
            else:
                total = 1 + sum(kind.ratios[typed.name].at(allele) for kind in profile.stutters)
                allelic[allele] += copies * dose(n, typed.size(allele)) / total
    stutters = {}
    for parent, height in (typed.peaks if observed else allelic).items():
        for kind in profile.stutters:
            position = parent.shifted(kind.repeats, kind.bases, 4)
            stutters.setdefault(position, []).append(
                (kind, kind.ratios[typed.name].at(parent), height, parent)
            )
    drop_ins = 0
    for allele in {*typed.peaks, *allelic, *stutters, *(locus.alleles if observed else ())}:
        sources, height = stutters.get(allele, []), typed.peaks.get(allele)
        mean, sd = moments(allelic[allele], [source[:3] for source in sources])
        if height is None:
            likelihood *= dropout(mean, sd)
            continue
        rule, frequency = profile.drop_in, locus.frequencies[locus.alleles.index(allele)]
        excess = rule.decay * (height - 50)
        fall = math.exp(-excess) if rule.tail is None else (1 + excess / rule.tail) ** -(rule.tail + 1)
        spawned = sum(rule.spawn * (peak / 1000) ** 1.5 for peak in typed.peaks.values())
        here = rule.rate * ((1 - rule.artefacts) * frequency + rule.artefacts / 30) + spawned / 30
        drop_in = here * rule.decay * fall
        drop_in *= height <= 50 * (rule.cap or math.inf)
        plausible = any(
            height <= kind.max_ratio * typed.peaks.get(parent, 0) for kind, _, _, parent in sources
        )
        if not (observed or allelic[allele] or plausible):
            likelihood, drop_ins = likelihood * drop_in, drop_ins + 1
        elif height >= (profile.saturation or math.inf):
            likelihood *= special.stdtr(profile.law.degrees, -_law(profile, mean, sd, profile.saturation)[2])
        else:
            _, expected, z = _law(profile, mean, sd, height)
            likelihood *= (
                expected + drop_in * special.expit(1.7 * z) if observed else expected * (1 - rule.rate)
            )
    return likelihood * (drop_ins <= (profile.drop_in.per_locus or math.inf))


def locus_likelihood(scene, index, values, fixed, typed, memo=None):
    """Sum over every ordered draw of the alleles that `fixed`, a tuple for each unknown, leaves open."""
    locus, fst = scene.loci[index], scene.fst
    names = [*locus.alleles, "Q"]
    frequency = dict(zip(names, locus.frequencies, strict=True))
    known = [tuple(reference.genotypes[locus.name]) for reference in scene.known]
    memo = {} if memo is None else memo

    def lumped(allele):
        return allele if allele in locus.alleles else "Q"

    def readings(given, drawn):
        genotype = tuple(sorted(map(lumped, (*given, *drawn)), key=str))
        if genotype != ("Q", "Q"):
            return [(genotype, 1)]
        same = locus.same_q(fst) if drawn else float(given[0] == given[1])
        return [(("Q", "Q"), same), (("Q", "Q'"), 1 - same)]

    total = 0.0
    for drawn in itertools.product(*(itertools.product(names, repeat=2 - len(given)) for given in fixed)):
        seen, prior = [lumped(allele) for allele in typed], 1.0
        for allele in itertools.chain(*drawn):
            prior *= ((1 - fst) * frequency[allele] + fst * seen.count(allele)) / (1 - fst + fst * len(seen))
            seen.append(allele)
        for reading in itertools.product(*map(readings, fixed, drawn)):
            genotypes = (*known, *(genotype for genotype, _ in reading))
            if (index, genotypes) not in memo:
                lanes = [lane_likelihood(scene, locus, lane, values, genotypes) for lane in locus.lanes]
                memo[index, genotypes] = np.prod(lanes)
            total += prior * math.prod(weight for _, weight in reading) * memo[index, genotypes]
    return total
