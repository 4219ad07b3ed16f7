"""Change a marker's own error rate together with its place or its distances, by peeling.

A noisy marker fits either among its true neighbours with a high error rate, or far beyond an end of the map
with the usual one. Neither the rate nor the place can get from one to the other alone.
"""

import math

from numpy.random import Generator

from genomc.linkage.sampler.jit import accepts, below, chance_of, draw_beta, inlined, kernel, log_beta_density
from genomc.linkage.sampler.orders import Block, apply, flanks, rank_of
from genomc.linkage.sampler.peeled_moves import log_joins, propose_jump, propose_step
from genomc.linkage.sampler.peeling import peel, redraw, set_bridge
from genomc.linkage.sampler.population import set_penetrance
from genomc.linkage.sampler.prior import PRONE_ERROR, PRONE_SHARE
from genomc.linkage.sampler.schedule import weighted
from genomc.linkage.sampler.state import USUAL, Chain, Focus, Target, Work

# A marker with the usual rate is offered one from this Beta, and any other the usual rate.
_PROPOSED = (1.0, 4.0)


@inlined
def propose_refit(chain: Chain, work: Work, focus: Focus, rng: Generator) -> tuple[Block, float]:
    """Half of the markers come from the ends of the map. Each stays, steps or jumps."""
    last, u = chain.order.size - 1, rng.random()
    marker = chain.order[last * (u < 0.25)] if u < 0.5 else weighted(focus.effort, rng)
    start, move = rank_of(chain.order, work.rank, marker), below(3, rng)
    block, log_ratio = Block(start, 1, start, False), 0.0
    if move == 1:
        block, log_ratio = propose_step(start, focus.reach[marker], rng)
    elif move == 2:
        block, log_ratio = propose_jump(chain.order, work.rank, focus, marker, rng)
    effort = chance_of(focus.effort, marker)
    back, forth = effort + 0.5 * (block.to in (0, last)), effort + 0.5 * (block.start in (0, last))
    return block, log_ratio + math.log(back / forth)


@kernel
def refit_step(
    target: Target, chain: Chain, work: Work, block: Block, log_ratio: float, rng: Generator
) -> None:
    """`block` is one marker, which may stay where it is. `log_ratio` is that of its proposal."""
    marker, kind, families = chain.order[block.start], below(2, rng), chain.frozen.shape[1]
    own = chain.own_error[marker, kind]
    rates = own, draw_beta(_PROPOSED[0], _PROPOSED[1], rng) if own == USUAL else USUAL
    possible = 0 <= block.to < chain.order.size
    for family in range(families):
        possible &= not chain.frozen[marker, family]
    if not possible:
        return
    for moved in range(2):
        chain.own_error[marker, kind] = rates[moved]
        set_penetrance(target, chain, marker, marker + 1)
        left, right = flanks(chain.order, block, block.to if moved else block.start)
        weight = _log_rate_weight(rates[moved]) + log_joins(
            target, chain, work, moved, marker, left, right, rng
        )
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
def _log_rate_weight(rate: float) -> float:
    """ln(prior / proposal)."""
    if rate == USUAL:
        return math.log(1 - PRONE_SHARE)
    prior = math.log(PRONE_SHARE) + log_beta_density(rate, PRONE_ERROR[0], PRONE_ERROR[1])
    return prior - log_beta_density(rate, _PROPOSED[0], _PROPOSED[1])


@inlined
def _log_undoubted(target: Target, chain: Chain, marker: int) -> float:
    """The penetrances that circuits leave out."""
    total = 0.0
    for person in range(chain.doubted.shape[1] * (not target.evidence.dense[marker])):
        if target.evidence.typed[marker, person] and not chain.doubted[marker, person]:
            total += math.log(chain.penetrance[marker, person, 1])
    return total
