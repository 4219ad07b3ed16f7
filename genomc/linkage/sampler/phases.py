"""Change a parent's phase: invert all the meioses that the parent makes, on one side of an interval.

A wrong phase costs a crossover in most children. Where some markers cannot see those meioses, the crossovers
lie scattered among them, and no flip at one interval removes them all. So phase changes between the markers
that seem able to see, with the indicators of the others summed out. The likelihoods then have the last word.
"""

import math

from numpy.random import Generator

from genomc.linkage.sampler.descent import is_blocked, log_fit
from genomc.linkage.sampler.jit import accepts, below, get_bit, inlined, kernel, popcount, set_bit
from genomc.linkage.sampler.peeling import set_bridge
from genomc.linkage.sampler.state import Chain, Target, Work

# Rows of `work.rows`.
_TRIAL, _MADE = 1, 2
# What becomes of the meioses at each rank.
_KEPT, _INVERTED, _REDRAWN = range(3)


@kernel
def phase_step(target: Target, chain: Chain, work: Work, family: int, parent: int, rng: Generator) -> None:
    families, bits, order, made = target.families, chain.bits, chain.order, work.rows[_MADE]
    for word in range(made.size):
        made[word] = 0
    for child in range(families.first_child[parent], families.first_child[parent + 1]):
        meiosis = families.meiosis[families.child_gene[child]]
        if meiosis >= 0:
            set_bit(work.rows, _MADE, meiosis, 1)
    if not _propose_phases(target, chain, work, parent, rng):
        return
    _fill_trial(target, chain, work, rng)
    for sex in range(work.odds.shape[1]):
        set_bridge(work.bridge, sex, 0.0, 0.5)
    log_ratio, fate = 0.0, work.trial_order
    for adopt in (False, True):
        for rank in range(order.size):
            marker = order[rank]
            if fate[rank] == _INVERTED and families.parent[2 * parent] < 0:
                # The data cannot tell a founder's haplotypes apart.
                if adopt:
                    alleles = chain.allele[marker, 2 * parent :]
                    alleles[0], alleles[1] = alleles[1], alleles[0]
                    for word in range(made.size):
                        bits[marker, word] ^= made[word]
            elif fate[rank] != _KEPT:
                if is_blocked(target, chain, work, marker, family):
                    return
                for new in range(int(adopt), 2):
                    for word in range(made.size):
                        work.rows[_TRIAL, word] = work.trial_bits[rank, word] if new else bits[marker, word]
                    log_ratio += (2 * new - 1) * log_fit(target, chain, work, marker, family, adopt, rng)
                if not adopt and not log_ratio > -math.inf:
                    return
        if not (adopt or accepts(log_ratio, rng.standard_exponential())):
            return


@inlined
def _can_see(target: Target, marker: int, parent: int) -> bool:
    families, evidence = target.families, target.evidence
    if evidence.calls[marker, parent, 0] == evidence.calls[marker, parent, 1] >= 0:
        return False
    for gene in families.child_gene[families.first_child[parent] : families.first_child[parent + 1]]:
        if evidence.traced[marker, gene >> 1]:
            return True
    return False


@inlined
def _theta_across(chain: Chain, sex: int, low: int, high: int) -> float:
    theta = 0.0
    for rank in range(low, high):
        theta += chain.theta[rank, sex] * (1 - 2 * theta)
    return theta


@kernel
def _propose_phases(target: Target, chain: Chain, work: Work, parent: int, rng: Generator) -> bool:
    """Leave each rank's fate in `work.trial_order`, and return whether any crossover would change."""
    bits, order, fate = chain.bits, chain.order, work.trial_order
    phase, last, changed = below(2, rng), -1, False
    for rank in range(order.size):
        fate[rank] = phase
        if not _can_see(target, order[rank], parent):
            continue
        log_odds = 0.0
        for sex in range(chain.spacing.size * (last >= 0)):
            balance = 0
            for word in range(bits.shape[1]):
                made = work.rows[_MADE, word] & target.families.sex_mask[sex, word]
                balance += popcount(made) - 2 * popcount(
                    made & (bits[order[last], word] ^ bits[order[rank], word])
                )
            if balance and rank == last + 1:
                log_odds += balance * work.log_odds[last, sex]
            elif balance:
                log_odds -= balance * math.log(1 / _theta_across(chain, sex, last, rank) - 1)
        if last >= 0 and rng.random() * (1 + math.exp(-log_odds)) < 1:
            phase, changed = 1 - phase, True
            fate[rank] = phase
            for between in range(last + 1, rank):
                fate[between] = _REDRAWN
        last = rank
    return changed


@kernel
def _fill_trial(target: Target, chain: Chain, work: Work, rng: Generator) -> None:
    """The indicators at each rank. Redrawn ones bridge from the rank before to the end of their stretch."""
    fate, trial, markers = work.trial_order, work.trial_bits, chain.order.size
    for rank in range(markers):
        for word in range(trial.shape[1]):
            trial[rank, word] = chain.bits[chain.order[rank], word] ^ work.rows[_MADE, word] * (
                fate[rank] == _INVERTED
            )
    for rank in range(markers):
        end = rank
        while fate[end] == _REDRAWN:
            end += 1
        for sex in range(chain.spacing.size * (end > rank)):
            set_bridge(work.bridge, sex, chain.theta[rank - 1, sex], _theta_across(chain, sex, rank, end))
        for meiosis in range(target.families.sex.size * (end > rank)):
            if get_bit(work.rows, _MADE, meiosis):
                flanks = 2 * get_bit(trial, rank - 1, meiosis) + get_bit(trial, end, meiosis)
                set_bit(
                    trial,
                    rank,
                    meiosis,
                    int(rng.random() < work.bridge[target.families.sex[meiosis], flanks, 1]),
                )
