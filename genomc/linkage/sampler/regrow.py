"""Redraw a family at one marker given one neighbour, and carry the change along the chromosome.

Where ancestors are untyped, a crossover can be blamed on one meiosis or on another, and the two stories
differ at every marker beyond it. Changing one marker or one meiosis at a time would have to pass through
extra crossovers; this move goes straight across.
"""

import math

import numpy as np
from numpy.random import Generator

from genomc.linkage.sampler.descent import is_blocked, log_fit
from genomc.linkage.sampler.flips import as_flip
from genomc.linkage.sampler.jit import accepts, kernel, pick, popcount
from genomc.linkage.sampler.peeling import peel, remember, restore, sample_peeled, set_bridge
from genomc.linkage.sampler.repertoire import note_flip
from genomc.linkage.sampler.state import Chain, Target, Work

# Columns of `work.forward`, for each step along the chromosome.
_FIT, _WALL, _WEIGHT = range(3)
_BEFORE, _TRIAL, _CHANGE = range(3)


@kernel
def regrow_step(
    target: Target,
    chain: Chain,
    work: Work,
    family: int,
    rank: int,
    direction: int,
    reach: int,
    rng: Generator,
) -> None:
    """The meioses that change at `rank` are inverted over a run of up to `reach` markers from there.

    Where the run ends is drawn in proportion to the posterior. The draw at `rank` cancels that marker's own
    terms, so what is left of the Hastings ratio is the two totals over the ends.
    """
    families, bits, order, table, rows = target.families, chain.bits, chain.order, work.forward, work.rows
    marker, behind = order[rank], order[rank - direction]
    for sex in range(work.odds.shape[1]):
        set_bridge(work.bridge, sex, chain.theta[min(rank, rank - direction), sex], 0.5)
    if (
        chain.frozen[marker, family]
        or peel(target, chain, work, marker, family, bits, behind, behind) == -math.inf
    ):
        return
    remember(target, chain, work, marker, family)
    sample_peeled(target, chain, work, marker, family, rng)
    changed = 0
    for word in range(bits.shape[1]):
        rows[_CHANGE, word] = rows[_BEFORE, word] ^ bits[marker, word]
        changed |= rows[_CHANGE, word]
    if not changed:
        return

    for sex in range(work.odds.shape[1]):
        set_bridge(work.bridge, sex, 0.0, 0.5)
    steps, fit = 0, 0.0
    while fit > -math.inf:
        here, ahead = rank + steps * direction, rank + (steps + 1) * direction
        table[steps, _FIT], table[steps, _WALL] = fit, 0.0
        steps += 1
        if not 0 <= ahead < order.size:
            break
        for sex in range(work.odds.shape[1]):
            for word in range(bits.shape[1]):
                change = rows[_CHANGE, word] & families.sex_mask[sex, word]
                crossed = bits[order[here], word] ^ bits[order[ahead], word] ^ (change * (here == rank))
                added = popcount(change) - 2 * popcount(change & crossed)
                table[steps - 1, _WALL] += added * work.log_odds[min(here, ahead), sex]
        if steps == reach or is_blocked(target, chain, work, order[ahead], family):
            break
        for inverted in range(1, -1, -1):
            if fit > -math.inf:
                for word in range(bits.shape[1]):
                    rows[_TRIAL, word] = bits[order[ahead], word] ^ (rows[_CHANGE, word] * inverted)
                fit += (2 * inverted - 1) * log_fit(target, chain, work, order[ahead], family, False, rng)

    forth, back = -math.inf, -math.inf
    for step in range(steps):
        forth = np.logaddexp(forth, table[step, _FIT] + table[step, _WALL])
    for step in range(steps):
        table[step, _WEIGHT] = math.exp(table[step, _FIT] + table[step, _WALL] - forth)
    last = pick(table[:steps, _WEIGHT], rng)
    for step in range(steps):
        between = table[max(step, last), _FIT] - table[min(step, last), _FIT]
        back = np.logaddexp(back, 0.0 if step == last else between + table[step, _WALL] + table[last, _WALL])
    if not accepts(forth - back, rng.standard_exponential()):
        restore(target, chain, work, marker, family)
        return
    if last:
        note_flip(chain, family, work.changes[: as_flip(rows[_CHANGE], work.changes)])
    for step in range(1, last + 1):
        marker = order[rank + step * direction]
        for word in range(bits.shape[1]):
            rows[_TRIAL, word] = bits[marker, word] ^ rows[_CHANGE, word]
        log_fit(target, chain, work, marker, family, True, rng)
