"""The part of a sweep that draws indicators and alleles, given the map."""

import math

from numpy.random import Generator

from genomc.linkage.sampler.bundles import bundle_step, gather_bundle
from genomc.linkage.sampler.flips import BLIND, Flips, choose_group, choose_listed, discover_flip, flip_step
from genomc.linkage.sampler.jit import kernel
from genomc.linkage.sampler.meioses import founder_step, meiosis_step, phase_step
from genomc.linkage.sampler.offspring import offspring_step
from genomc.linkage.sampler.peeling import locus_step
from genomc.linkage.sampler.regrow import regrow_step
from genomc.linkage.sampler.repertoire import choose_learnt, note_flip, recall_flip
from genomc.linkage.sampler.schedule import Schedule, draw_reach, focal_cell, focal_rank, times, weighted
from genomc.linkage.sampler.state import LANES, Chain, Focus, Target, Work
from genomc.linkage.sampler.summed_moves import summed_step
from genomc.linkage.sampler.tilt import Tilt, settle

_LOCAL_RUN = 5


@kernel
def note_map(chain: Chain, work: Work) -> None:
    for rank in range(chain.order.size):
        work.rank[chain.order[rank]] = rank
        for sex in range(chain.spacing.size * (rank < chain.order.size - 1)):
            work.odds[rank, sex] = chain.theta[rank, sex] / (1 - chain.theta[rank, sex])
            work.log_odds[rank, sex] = math.log(work.odds[rank, sex])


@kernel
def update_families(
    target: Target,
    chain: Chain,
    work: Work,
    tilt: Tilt,
    flips: Flips,
    focus: Focus,
    schedule: Schedule,
    rng: Generator,
) -> None:
    """The kernels that sum over the founders' alleles."""
    markers = chain.order.size
    for _ in range(times(schedule.loci * chain.frozen.shape[1], rng)):
        rank, _, family = focal_cell(target, chain, work, focus, rng)
        locus_step(target, chain, work, rank, family, False, rng)
        settle(target, chain, tilt, rng)
    _update_flips(target, chain, work, tilt, flips, focus, schedule, rng)
    for _ in range(times(schedule.bundles, rng)):
        rank, meiosis, family = focal_cell(target, chain, work, focus, rng)
        bundle = work.changes[: gather_bundle(target, work, meiosis, rng)]
        reach = max(draw_reach(markers, rng), draw_reach(markers, rng))
        bundle_step(
            target, chain, work, family, bundle, max(rank - reach, 0), min(rank + reach, markers - 1), rng
        )
        settle(target, chain, tilt, rng)
    for _ in range(times(schedule.regrowths, rng)):
        rank, _, family = focal_cell(target, chain, work, focus, rng)
        direction = 1 if rank == markers - 1 or (rank > 0 and rng.random() < 0.5) else -1
        regrow_step(target, chain, work, family, rank, direction, draw_reach(markers, rng), rng)
        settle(target, chain, tilt, rng)


@kernel
def _update_flips(
    target: Target,
    chain: Chain,
    work: Work,
    tilt: Tilt,
    flips: Flips,
    focus: Focus,
    schedule: Schedule,
    rng: Generator,
) -> None:
    """Listed flips over the whole map and then locally, learnt ones, and discoveries. They share one call,
    since each call is compiled anew."""
    markers = chain.order.size
    whole = times(schedule.flips, rng) * (flips.listed > 0)
    local = whole + times(schedule.local_flips, rng)
    learnt = local + times(schedule.learnt_flips, rng)
    for step in range(learnt + times(schedule.discoveries, rng)):
        anchor, meiosis, family = focal_cell(target, chain, work, focus, rng)
        core, reach = int(schedule.core), draw_reach(markers, rng)
        if step < whole:
            # As many as there are: each in turn.
            flip = step if whole == flips.listed else weighted(chain.flip_effort, rng)
            family, core, reach = flips.family[flip], markers, markers
        elif step < local:
            flip, reach = choose_listed(flips, chain.flip_effort, meiosis, rng), max(core, _LOCAL_RUN)
        elif step < learnt:
            flip = choose_learnt(chain, family, meiosis, rng)
        else:
            flip, core = choose_group(flips, meiosis, rng), BLIND
        if flip < 0:
            continue
        if local <= step < learnt:
            changes, record = (
                work.changes[: recall_flip(chain, family, flip, work.changes)],
                chain.learnt_flips[family],
            )
        else:
            changes, record = flips.changes[flips.first[flip] : flips.first[flip + 1]], chain.flips
        if core == BLIND:
            count = discover_flip(target, chain, work, family, changes[:, 0], chain.order[anchor], rng)
            changes = work.changes[:count]
        crossed = len(changes) > 0 and flip_step(
            target, chain, work, family, changes, anchor, core, reach, rng
        )
        if core != BLIND:
            record[flip, 0] += 1
            record[flip, 1] += crossed
        elif crossed:
            note_flip(chain, family, changes)
        settle(target, chain, tilt, rng)


@kernel
def update_people(
    target: Target, chain: Chain, work: Work, tilt: Tilt, focus: Focus, schedule: Schedule, rng: Generator
) -> None:
    """The kernels that hold the founders' alleles."""
    families, markers, lanes = target.families, chain.order.size, 1 if tilt.active else LANES
    tries = times(schedule.summed_blocks, rng) * (markers > 2 and not tilt.active)
    stale = tries > 0 and summed_step(target, chain, work, tries, rng)
    if stale:
        note_map(chain, work)
    for window in range(1 + times(schedule.windows, rng)):
        low, high = 0, markers - 1
        if window:
            rank = focal_rank(chain, work, focus, rng)
            span = 2 * focus.reach[chain.order[rank]]
            low, high = max(rank - span, low), min(rank + span, high)
        for first in range(0, len(families.childless), lanes):
            if window or stale or rng.random() < schedule.offspring:
                offspring_step(target, chain, work, families.childless[first : first + lanes], low, high, rng)
                settle(target, chain, tilt, rng)
    sex_linked = False
    for x_linked in target.evidence.x_linked:
        sex_linked |= x_linked
    for family in range(len(families.family_mask)):
        for marker in range(markers):
            founder_step(target, chain, work, marker, family, schedule.founders, rng)
        settle(target, chain, tilt, rng)
        for person in range(families.first_person[family], families.first_person[family + 1]):
            founder, u = families.parent[2 * person] < 0, rng.random()
            children = families.first_child[person + 1] - families.first_child[person]
            counted = max(families.meiosis[2 * person], families.meiosis[2 * person + 1]) >= 0
            phased = founder and children > 1 and not (sex_linked and families.male[person])
            if counted and children and u < schedule.meioses:
                meiosis_step(target, chain, work, family, person, rng)
            elif phased and u < schedule.phases:
                phase_step(target, chain, work, person, rng)
            else:
                continue
            settle(target, chain, tilt, rng)
