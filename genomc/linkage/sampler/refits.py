"""Change a marker's own error rate together with its place or its distances, by peeling.

A noisy marker fits either among its true neighbours with a high error rate, or far beyond an end of the map
with the usual one. Neither the rate nor the place can get from one to the other alone.
"""

import math

from numpy.random import Generator

from genomc.linkage.sampler.jit import accepts, below, chance_of, kernel, log_beta_density
from genomc.linkage.sampler.orders import Block, apply, flanks, rank_of
from genomc.linkage.sampler.peeled_moves import log_joins, propose_jump, propose_pass, propose_step
from genomc.linkage.sampler.peeling import peel, redraw, set_bridge
from genomc.linkage.sampler.population import set_penetrance
from genomc.linkage.sampler.prior import PRONE_ERROR, PRONE_SHARE
from genomc.linkage.sampler.schedule import weighted
from genomc.linkage.sampler.state import USUAL, Chain, Focus, Target, Work

# A marker with the usual rate is offered one that is log-uniform between these, and any other the usual rate.
_LOWEST, _HIGHEST = 0.003, 0.6
_BY_PASS, _FROM_ENDS, _FROM_PRONE = 0.35, 0.15, 0.35


@kernel
def propose_refit(chain: Chain, work: Work, focus: Focus, rng: Generator) -> tuple[Block, int, float]:
    """A marker, which passes another, stays, steps or jumps, and a kind of error.

    Some are from the ends of the map. Some are prone just now, so that a rare spell of that is soon over.
    """
    if chain.pass_effort.size and rng.random() < _BY_PASS:
        pair = weighted(chain.pass_effort, rng)
        block, log_ratio = propose_pass(chain.order, work.rank, chain.pass_effort, pair)
        first = 2 * chain.order[block.start]
        stranger, sibling = chance_of(chain.refit_effort, first), chance_of(chain.refit_effort, first + 1)
        return block, int(rng.random() * (stranger + sibling) < sibling), log_ratio
    last, rates, u = chain.order.size - 1, chain.own_error, rng.random()
    marker, kind = divmod(weighted(chain.refit_effort, rng), 2)
    prone = 0
    for cell in range(rates.size):
        if rates.flat[cell] != USUAL:
            prone += 1
            if u < _FROM_PRONE and below(prone, rng) == 0:
                marker, kind = divmod(cell, 2)
    if u < _FROM_PRONE and not prone:
        return Block(0, 1, -1, False), kind, -math.inf
    if 1 - u < _FROM_ENDS:
        marker, kind = chain.order[last * below(2, rng)], below(2, rng)
    start, move = rank_of(chain.order, work.rank, marker), below(4, rng)
    block, log_ratio = Block(start, 1, start, False), 0.0
    if move == 1:
        block, log_ratio = propose_step(start, focus.reach[marker], rng)
    elif move > 1:
        block, log_ratio = propose_jump(chain.order, work.rank, focus, marker, rng)
    effort = (1 - _FROM_ENDS - _FROM_PRONE) * chance_of(chain.refit_effort, 2 * marker + kind)
    forth = effort + _FROM_ENDS / 4 * (block.start in (0, last))
    back = effort + _FROM_ENDS / 4 * (block.to in (0, last))
    if rates[marker, kind] == USUAL:
        back += _FROM_PRONE / (prone + 1)
    else:
        forth += _FROM_PRONE / prone
    return block, kind, log_ratio + math.log(back / forth)


@kernel
def refit_step(
    target: Target, chain: Chain, work: Work, block: Block, kind: int, log_ratio: float, rng: Generator
) -> None:
    """`block` is one marker, which may stay where it is. `log_ratio` is that of its proposal."""
    marker, families = chain.order[block.start], chain.frozen.shape[1]
    rates, log_prior = propose_rate(chain.own_error[marker, kind], rng)
    log_ratio += log_prior
    possible = 0 <= block.to < chain.order.size and log_ratio > -math.inf
    for family in range(families):
        possible &= not chain.frozen[marker, family]
    if not possible:
        return
    for moved in range(2):
        chain.own_error[marker, kind] = rates[moved]
        set_penetrance(target, chain, marker, marker + 1)
        left, right = flanks(chain.order, block, block.to if moved else block.start)
        weight = log_joins(target, chain, work, moved, marker, left, right, rng)
        for sex in range(chain.spacing.size):
            set_bridge(work.bridge, sex, work.joins[moved, 0, sex], work.joins[moved, 1, sex])
        if not math.isfinite(weight):
            log_ratio = -math.inf
            break
        for family in range(families):
            weight += peel(target, chain, work, marker, family, chain.bits, left, right)
        log_ratio += (2 * moved - 1) * (weight + _log_undoubted(target, chain, marker))
    if accepts(log_ratio, rng.standard_exponential()) and apply(chain.order, block, target.prior.known_rank):
        for family in range(families):
            redraw(target, chain, work, marker, family, left, right, rng)
    else:
        chain.own_error[marker, kind] = rates[0]
        set_penetrance(target, chain, marker, marker + 1)


@kernel
def propose_rate(own: float, rng: Generator) -> tuple[tuple[float, float], float]:
    """A marker's old and new rate, and the log ratio of their priors and proposals."""
    if own == USUAL:
        new = _LOWEST * (_HIGHEST / _LOWEST) ** rng.random()
        return (own, new), _log_rate_weight(new)
    return (own, USUAL), -_log_rate_weight(own) if _LOWEST < own < _HIGHEST else -math.inf


@kernel
def _log_rate_weight(rate: float) -> float:
    """ln(prior / proposal) of a rate of the marker's own, against the usual one."""
    prior = math.log(PRONE_SHARE / (1 - PRONE_SHARE)) + log_beta_density(rate, PRONE_ERROR[0], PRONE_ERROR[1])
    return prior + math.log(rate * math.log(_HIGHEST / _LOWEST))


@kernel
def _log_undoubted(target: Target, chain: Chain, marker: int) -> float:
    """The penetrances that circuits leave out."""
    total = 0.0
    for person in range(chain.doubted.shape[1] * (not target.evidence.dense[marker])):
        if target.evidence.typed[marker, person] and not chain.doubted[marker, person]:
            total += math.log(chain.penetrance[marker, person, 1])
    return total
