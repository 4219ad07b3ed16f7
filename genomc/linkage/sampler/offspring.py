"""The M-sampler for people without children, who are independent given their parents' alleles.

They are most of a mapping population, so they go through the chromosome side by side, one to a vector lane.
People with children can join them, with their alleles held wherever a record depends on those. A state is
twice the indicator from the sire plus that from the dam.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.linkage.sampler.evidence import column
from genomc.linkage.sampler.families import has_children
from genomc.linkage.sampler.jit import Bits, Floats, Ints, get_bit, inlined, kernel, lowest_bit, set_bit
from genomc.linkage.sampler.meioses import check_frozen
from genomc.linkage.sampler.state import Chain, Target, Work

Batch = NDArray[np.uint32]
_PERSON, _SIRE, _DAM = range(3)
# Rows of `work.rows`.
_DRAWN, _OWN = range(2)


@kernel
def offspring_step(
    target: Target, chain: Chain, work: Work, batch: Batch, low: int, high: int, rng: Generator
) -> None:
    """`batch` is up to `LANES` rows of `Families.heirs`. The ranks `low` and `high` bound what is drawn,
    and are held unless they end the map."""
    families, lanes, markers, last_sex = target.families, work.lanes, chain.order.size, work.odds.shape[1] - 1
    pinned = False
    for word in range(chain.bits.shape[1]):
        work.rows[_DRAWN, word] = work.rows[_OWN, word] = 0
    for lane in range(len(batch)):
        pinned |= has_children(families, int(batch[lane, _PERSON]))
        for side in range(2):
            meiosis = families.meiosis[2 * np.int64(batch[lane, _PERSON]) + side]
            pinned |= meiosis < 0
            if meiosis >= 0:
                set_bit(work.rows, _OWN, meiosis, 1)
    for rank in range(low, high + 1):
        emit(target, chain, chain.order[rank], batch, lanes[rank])
        if pinned or target.evidence.x_linked[chain.order[rank]]:
            pin(target, chain, chain.order[rank], batch, lanes[rank])
        if rank in (low, high) and 0 < rank < markers - 1:
            _hold(families.meiosis, chain.bits, chain.order[rank], batch, lanes[rank])
        if rank > low:
            odds = work.odds[rank - 1]
            _filter(lanes[rank - 1], lanes[rank], odds[0], odds[last_sex], len(batch))

    states, chances = work.stack[: len(batch)], work.weights[: len(batch)]
    for lane in range(len(batch)):
        states[lane], chances[lane] = 0, rng.random()
    for rank in range(high, low - 1, -1):
        sire, dam = (work.odds[rank, 0], work.odds[rank, last_sex]) if rank < high else (1.0, 1.0)
        if not _all_stay(lanes[rank], sire, dam, states, chances):
            for lane in range(len(batch)):
                if chances[lane] >= 1:
                    states[lane] ^= _draw_crossover(lanes[rank], lane, states[lane], sire, dam, rng)
                    chances[lane] = rng.random()
                    for side in range(2):
                        meiosis = families.meiosis[2 * np.int64(batch[lane, _PERSON]) + side]
                        if meiosis >= 0:
                            set_bit(work.rows, _DRAWN, meiosis, states[lane] >> (1 - side) & 1)
        marker = chain.order[rank]
        for word in range(chain.bits.shape[1]):
            changed = (chain.bits[marker, word] ^ work.rows[_DRAWN, word]) & work.rows[_OWN, word]
            chain.bits[marker, word] ^= changed
            pass_on(target, chain, marker, word, changed)


@inlined
def pass_on(target: Target, chain: Chain, marker: int, word: int, changed: int) -> None:
    """Give people, but not their descendants, the alleles that the changed indicators of a word choose."""
    families = target.families
    while changed:
        meiosis = 64 * word + lowest_bit(changed)
        changed &= changed - 1
        gene = families.gene[meiosis]
        allele = chain.allele[marker, 2 * families.parent[gene] + get_bit(chain.bits, marker, meiosis)]
        if allele != chain.allele[marker, gene]:
            chain.allele[marker, gene] = allele
            check_frozen(target, chain, marker, families.family[gene >> 1])


@kernel
def emit(target: Target, chain: Chain, marker: int, batch: Batch, table: Floats) -> None:
    """Fill (state, lane) with the penetrance of the genotype that each state gives."""
    families, evidence = target.families, target.evidence
    alleles, penetrance, calls = chain.allele[marker], chain.penetrance[marker], evidence.calls[marker]
    dense, x_linked = evidence.dense[marker], evidence.x_linked[marker]
    couple, columns = (np.int64(-1), np.int64(-1)), (0, 0, 0, 0)
    for lane in range(len(batch)):
        person = batch[lane, _PERSON]
        sire, dam = np.int64(batch[lane, _SIRE]), np.int64(batch[lane, _DAM])
        if (sire, dam) != couple or x_linked or not dense:
            first, second, couple = int(calls[person, 0]), int(calls[person, 1]), (sire, dam)
            a, b, c, d = int(alleles[sire]), int(alleles[sire + 1]), int(alleles[dam]), int(alleles[dam + 1])
            haploid = x_linked and families.male[person]
            columns = (
                column(dense, first, second, c if haploid else a, c),
                column(dense, first, second, d if haploid else a, d),
                column(dense, first, second, c if haploid else b, c),
                column(dense, first, second, d if haploid else b, d),
            )
        for state in range(4):
            table[state, lane] = penetrance[person, np.uint64(columns[state])]


@kernel
def pin(target: Target, chain: Chain, marker: int, batch: Batch, table: Floats) -> None:
    """Rule out the states that change an indicator which is not sampled, or an allele that is held."""
    families, x_linked, alleles = target.families, target.evidence.x_linked[marker], chain.allele[marker]
    for lane in range(len(batch)):
        person, sire, dam = int(batch[lane, _PERSON]), int(batch[lane, _SIRE]), int(batch[lane, _DAM])
        gene = 2 * person
        pinned = 2 * (x_linked or families.meiosis[gene] < 0) + (families.meiosis[gene + 1] < 0)
        for state in range(4 * (pinned > 0)):
            table[state, lane] *= (state ^ 2 * families.source[gene]) & pinned == 0
        for state in range(4 * (has_children(families, person) and target.evidence.traced[marker, person])):
            a, b = alleles[sire + (state >> 1)], alleles[dam + (state & 1)]
            table[state, lane] *= a == alleles[gene] and b == alleles[gene + 1]


@kernel
def _hold(meiosis: Ints, bits: Bits, marker: int, batch: Batch, table: Floats) -> None:
    for lane in range(len(batch)):
        for side in range(2):
            own = meiosis[2 * np.int64(batch[lane, _PERSON]) + side]
            for state in range(4 * (own >= 0)):
                table[state, lane] *= state >> (1 - side) & 1 == get_bit(bits, marker, own)


@kernel
def _all_stay(table: Floats, sire: float, dam: float, states: Ints, chances: Floats) -> bool:
    """One step of backward sampling. A uniform number lasts until a crossover: given none, it is uniform
    again once rescaled. Otherwise it is left at 1 or more."""
    leaving = 0
    for lane in range(states.size):
        a, b, c, d = table[0, lane], table[1, lane], table[2, lane], table[3, lane]
        paternal, maternal = states[lane] & 2 != 0, states[lane] & 1 != 0
        a, b, c, d = c if paternal else a, d if paternal else b, a if paternal else c, b if paternal else d
        a, b, c, d = b if maternal else a, a if maternal else b, d if maternal else c, c if maternal else d
        chance = chances[lane] * ((a + dam * b + sire * (c + dam * d)) / a)
        chances[lane] = chance
        leaving += chance >= 1
    return leaving == 0


@kernel
def _draw_crossover(table: Floats, lane: int, state: int, sire: float, dam: float, rng: Generator) -> int:
    """Which of a person's indicators change, given that one does."""
    by_dam, by_sire = dam * table[state ^ 1, lane], sire * table[state ^ 2, lane]
    u = rng.random() * (by_dam + by_sire + sire * dam * table[state ^ 3, lane])
    return 1 if u < by_dam else 2 if u < by_dam + by_sire else 3


@kernel
def _filter(before: Floats, table: Floats, sire: float, dam: float, people: int) -> None:
    """Multiply in what reaches each state from the marker before, given each parent's odds of a crossover."""
    for lane in range(people):
        a, b, c, d = before[0, lane], before[1, lane], before[2, lane], before[3, lane]
        scale = 1 / (a + b + c + d)
        a, b, c, d = a + dam * b, b + dam * a, c + dam * d, d + dam * c
        table[0, lane] *= scale * (a + sire * c)
        table[1, lane] *= scale * (b + sire * d)
        table[2, lane] *= scale * (c + sire * a)
        table[3, lane] *= scale * (d + sire * b)
