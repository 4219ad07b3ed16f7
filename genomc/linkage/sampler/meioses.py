"""Kernels that hold the founders' alleles, or all but one, and so can weigh every call with its penetrance.

They need no circuit, which makes them the way into and out of typing errors that nobody has doubted.
"""

import numpy as np
from numpy.random import Generator

from genomc.linkage.sampler.descent import draw_allele
from genomc.linkage.sampler.evidence import column
from genomc.linkage.sampler.jit import Floats, below, get_bit, inlined, kernel, set_bit
from genomc.linkage.sampler.state import Chain, Target, Work

# Ratios are kept within these bounds so that no product of them is 0 × ∞.
_TINY, _HUGE = 1e-100, 1e100
_HASTE = 200.0


@inlined
def penetrance_of(target: Target, chain: Chain, marker: int, person: int, a: int, b: int) -> float:
    evidence = target.evidence
    shown = b if evidence.x_linked[marker] and target.families.male[person] else a
    first, second = int(evidence.calls[marker, person, 0]), int(evidence.calls[marker, person, 1])
    return np.float64(
        chain.penetrance[marker, person, column(evidence.dense[marker], first, second, shown, b)]
    )


@inlined
def is_misfit(target: Target, chain: Chain, marker: int, person: int) -> bool:
    """Whether the true genotype differs from the call."""
    evidence = target.evidence
    a, b = int(chain.allele[marker, 2 * person]), int(chain.allele[marker, 2 * person + 1])
    shown = b if evidence.x_linked[marker] and target.families.male[person] else a
    return (
        column(
            False, int(evidence.calls[marker, person, 0]), int(evidence.calls[marker, person, 1]), shown, b
        )
        == 0
    )


@kernel
def check_frozen(target: Target, chain: Chain, marker: int, family: int) -> None:
    frozen = False
    if not target.evidence.dense[marker]:
        for person in range(target.families.first_person[family], target.families.first_person[family + 1]):
            frozen |= is_misfit(target, chain, marker, person) and not chain.doubted[marker, person]
    chain.frozen[marker, family] = frozen


@kernel
def set_alleles(target: Target, chain: Chain, work: Work, marker: int, person: int, a: int, b: int) -> float:
    """Give a person these alleles and pass them down. Returns the ratio of new to old penetrances."""
    families, alleles, stack = target.families, chain.allele[marker], work.stack
    stack[0], stack[1], stack[2], stack[3], height, ratio = 2 * person, a, 2 * person + 1, b, 4, 1.0
    while height:
        height -= 2
        gene, allele = stack[height], stack[height + 1]
        if alleles[gene] == allele:
            continue
        carrier, old = gene >> 1, 1.0
        for after in range(2):
            if after:
                alleles[gene] = allele
            new = penetrance_of(
                target, chain, marker, carrier, int(alleles[gene & ~1]), int(alleles[gene | 1])
            )
            old = old if after else new
        ratio = min(max(ratio * new / old, _TINY), _HUGE)
        for child in range(families.first_child[carrier], families.first_child[carrier + 1]):
            copy = families.child_gene[child]
            meiosis = families.meiosis[copy]
            if (families.source[copy] if meiosis < 0 else get_bit(chain.bits, marker, meiosis)) == gene & 1:
                stack[height], stack[height + 1] = copy, allele
                height += 2
    return ratio


@kernel
def _spread(forward: Floats, rank: int, state: int, sire: float, dam: float) -> float:
    """The filtered weight that reaches `state` from `rank`, given each parent's odds of a crossover."""
    same = forward[rank, state] + dam * forward[rank, state ^ 1]
    return same + sire * (forward[rank, state ^ 2] + dam * forward[rank, state ^ 3])


