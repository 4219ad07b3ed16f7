"""Gibbs draws of the recombination fractions, their typical size, allele frequencies and the error rate."""

import math

from numpy.random import Generator

from genomc.linkage.sampler.evidence import column
from genomc.linkage.sampler.jit import Floats, inlined, kernel, recombinants
from genomc.linkage.sampler.meioses import penetrance_of
from genomc.linkage.sampler.prior import ERROR_PRIOR, draw_theta
from genomc.linkage.sampler.state import Chain, Target, Work

# Keeps every ratio of penetrances finite when the error rate is 0.
_LEAST_PENETRANCE = 1e-30
_SPACINGS_WEIGHED = 16


@kernel
def pick(weights: Floats, rng: Generator) -> int:
    total = 0.0
    for weight in weights:
        total += weight
    u, choice = rng.random() * total, 0
    for index in range(weights.size):
        if weights[index] > 0 and u >= 0:
            choice, u = index, u - weights[index]
    return choice


@kernel
def theta_step(target: Target, chain: Chain, work: Work, rng: Generator) -> None:
    """The typical spacing with θ integrated out, from a random window around it, and then every θ."""
    families, prior, order = target.families, target.prior, chain.order
    for sex in range(chain.spacing.size):
        low = chain.spacing[sex] - int(rng.random() * _SPACINGS_WEIGHED)
        low, high = max(low, 0), min(low + _SPACINGS_WEIGHED, len(prior.shape))
        weights, best = work.weights[: high - low], -math.inf
        for index in range(weights.size):
            weights[index] = 0
        for rank in range(order.size - 1):
            count = recombinants(chain.bits, order[rank], order[rank + 1], families.sex_mask, sex)
            for index in range(weights.size):
                weights[index] += prior.log_link[low + index, sex, count]
        for weight in weights:
            best = max(best, weight)
        for index in range(weights.size):
            weights[index] = math.exp(weights[index] - best)
        spacing = chain.spacing[sex] = low + pick(weights, rng)
        for rank in range(order.size - 1):
            count = recombinants(chain.bits, order[rank], order[rank + 1], families.sex_mask, sex)
            chain.theta[rank, sex] = draw_theta(prior, spacing, sex, count, families.sex_total[sex], rng)


@inlined
def _chance_of_record(target: Target, chain: Chain, marker: int, person: int) -> float:
    """The probability of what was recorded, for a random genotype from the population."""
    evidence, p = target.evidence, chain.frequency[marker]
    haploid = evidence.x_linked[marker] and target.families.male[person]
    if evidence.dense[marker]:
        total, index = 0.0, 0
        for high in range(evidence.alleles[marker]):
            for low in range(high + 1):
                chance = p[low] * (low == high) if haploid else p[low] * p[high] * (1 + (low != high))
                total += chance * evidence.likelihood[marker, person, index]
                index += 1
        return total
    first, second = evidence.calls[marker, person, 0], evidence.calls[marker, person, 1]
    if haploid:
        return p[first]
    return p[first] * (2 - p[first]) if second < 0 else p[first] * p[second] * (1 + (first != second))


@kernel
def set_penetrance(target: Target, chain: Chain) -> None:
    evidence = target.evidence
    for marker in range(chain.order.size):
        for person in range(evidence.fallible.size):
            if evidence.typed[marker, person]:
                rate = chain.error_rate[0] * evidence.fallible[person]
                floor = max(rate * _chance_of_record(target, chain, marker, person), _LEAST_PENETRANCE)
                for index in range(evidence.likelihood.shape[2]):
                    chain.penetrance[marker, person, index] = (1 - rate) * evidence.likelihood[
                        marker, person, index
                    ] + floor


@kernel
def population_step(target: Target, chain: Chain, work: Work, rng: Generator) -> None:
    """Draw which genotypes were mistyped, and given those, the allele frequencies and the error rate.

    A mistyped record is a draw from the population, so its alleles count with the founders'.
    """
    families, evidence, prior = target.families, target.evidence, target.prior
    typed, mistyped = 0, 0
    for marker in range(chain.order.size):
        alleles = chain.allele[marker]
        counts = work.weights[: evidence.alleles[marker]]
        for allele in range(counts.size):
            counts[allele] = evidence.concentration[marker, allele]
        for person in range(evidence.fallible.size):
            a, b = int(alleles[2 * person]), int(alleles[2 * person + 1])
            if families.parent[2 * person] < 0:
                counts[a] += 1
                counts[b] += 1
            if evidence.typed[marker, person] and evidence.fallible[person]:
                typed += 1
                chance = _chance_of_record(target, chain, marker, person)
                if (
                    rng.random() * penetrance_of(target, chain, marker, person, a, b)
                    < chain.error_rate[0] * chance
                ):
                    mistyped += 1
                    _count_record(target, chain, marker, person, rng.random() * chance, counts)
        if prior.learn_frequencies:
            total = 0.0
            for allele in range(counts.size):
                counts[allele] = rng.standard_gamma(counts[allele])
                total += counts[allele]
            for allele in range(counts.size):
                chain.frequency[marker, allele] = counts[allele] / total
    if prior.learn_error_rate:
        wrong = rng.standard_gamma(1.0 + mistyped)
        chain.error_rate[0] = wrong / (wrong + rng.standard_gamma(ERROR_PRIOR + typed - mistyped))
    set_penetrance(target, chain)


@inlined
def _count_record(target: Target, chain: Chain, marker: int, person: int, u: float, counts: Floats) -> None:
    """Add the alleles of the random genotype behind a record; `u` is uniform below the record's chance."""
    evidence, p = target.evidence, chain.frequency[marker]
    haploid = evidence.x_linked[marker] and target.families.male[person]
    first, second = int(evidence.calls[marker, person, 0]), int(evidence.calls[marker, person, 1])
    for a in range(counts.size):
        for b in range(counts.size):
            fit = evidence.likelihood[marker, person, column(evidence.dense[marker], first, second, a, b)]
            u -= fit * p[a] * ((a == b) if haploid else p[b])
            if u < 0:
                counts[a] += 1
                counts[b] += not haploid
                return
