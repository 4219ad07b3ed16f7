"""One sweep of all the kernels, and the loop that Python calls."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.linkage.sampler.flips import Flips, discover_flip, flip_step
from genomc.linkage.sampler.jit import Floats, below, entry, inlined, kernel, popcount
from genomc.linkage.sampler.meioses import check_frozen, founder_step, is_misfit, meiosis_step, phase_step
from genomc.linkage.sampler.offspring import offspring_step
from genomc.linkage.sampler.orders import block_step, rank_of
from genomc.linkage.sampler.parameters import population_step, set_penetrance, theta_step
from genomc.linkage.sampler.peeled_moves import (
    peeled_move,
    propose_jump,
    propose_pass,
    propose_peeled_block,
    propose_step,
)
from genomc.linkage.sampler.peeling import locus_step
from genomc.linkage.sampler.regrow import regrow_step
from genomc.linkage.sampler.slides import find_free, slide_step
from genomc.linkage.sampler.state import LANES, WIDEST_SLIDE, Chain, Focus, Target, Work
from genomc.linkage.sampler.tilt import Tilt, propose_theta, review, spacing_step

_SHORT_RUN = 30
# This share of slides and steps looks so many times as far, for places where no chain has been.
_FAR_SHARE, _FAR = 0.04, 8


class Schedule(NamedTuple):
    """How often each kernel runs in a sweep, on average. Nothing here depends on the state."""

    loci: float = 0.0
    offspring: float = 0.0
    """The share of childless people that the M-sampler visits."""
    windows: float = 0.0
    """How many times it visits them all, but only around one marker."""
    meioses: float = 0.0
    founders: float = 0.0
    phases: float = 0.0
    """Like `meioses` and `founders`, the share of the parents that the kernel applies to."""
    population: float = 0.0
    flips: float = 0.0
    discoveries: float = 0.0
    regrowths: float = 0.0
    circuits: float = 0.03
    """The share of sweeps in which those three weigh indicators by circuit, not by graph."""
    slides: float = 0.0
    soft: float = 0.8
    """The share of slides that are soft."""
    blocks: float = 0.0
    peeled_steps: float = 0.0
    peeled_passes: float = 0.0
    peeled_jumps: float = 0.0
    peeled_blocks: float = 0.0


class Record(NamedTuple):
    order: NDArray[np.int16]
    theta: NDArray[np.float32]
    error_rate: NDArray[np.float32]

    @classmethod
    def of(cls, chain: Chain, draws: int) -> "Record":
        order, theta = (draws, *chain.order.shape), (draws, *chain.theta.shape)
        return cls(np.empty(order, np.int16), np.empty(theta, np.float32), np.empty(draws, np.float32))


@kernel
def _times(rate: float, rng: Generator) -> int:
    return int(rate + rng.random())


@kernel
def _reach(markers: int, rng: Generator) -> int:
    """How far along the map a change may be carried: on a long map, seldom to the ends."""
    return markers if rng.random() * markers < _SHORT_RUN else _SHORT_RUN


@kernel
def _weighted(cumulative: Floats, rng: Generator) -> int:
    u, low, high = rng.random(), 0, cumulative.size - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if u >= cumulative[middle] else (low, middle)
    return low


@inlined
def _focal_rank(chain: Chain, work: Work, focus: Focus, rng: Generator) -> int:
    return rank_of(chain.order, work.rank, _weighted(focus.effort, rng))


@inlined
def _wander(focus: Focus, marker: int, rng: Generator) -> int:
    return focus.reach[marker] * (_FAR if rng.random() < _FAR_SHARE else 1)


@inlined
def _settle(target: Target, chain: Chain, tilt: Tilt, rng: Generator) -> None:
    if tilt.active:
        review(target.families, target.prior, chain, tilt, False, rng)


@kernel
def _update_inheritance(
    target: Target,
    chain: Chain,
    work: Work,
    tilt: Tilt,
    flips: Flips,
    focus: Focus,
    schedule: Schedule,
    rng: Generator,
) -> None:
    families, markers = target.families, chain.order.size
    for rank in range(markers):
        work.rank[chain.order[rank]] = rank
        for sex in range(chain.spacing.size * (rank < markers - 1)):
            work.odds[rank, sex] = chain.theta[rank, sex] / (1 - chain.theta[rank, sex])
            work.log_odds[rank, sex] = math.log(work.odds[rank, sex])
    for _ in range(_times(schedule.loci, rng)):
        locus_step(target, chain, work, _focal_rank(chain, work, focus, rng), False, rng)
        _settle(target, chain, tilt, rng)
    listed, groups = _times(schedule.flips, rng) * (flips.listed > 0), flips.family.size - flips.listed
    for step in range(listed + _times(schedule.discoveries, rng) * (groups > 0)):
        flip = _weighted(chain.flip_effort, rng) if step < listed else flips.listed + below(groups, rng)
        flip = step if step < listed == flips.listed else flip  # as many as there are: each in turn
        family, changes, anchor = (
            flips.family[flip],
            flips.changes[flips.first[flip] : flips.first[flip + 1]],
            -1,
        )
        if step >= listed:
            anchor = _focal_rank(chain, work, focus, rng)
            count = discover_flip(target, chain, work, family, changes[:, 0], chain.order[anchor], rng)
            changes = work.changes[:count]
        crossed = len(changes) > 0 and flip_step(
            target, chain, work, family, changes, anchor, _reach(markers, rng), rng
        )
        if step < listed:
            chain.flips[flip, 0] += 1
            chain.flips[flip, 1] += crossed
        _settle(target, chain, tilt, rng)
    for _ in range(_times(schedule.regrowths, rng)):
        family, rank = _weighted(chain.family_effort, rng), _focal_rank(chain, work, focus, rng)
        direction = 1 if rank == markers - 1 or (rank > 0 and rng.random() < 0.5) else -1
        regrow_step(target, chain, work, family, rank, direction, _reach(markers, rng), rng)
        _settle(target, chain, tilt, rng)
    lanes = 1 if tilt.active else LANES
    for window in range(1 + _times(schedule.windows, rng)):
        low, high = 0, markers - 1
        if window:
            rank = _focal_rank(chain, work, focus, rng)
            span = 2 * focus.reach[chain.order[rank]]
            low, high = max(rank - span, low), min(rank + span, high)
        for first in range(0, len(families.childless), lanes):
            if window or rng.random() < schedule.offspring:
                offspring_step(target, chain, work, families.childless[first : first + lanes], low, high, rng)
                _settle(target, chain, tilt, rng)
    sex_linked = False
    for x_linked in target.evidence.x_linked:
        sex_linked |= x_linked
    for family in range(len(families.family_mask)):
        for person in range(families.first_person[family], families.first_person[family + 1]):
            founder, u = families.parent[2 * person] < 0, rng.random()
            children = families.first_child[person + 1] - families.first_child[person]
            counted = max(families.meiosis[2 * person], families.meiosis[2 * person + 1]) >= 0
            phased = founder and children > 1 and not (sex_linked and families.male[person])
            if counted and children and u < schedule.meioses:
                meiosis_step(target, chain, work, family, person, rng)
            elif founder and u < schedule.founders:
                founder_step(target, chain, work, family, person, rng)
            elif phased and 1 - u < schedule.phases:
                phase_step(target, chain, work, person, rng)
            else:
                continue
            _settle(target, chain, tilt, rng)


@kernel
def _update_order(
    target: Target, chain: Chain, work: Work, tilt: Tilt, focus: Focus, schedule: Schedule, rng: Generator
) -> None:
    if schedule.slides:
        find_free(target, chain, work)
    slides = _times(schedule.slides, rng)
    blocks = slides + _times(schedule.blocks, rng)
    steps = blocks + _times(schedule.peeled_steps, rng)
    passes = steps + _times(schedule.peeled_passes, rng)
    jumps = passes + _times(schedule.peeled_jumps, rng)
    first = below(chain.order.size, rng)
    for move in range(jumps + _times(schedule.peeled_blocks, rng)):
        # Slides are cheap and all markers need them, so half take the markers in turn.
        marker = (first + move) % chain.order.size if 2 * move < slides else _weighted(focus.effort, rng)
        if move < slides:
            width = min(2 * _wander(focus, marker, rng), WIDEST_SLIDE)
            slide_step(target, chain, work, marker, width, rng.random() < schedule.soft, rng)
        elif move < blocks:
            block_step(target, chain, rng)
        else:
            pair = -1
            if move < steps:
                start = rank_of(chain.order, work.rank, marker)
                block, log_ratio = propose_step(start, _wander(focus, marker, rng), rng)
            elif move < passes:
                pair = _weighted(chain.pass_effort, rng)
                block, log_ratio = propose_pass(chain.order, work.rank, chain.pass_effort, pair)
            elif move < jumps:
                block, log_ratio = propose_jump(chain.order, work.rank, focus, marker, rng)
            else:
                block, log_ratio = propose_peeled_block(target, chain, rng)
            chance = peeled_move(target, chain, work, block, log_ratio, rng)
            if pair >= 0:
                chain.passes[pair, 0] += 1
                chain.passes[pair, 1] += chance
        _settle(target, chain, tilt, rng)


@kernel
def _update_theta(target: Target, chain: Chain, work: Work, tilt: Tilt, rng: Generator) -> None:
    if not tilt.active:
        theta_step(target, chain, work, rng)
        return
    for sex in range(chain.spacing.size):
        spacing_step(target.prior, chain, sex, rng)
        for rank in range(chain.order.size - 1):
            propose_theta(target.families, target.prior, chain, rank, sex, rng)
            _settle(target, chain, tilt, rng)


@kernel
def _tally(target: Target, chain: Chain) -> None:
    chain.tallied[0] += 1
    for marker in range(chain.order.size):
        for person in range(chain.misfits.shape[1]):
            chain.misfits[marker, person] += is_misfit(target, chain, marker, person)
    for rank in range(chain.order.size - 1):
        for word in range(chain.bits.shape[1]):
            crossed = chain.bits[chain.order[rank], word] ^ chain.bits[chain.order[rank + 1], word]
            while crossed:
                chain.crossovers[64 * word + popcount((crossed & -crossed) - 1)] += 1
                crossed &= crossed - 1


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
    set_penetrance(target, chain)
    for marker in range(chain.order.size * (sweeps > 0)):
        for family in range(chain.frozen.shape[1]):
            check_frozen(target, chain, marker, family)
    if tilt.active:
        review(target.families, target.prior, chain, tilt, True, rng)
    for draw in range(len(record.order)):
        for rank in range(chain.order.size * (sweeps == 0)):
            locus_step(target, chain, work, rank, True, rng)
        for _ in range(sweeps):
            chain.turn[0] = below(len(target.circuits.span), rng)
            work.by_circuit[0] = rng.random() < schedule.circuits
            _update_inheritance(target, chain, work, tilt, flips, focus, schedule, rng)
            if rng.random() < schedule.population:
                population_step(target, chain, work, rng)
                _tally(target, chain)
            if chain.order.size > 2:
                _update_order(target, chain, work, tilt, focus, schedule, rng)
            _update_theta(target, chain, work, tilt, rng)
        record.error_rate[draw] = chain.error_rate[0]
        for rank in range(chain.order.size):
            record.order[draw, rank] = chain.order[rank]
        for rank in range(chain.order.size - 1):
            for sex in range(chain.spacing.size):
                record.theta[draw, rank, sex] = chain.theta[rank, sex]