@kernel
def meiosis_step(target: Target, chain: Chain, work: Work, family: int, person: int, rng: Generator) -> None:
    """The M-sampler, for both meioses of a person at once: forward filtering and backward sampling.

    A state is twice the indicator from the sire plus that from the dam.
    """
    families, forward, markers = target.families, work.forward, chain.order.size
    paternal, maternal = families.meiosis[2 * person], families.meiosis[2 * person + 1]
    sire, dam = 2 * families.parent[2 * person], 2 * families.parent[2 * person + 1]
    fixed = 2 * families.source[2 * person] + families.source[2 * person + 1]
    last_sex = work.odds.shape[1] - 1
    for rank in range(markers):
        marker = chain.order[rank]
        alleles = chain.allele[marker]
        pinned = 2 * (paternal < 0 or target.evidence.x_linked[marker]) + (maternal < 0)
        own_a, own_b, total = int(alleles[2 * person]), int(alleles[2 * person + 1]), 0.0
        for state in range(4):
            weight = 0.0
            if (state ^ fixed) & pinned == 0:
                a, b = int(alleles[sire + (state >> 1)]), int(alleles[dam + (state & 1)])
                if a == own_a and b == own_b:
                    weight = 1.0
                else:
                    for undo in range(2):
                        ratio = set_alleles(target, chain, work, marker, person, a, b)
                        a, b, weight = own_a, own_b, weight if undo else ratio
                if rank:
                    weight *= _spread(
                        forward, rank - 1, state, work.odds[rank - 1, 0], work.odds[rank - 1, last_sex]
                    )
            forward[rank, state] = weight
            total += weight
        scale = 1 / total
        for state in range(4):
            forward[rank, state] *= scale

    state = 0
    for rank in range(markers - 1, -1, -1):
        odds = (work.odds[rank, 0], work.odds[rank, last_sex]) if rank < markers - 1 else (1.0, 1.0)
        u = rng.random() * _spread(forward, rank, state, odds[0], odds[1]) - forward[rank, state]
        change = 0
        for option in range(1, 4):
            weight = (
                forward[rank, state ^ option]
                * (odds[0] if option & 2 else 1)
                * (odds[1] if option & 1 else 1)
            )
            if u < 0:
                break
            if weight > 0:
                change, u = option, u - weight
        state ^= change
        marker = chain.order[rank]
        if paternal >= 0:
            set_bit(chain.bits, marker, paternal, state >> 1)
        if maternal >= 0:
            set_bit(chain.bits, marker, maternal, state & 1)
        alleles = chain.allele[marker]
        a, b = int(alleles[sire + (state >> 1)]), int(alleles[dam + (state & 1)])
        if a != alleles[2 * person] or b != alleles[2 * person + 1]:
            set_alleles(target, chain, work, marker, person, a, b)
            check_frozen(target, chain, marker, family)


@kernel
def founder_step(
    target: Target, chain: Chain, work: Work, marker: int, family: int, rate: float, rng: Generator
) -> None:
    """Propose founders' alleles afresh from the population, `rate` times for each person on average.

    An error that nobody has doubted freezes its family, so it must not last. Proposals come as a Poisson
    process that runs faster while the family is frozen, and the ratio of its rates enters the acceptance.
    """
    families, alleles = target.families, chain.allele[marker]
    first, people = (
        families.first_person[family],
        families.first_person[family + 1] - families.first_person[family],
    )
    time_left = rate * people
    while True:
        haste = _HASTE if chain.frozen[marker, family] else 1.0
        time_left -= rng.standard_exponential() / haste
        if time_left <= 0:
            return
        person = first + below(people, rng)
        if families.parent[2 * person] >= 0:
            continue
        old_a, old_b = int(alleles[2 * person]), int(alleles[2 * person + 1])
        allele = draw_allele(chain.frequency[marker], rng)
        a, b = (allele, old_b) if rng.random() < 0.5 else (old_a, allele)
        ratio, threshold = set_alleles(target, chain, work, marker, person, a, b) / haste, rng.random()
        if threshold < ratio * _HASTE:
            check_frozen(target, chain, marker, family)
            if threshold < ratio * (_HASTE if chain.frozen[marker, family] else 1.0):
                continue
        set_alleles(target, chain, work, marker, person, old_a, old_b)
        chain.frozen[marker, family] = haste > 1
