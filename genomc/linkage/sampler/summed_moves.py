"""Order moves and refits on a short map, with the indicators at every marker summed out.

Given the parents' alleles each person is a hidden Markov chain of four states, so no imputed indicator can
tie a marker down. Intervals that a move leaves alone keep their θ.
"""

import math

from numpy.random import Generator

from genomc.linkage.sampler.jit import Floats, Ints, accepts, kernel
from genomc.linkage.sampler.meioses import penetrance_of
from genomc.linkage.sampler.offspring import emit, pin
from genomc.linkage.sampler.orders import Block, apply, log_bond, propose_block
from genomc.linkage.sampler.peeled_moves import draw_guessed, log_guessed, propose_pass
from genomc.linkage.sampler.population import set_penetrance
from genomc.linkage.sampler.refits import propose_rate, propose_refit
from genomc.linkage.sampler.schedule import weighted
from genomc.linkage.sampler.state import USUAL, Chain, Focus, Target, Work

# Shares of the proposals.
_BLIND, _REVERSALS = 0.25, 0.3


@kernel
def summed_step(
    target: Target, chain: Chain, work: Work, focus: Focus, tries: int, refits: int, rng: Generator
) -> bool:
    """Returns whether anything changed. If so, all indicators must be drawn again and alleles dropped."""
    order, theta, trial, trial_theta = chain.order, chain.theta, work.trial_order, work.trial_theta
    for marker in range(order.size):
        _set_emissions(target, chain, work, marker)
    present, changed = _log_summed(target, work, order, theta), False
    for step in range(tries + refits):
        for rank in range(order.size):
            trial[rank] = order[rank]
        if step < tries:
            block, log_ratio = _propose_order(chain, work, rng)
            kind = -1
        else:
            block, kind, log_ratio = propose_refit(chain, work, focus, rng)
        if not (0 <= block.to < order.size and apply(trial, block, target.prior.known_rank)):
            continue
        marker = order[block.start]
        rates = (USUAL, USUAL)
        if kind >= 0:
            rates, log_prior = propose_rate(chain.own_error[marker, kind], rng)
            log_ratio += log_prior
        log_prior, joins = _propose_theta(target, chain, trial, trial_theta, rng)
        if not math.isfinite(log_ratio + log_prior) or (kind < 0 and not joins):
            continue
        if kind >= 0:
            log_ratio += _change_rate(target, chain, work, marker, kind, rates[1])
        proposed = _log_summed(target, work, trial, trial_theta)
        if accepts(log_ratio + log_prior + proposed - present, rng.standard_exponential()):
            present, changed = proposed, True
            for rank in range(order.size):
                order[rank] = trial[rank]
                for sex in range(theta.shape[1] * (rank < order.size - 1)):
                    theta[rank, sex] = trial_theta[rank, sex]
        elif kind >= 0:
            _change_rate(target, chain, work, marker, kind, rates[0])
    return changed


@kernel
def _set_emissions(target: Target, chain: Chain, work: Work, marker: int) -> None:
    emit(target, chain, marker, target.families.heirs, work.emissions[marker])
    pin(target, chain, marker, target.families.heirs, work.emissions[marker])


