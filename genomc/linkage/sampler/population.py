"""Gibbs draws of allele frequencies and error rates, and the penetrances that follow from them."""

import math

from numpy.random import Generator

from genomc.linkage.sampler.evidence import SIBLING, STRANGER, column
from genomc.linkage.sampler.jit import Floats, draw_beta, inlined, kernel, log_beta
from genomc.linkage.sampler.meioses import penetrance_of
from genomc.linkage.sampler.prior import PRONE_ERROR, PRONE_SHARE, USUAL_ERROR
from genomc.linkage.sampler.state import USUAL, Chain, Target, Work

# Keeps every ratio of penetrances finite when the error rate is 0.
_LEAST_PENETRANCE = 1e-30


@inlined
def _rate(chain: Chain, marker: int, kind: int) -> float:
    own = chain.own_error[marker, kind]
    return chain.usual_error[kind] if own == USUAL else own


@kernel
def mean_error_rate(target: Target, chain: Chain) -> float:
    exposed, errors, calls = target.evidence.exposed, 0.0, 0
    for marker in range(chain.order.size):
        calls += exposed[marker, STRANGER]
        for kind in (STRANGER, SIBLING):
            errors += exposed[marker, kind] * _rate(chain, marker, kind)
    return errors / max(calls, 1)


@inlined
def _chance_from_stranger(target: Target, chain: Chain, marker: int, person: int) -> float:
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


@inlined
def _set_marker_penetrance(target: Target, chain: Chain, marker: int) -> None:
    evidence, rates = target.evidence, (_rate(chain, marker, STRANGER), _rate(chain, marker, SIBLING))
    for person in range(evidence.fallible.size):
        if evidence.typed[marker, person]:
            from_sibling = evidence.from_sibling[marker, person]
            stranger = rates[STRANGER] * evidence.fallible[person]
            sibling = (1 - stranger) * rates[SIBLING] * (from_sibling >= 0)
            floor = stranger * _chance_from_stranger(target, chain, marker, person) + sibling * from_sibling
            floor, right = max(floor, _LEAST_PENETRANCE), 1 - stranger - sibling
            for index in range(evidence.likelihood.shape[2]):
                chain.penetrance[marker, person, index] = (
                    right * evidence.likelihood[marker, person, index] + floor
                )


@kernel
def set_penetrance(target: Target, chain: Chain, first: int, stop: int) -> None:
    for marker in range(first, stop):
        _set_marker_penetrance(target, chain, marker)


@kernel
def population_step(target: Target, chain: Chain, work: Work, first: int, stop: int, rng: Generator) -> None:
    """Draw which calls of some markers were mistyped, and given those, the markers' allele frequencies and
    error rates. The usual rates are drawn only when all markers are."""
    tally = work.mistyped
    for kind in (STRANGER, SIBLING):
        tally[kind, 0] = tally[kind, 1] = 0
    for marker in range(first, stop):
        counts = work.weights[: target.evidence.alleles[marker]]
        wrong = _draw_mistyped(target, chain, marker, counts, rng)
        if target.prior.learn_frequencies:
            total = 0.0
            for allele in range(counts.size):
                counts[allele] = rng.standard_gamma(counts[allele])
                total += counts[allele]
            for allele in range(counts.size):
                chain.frequency[marker, allele] = counts[allele] / total
        for kind in range(2 * target.prior.learn_error_rate):
            right = target.evidence.exposed[marker, kind] - wrong[kind] - wrong[2] * (kind == SIBLING)
            chain.own_error[marker, kind] = _draw_own_rate(wrong[kind], right, chain.usual_error[kind], rng)
            if chain.own_error[marker, kind] == USUAL:
                tally[kind, 0] += wrong[kind]
                tally[kind, 1] += right
    for kind in range(2 * (target.prior.learn_error_rate and stop - first == chain.order.size)):
        a, b = USUAL_ERROR[kind]
        chain.usual_error[kind] = draw_beta(a + tally[kind, 0], b + tally[kind, 1], rng)
    set_penetrance(target, chain, first, stop)


@kernel
def _draw_mistyped(
    target: Target, chain: Chain, marker: int, counts: Floats, rng: Generator
) -> tuple[int, int, int]:
    """How many calls are a stranger's, how many a sibling's, and how many of the first could have been the
    second. `counts` gets the Dirichlet's parameters, in which a stranger's alleles count as founders' do."""
    evidence, alleles = target.evidence, chain.allele[marker]
    rates = _rate(chain, marker, STRANGER), _rate(chain, marker, SIBLING)
    strangers, siblings, both = 0, 0, 0
    for allele in range(counts.size):
        counts[allele] = evidence.concentration[marker, allele]
    for person in range(evidence.fallible.size):
        a, b = int(alleles[2 * person]), int(alleles[2 * person + 1])
        if target.families.parent[2 * person] < 0:
            counts[a] += 1
            counts[b] += 1
        if not (evidence.typed[marker, person] and evidence.fallible[person]):
            continue
        u = rng.random() * penetrance_of(target, chain, marker, person, a, b)
        if u < rates[STRANGER] + rates[SIBLING]:
            chance = _chance_from_stranger(target, chain, marker, person)
            u -= rates[STRANGER] * chance
            if u < 0:
                strangers, both = strangers + 1, both + (evidence.from_sibling[marker, person] >= 0)
                _count_record(target, chain, marker, person, rng.random() * chance, counts)
            else:
                siblings += u < (1 - rates[STRANGER]) * rates[SIBLING] * evidence.from_sibling[marker, person]
    return strangers, siblings, both


@kernel
def _draw_own_rate(wrong: int, right: int, usual: float, rng: Generator) -> float:
    """Whether a marker is prone to a kind of error, with its rate integrated out, and then that rate."""
    a, b = PRONE_ERROR
    log_odds = math.log(PRONE_SHARE / (1 - PRONE_SHARE)) + log_beta(a + wrong, b + right) - log_beta(a, b)
    log_odds -= wrong * math.log(max(usual, 1e-300)) + right * math.log1p(-usual)
    return draw_beta(a + wrong, b + right, rng) if rng.random() * (1 + math.exp(-log_odds)) < 1 else USUAL


@kernel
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
