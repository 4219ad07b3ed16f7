"""One sweep of all the kernels, and the loop that Python calls."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.linkage.sampler.flips import Flips, flip_step
from genomc.linkage.sampler.jit import below, entry, inlined, kernel, popcount
from genomc.linkage.sampler.meioses import check_frozen, founder_step, is_misfit, meiosis_step, phase_step
from genomc.linkage.sampler.orders import block_step, find_free, slide_step
from genomc.linkage.sampler.parameters import population_step, set_penetrance, theta_step
from genomc.linkage.sampler.peeled_moves import Hints, marker_step, peeled_block_step
from genomc.linkage.sampler.peeling import locus_step
from genomc.linkage.sampler.state import Chain, Target, Work


class Schedule(NamedTuple):
    """How often each kernel runs in a sweep, on average. Nothing here depends on the state."""

    loci: float = 0.0
    """The share of markers that the L-sampler visits."""
    meioses: float = 0.0
    founders: float = 0.0
    phases: float = 0.0
    """Like `meioses` and `founders`, the share of the people that the kernel applies to."""
    population: float = 0.0
    flips: float = 0.0
    slides: float = 0.0
    blocks: float = 0.0
    peeled_steps: float = 0.0
    peeled_jumps: float = 0.0
    peeled_blocks: float = 0.0
    reach: int = 2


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


@inlined
def _sweep(
    target: Target, chain: Chain, work: Work, flips: Flips, hints: Hints, schedule: Schedule, rng: Generator
) -> None:
    families, markers = target.families, chain.order.size
    chain.turn[0] = below(len(target.circuits.span), rng)
    for rank in range(markers):
        if rng.random() < schedule.loci:
            locus_step(target, chain, work, rank, False, rng)
    for rank in range(markers - 1):
        for sex in range(chain.spacing.size):
            work.odds[rank, sex] = chain.theta[rank, sex] / (1 - chain.theta[rank, sex])
    for _ in range(_times(schedule.flips, rng) if flips.family.size else 0):
        flip = below(flips.family.size, rng)
        flip_step(
            target,
            chain,
            work,
            flips.family[flip],
            flips.changes[flips.first[flip] : flips.first[flip + 1]],
            rng,
        )
    sex_linked = False
    for x_linked in target.evidence.x_linked:
        sex_linked |= x_linked
    for family in range(len(families.family_mask)):
        for person in range(families.first_person[family], families.first_person[family + 1]):
            if families.parent[2 * person] >= 0:
                if (
                    max(families.meiosis[2 * person], families.meiosis[2 * person + 1]) >= 0
                    and rng.random() < schedule.meioses
                ):
                    meiosis_step(target, chain, work, family, person, rng)
                continue
            if rng.random() < schedule.founders:
                founder_step(target, chain, work, family, person, rng)
            several = families.first_child[person + 1] - families.first_child[person] > 1
            if several and not (sex_linked and families.male[person]) and rng.random() < schedule.phases:
                phase_step(target, chain, work, person, rng)
    if rng.random() < schedule.population:
        population_step(target, chain, work, rng)
        _tally(target, chain)

    if markers > 2:
        if schedule.slides:
            find_free(target, chain, work)
        for _ in range(_times(schedule.slides, rng)):
            slide_step(target, chain, work, schedule.reach, rng)
        for _ in range(_times(schedule.blocks, rng)):
            block_step(target, chain, rng)
        steps = _times(schedule.peeled_steps, rng)
        for step in range(steps + _times(schedule.peeled_jumps, rng)):
            marker, u = below(markers, rng), rng.random()
            if step < steps:
                marker = 0
                while marker < markers - 1 and u >= chain.effort[marker]:
                    marker += 1
            moved = marker_step(target, chain, work, hints, marker, schedule.reach * (step < steps), rng)
            chain.moves[marker, 0] += step < steps
            chain.moves[marker, 1] += moved and step < steps
        for _ in range(_times(schedule.peeled_blocks, rng)):
            peeled_block_step(target, chain, work, hints, rng)
    theta_step(target, chain, work, rng)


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
    flips: Flips,
    hints: Hints,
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
    for draw in range(len(record.order)):
        for rank in range(chain.order.size * (sweeps == 0)):
            locus_step(target, chain, work, rank, True, rng)
        for _ in range(sweeps):
            _sweep(target, chain, work, flips, hints, schedule, rng)
        record.error_rate[draw] = chain.error_rate[0]
        for rank in range(chain.order.size):
            record.order[draw, rank] = chain.order[rank]
        for rank in range(chain.order.size - 1):
            for sex in range(chain.spacing.size):
                record.theta[draw, rank, sex] = chain.theta[rank, sex]