@kernel
def _change_rate(target: Target, chain: Chain, work: Work, marker: int, kind: int, rate: float) -> float:
    """Returns the log ratio of the penetrances of those who are no heirs, which `_log_summed` leaves out."""
    meiosis, alleles, total = target.families.meiosis, chain.allele[marker], 0.0
    for changed in range(2):
        if changed:
            chain.own_error[marker, kind] = rate
            set_penetrance(target, chain, marker, marker + 1)
        for person in range(alleles.size // 2):
            if (
                target.evidence.typed[marker, person]
                and max(meiosis[2 * person], meiosis[2 * person + 1]) < 0
            ):
                a, b = int(alleles[2 * person]), int(alleles[2 * person + 1])
                total += (2 * changed - 1) * math.log(penetrance_of(target, chain, marker, person, a, b))
    _set_emissions(target, chain, work, marker)
    return total


@kernel
def _propose_order(chain: Chain, work: Work, rng: Generator) -> tuple[Block, float]:
    """Any block; or, for a pair that is known to be worth it, one past the other or their run reversed."""
    u, pair = rng.random(), weighted(chain.pass_effort, rng)
    if u < _BLIND:
        return propose_block(chain.order.size, 1, rng), 0.0
    block, log_ratio = propose_pass(chain.order, work.rank, chain.pass_effort, pair)
    if u < _BLIND + _REVERSALS:
        start = min(block.start, block.to)
        return Block(start, abs(block.to - block.start) + 1, start, True), 0.0
    return block, log_ratio


@kernel
def _propose_theta(
    target: Target, chain: Chain, trial: Ints, trial_theta: Floats, rng: Generator
) -> tuple[float, bool]:
    """Fill `trial_theta`. Returns the log ratio of priors and proposals, and whether any interval is new.

    The new intervals either take the θ of the lost ones, in turn along the map, or are all drawn afresh.
    """
    order, theta, afresh = chain.order, chain.theta, rng.random() < 0.5
    log_ratio, lost = 0.0, -1
    for rank in range(order.size - 1):
        source = kept = _interval_of(order, trial[rank], trial[rank + 1])
        if kept < 0:
            lost += 1
            while _interval_of(trial, order[lost], order[lost + 1]) >= 0:
                lost += 1
            source = lost
            log_ratio += log_bond(target, trial[rank], trial[rank + 1]) - log_bond(
                target, order[lost], order[lost + 1]
            )
        for sex in range(theta.shape[1]):
            trial_theta[rank, sex] = theta[source, sex]
            if kept < 0 and afresh and sex != target.prior.achiasmate:
                old, new = (
                    chain.pair_theta[order[lost], order[lost + 1]],
                    chain.pair_theta[trial[rank], trial[rank + 1]],
                )
                trial_theta[rank, sex] = draw_guessed(new, target.families.sex_total[sex], rng)
                log_ratio += log_guessed(target, chain, sex, new, trial_theta[rank, sex])
                log_ratio -= log_guessed(target, chain, sex, old, theta[lost, sex])
    return log_ratio, lost >= 0


@kernel
def _interval_of(order: Ints, a: int, b: int) -> int:
    """The interval between two markers, or -1 if they are not neighbours."""
    for rank in range(order.size - 1):
        if (order[rank] == a and order[rank + 1] == b) or (order[rank] == b and order[rank + 1] == a):
            return rank
    return -1


@kernel
def _log_summed(target: Target, work: Work, order: Ints, theta: Floats) -> float:
    """ln P(childless people's records, and the alleles that are held | a map), up to a constant."""
    families, forward, total = target.families, work.emissions[order.size], 0.0
    for state in range(4):
        for person in range(forward.shape[1]):
            forward[state, person] = work.emissions[order[0], state, person]
    for rank in range(order.size - 1):
        for sex in range(theta.shape[1]):
            total += families.sex_total[sex] * math.log1p(-theta[rank, sex])
        sire, dam = theta[rank, 0], theta[rank, -1]
        _advance(forward, work.emissions[order[rank + 1]], sire / (1 - sire), dam / (1 - dam))
    fit = 1.0
    for person in range(forward.shape[1]):
        fit *= forward[0, person] + forward[1, person] + forward[2, person] + forward[3, person]
        if fit < 1e-50:
            fit, total = 1.0, total + math.log(fit)
    return total + math.log(fit)


@kernel
def _advance(forward: Floats, emission: Floats, sire: float, dam: float) -> None:
    """A short map needs no rescaling."""
    for person in range(forward.shape[1]):
        a, b, c, d = forward[0, person], forward[1, person], forward[2, person], forward[3, person]
        a, b, c, d = a + dam * b, b + dam * a, c + dam * d, d + dam * c
        forward[0, person] = emission[0, person] * (a + sire * c)
        forward[1, person] = emission[1, person] * (b + sire * d)
        forward[2, person] = emission[2, person] * (c + sire * a)
        forward[3, person] = emission[3, person] * (d + sire * b)
