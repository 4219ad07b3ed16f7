"""One sweep of all the kernels, and the loop that Python calls."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.linkage.sampler.flips import Flips
from genomc.linkage.sampler.inheritance import note_map, update_families, update_people
from genomc.linkage.sampler.jit import below, entry, kernel, lowest_bit
from genomc.linkage.sampler.meioses import check_frozen, is_misfit
from genomc.linkage.sampler.orders import block_step, rank_of
from genomc.linkage.sampler.peeled_moves import (
    peeled_move,
    propose_jump,
    propose_pass,
    propose_peeled_block,
    propose_step,
)
from genomc.linkage.sampler.peeling import locus_step
from genomc.linkage.sampler.population import mean_error_rate, population_step, set_penetrance
from genomc.linkage.sampler.references import by_reference
from genomc.linkage.sampler.refits import propose_refit, refit_step
from genomc.linkage.sampler.schedule import Schedule, times, wander, weighted
from genomc.linkage.sampler.slides import slide_step
from genomc.linkage.sampler.state import USUAL, WIDEST_SLIDE, Chain, Focus, Target, Work
from genomc.linkage.sampler.theta import theta_step
from genomc.linkage.sampler.tilt import Tilt, propose_theta, review, settle, spacing_step


class Record(NamedTuple):
    order: NDArray[np.int16]
    theta: NDArray[np.float32]
    error_rate: NDArray[np.float32]

    @classmethod
    def of(cls, chain: Chain, draws: int) -> "Record":
        order, theta = (draws, *chain.order.shape), (draws, *chain.theta.shape)
        return cls(np.empty(order, np.int16), np.empty(theta, np.float32), np.empty(draws, np.float32))


@kernel
def _update_order(
    target: Target, chain: Chain, work: Work, tilt: Tilt, focus: Focus, schedule: Schedule, rng: Generator
) -> None:
    slides = times(schedule.slides, rng)
    blocks = slides + times(schedule.blocks, rng)
    steps = blocks + times(schedule.peeled_steps, rng)
    passes = steps + times(schedule.peeled_passes, rng)
    jumps = passes + times(schedule.peeled_jumps, rng)
    first = below(chain.order.size, rng)
    for move in range(jumps + times(schedule.peeled_blocks, rng)):
        # Slides are cheap and all markers need them, so half take the markers in turn.
        marker = (first + move) % chain.order.size if 2 * move < slides else weighted(focus.effort, rng)
        if move < slides:
            width = min(2 * wander(focus, marker, rng), WIDEST_SLIDE)
            slide_step(target, chain, work, marker, width, rng.random() < schedule.soft, rng)
        elif move < blocks:
            block_step(target, chain, rng)
        else:
            pair = -1
            if move < steps:
                start = rank_of(chain.order, work.rank, marker)
                block, log_ratio = propose_step(start, wander(focus, marker, rng), rng)
            elif move < passes:
                pair = weighted(chain.pass_effort, rng)
                block, log_ratio = propose_pass(chain.order, work.rank, chain.pass_effort, pair)
            elif move < jumps:
                block, log_ratio = propose_jump(chain.order, work.rank, focus, marker, rng)
            else:
                block, log_ratio = propose_peeled_block(target, chain, rng)
            chance = peeled_move(target, chain, work, block, log_ratio, rng)
            if pair >= 0:
                chain.passes[pair, 0] += 1
                chain.passes[pair, 1] += chance
        settle(target, chain, tilt, rng)


@kernel
def _update_theta(target: Target, chain: Chain, work: Work, tilt: Tilt, rng: Generator) -> None:
    if not tilt.active:
        theta_step(target, chain, work, rng)
        return
    for sex in range(chain.spacing.size):
        spacing_step(target.prior, chain, sex, rng)
        for rank in range(chain.order.size - 1):
            propose_theta(target.families, target.prior, chain, rank, sex, rng)
            settle(target, chain, tilt, rng)


@kernel
def _tally(target: Target, chain: Chain) -> None:
    chain.tallied[0] += 1
    for marker in range(chain.order.size):
        for person in range(chain.misfits.shape[1]):
            chain.misfits[marker, person] += is_misfit(target, chain, marker, person)
        for kind in range(2):
            chain.prone[marker, kind] += chain.own_error[marker, kind] != USUAL
    for rank in range(chain.order.size - 1):
        for word in range(chain.bits.shape[1]):
            crossed = chain.bits[chain.order[rank], word] ^ chain.bits[chain.order[rank + 1], word]
            while crossed:
                chain.crossovers[64 * word + lowest_bit(crossed)] += 1
                crossed &= crossed - 1


@kernel
def _remember_draw(chain: Chain, rng: Generator) -> None:
    """A reservoir sample that leans to the later half of the draws."""
    age, room = chain.age[0], len(chain.past_order)
    slot = age if age < room else below(max(age // 3, room), rng)
    chain.age[0] += 1
    for rank in range(chain.order.size * (slot < room)):
        chain.past_order[slot, rank] = chain.order[rank]
        for word in range(chain.bits.shape[1]):
            chain.past_bits[slot, rank, word] = chain.bits[rank, word]


@entry
def run(
    target: Target,
    chain: Chain,
    work: Work,
    tilt: Tilt,
    flips: Flips,
    focus: Focus,
    schedule: Schedule,
    record: Record,
    sweeps: int,
    rng: Generator,
) -> None:
    """Fill `record`, with `sweeps` sweeps before each draw. With none, a draw is a sequential imputation."""
    target, chain, work = by_reference(target), by_reference(chain), by_reference(work)
    tilt, flips, focus = by_reference(tilt), by_reference(flips), by_reference(focus)
    set_penetrance(target, chain, 0, chain.order.size)
    for marker in range(chain.order.size * (sweeps > 0)):
        for family in range(chain.frozen.shape[1]):
            check_frozen(target, chain, marker, family)
    if tilt.active:
        review(target.families, target.prior, chain, tilt, True, rng)
    refitting = target.prior.learn_error_rate and not tilt.active
    for draw in range(len(record.order)):
        for rank in range(chain.order.size * (sweeps == 0)):
            for family in range(chain.frozen.shape[1]):
                locus_step(target, chain, work, rank, family, True, rng)
        for _ in range(sweeps):
            chain.turn[0] = below(len(target.circuits.span), rng)
            work.by_circuit[0] = rng.random() < schedule.circuits
            note_map(chain, work)
            update_families(target, chain, work, tilt, flips, focus, schedule, rng)
            update_people(target, chain, work, tilt, focus, schedule, rng)
            for _ in range(times(schedule.marker_populations, rng)):
                marker = weighted(focus.effort, rng)
                population_step(target, chain, work, marker, marker + 1, rng)
            if rng.random() < schedule.population:
                population_step(target, chain, work, 0, chain.order.size, rng)
                _tally(target, chain)
            if chain.order.size > 2:
                _update_order(target, chain, work, tilt, focus, schedule, rng)
            for _ in range(times(schedule.refits + chain.more_refits[0], rng) * refitting):
                block, kind, log_ratio = propose_refit(chain, work, focus, rng)
                refit_step(target, chain, work, block, kind, log_ratio, rng)
            _update_theta(target, chain, work, tilt, rng)
        _remember_draw(chain, rng)
        record.error_rate[draw] = mean_error_rate(target, chain)
        for rank in range(chain.order.size):
            record.order[draw, rank] = chain.order[rank]
        for rank in range(chain.order.size - 1):
            for sex in range(chain.spacing.size):
                record.theta[draw, rank, sex] = chain.theta[rank, sex]
