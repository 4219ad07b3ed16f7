"""The part of a sweep that draws indicators and alleles, given the map."""

import math

from numpy.random import Generator

from genomc.linkage.sampler.bundles import bundle_step, gather_bundle
from genomc.linkage.sampler.flips import BLIND, Flips, choose_group, choose_listed, discover_flip, flip_step
from genomc.linkage.sampler.jit import kernel
from genomc.linkage.sampler.meioses import founder_step, meiosis_step
from genomc.linkage.sampler.offspring import offspring_step
from genomc.linkage.sampler.peeling import drop_alleles, locus_step
from genomc.linkage.sampler.phases import phase_step
from genomc.linkage.sampler.regrow import regrow_step
from genomc.linkage.sampler.repertoire import choose_learnt, note_flip, recall_flip
from genomc.linkage.sampler.schedule import Schedule, draw_reach, focal_cell, focal_rank, times, weighted
from genomc.linkage.sampler.state import LANES, Chain, Focus, Target, Work
from genomc.linkage.sampler.summed_moves import summed_step
from genomc.linkage.sampler.tilt import Tilt, settle

_LOCAL_RUN = 5
# In a smaller one, flips do better than phase changes unless the parent is a founder.
_LARGE_SIBSHIP = 4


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
    _listed_flips(target, chain, work, tilt, flips, focus, schedule, rng)
    _found_flips(target, chain, work, tilt, flips, focus, schedule, rng)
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
def _listed_flips(
    target: Target,
    chain: Chain,
    work: Work,
    tilt: Tilt,
    flips: Flips,
    focus: Focus,
    schedule: Schedule,
    rng: Generator,
) -> None:
    """Over the whole map, and then locally."""
    whole = times(schedule.flips, rng) * (flips.listed > 0)
    for step in range(whole + times(schedule.local_flips, rng)):
        rank, meiosis, _ = focal_cell(target, chain, work, focus, rng)
        if step < whole:
            # As many as there are: each in turn.
            flip, core = step if whole == flips.listed else weighted(chain.flip_effort, rng), chain.order.size
        else:
            flip, core = choose_listed(flips, chain.flip_effort, meiosis, rng), int(schedule.core)
        if flip >= 0:
            family, changes = flips.family[flip], flips.changes[flips.first[flip] : flips.first[flip + 1]]
            crossed = flip_step(target, chain, work, family, changes, rank, core, max(core, _LOCAL_RUN), rng)
            chain.flips[flip, 0] += 1
            chain.flips[flip, 1] += crossed
            settle(target, chain, tilt, rng)


@kernel
def _found_flips(
    target: Target,
    chain: Chain,
    work: Work,
    tilt: Tilt,
    flips: Flips,
    focus: Focus,
    schedule: Schedule,
    rng: Generator,
) -> None:
    """Those that have been learnt, and then discoveries."""
    learnt = times(schedule.learnt_flips, rng)
    for step in range(learnt + times(schedule.discoveries, rng)):
        rank, meiosis, family = focal_cell(target, chain, work, focus, rng)
        count, core, reach = 0, int(schedule.core), draw_reach(chain.order.size, rng)
        if step < learnt:
            flip = choose_learnt(chain, family, meiosis, rng)
            if flip >= 0:
                count = recall_flip(chain, family, flip, work.changes)
        else:
            flip, core = choose_group(flips, meiosis, rng), BLIND
            if flip >= 0:
                group = flips.changes[flips.first[flip] : flips.first[flip + 1], 0]
                count = discover_flip(target, chain, work, family, group, chain.order[rank], rng)
        if count:
            crossed = flip_step(target, chain, work, family, work.changes[:count], rank, core, reach, rng)
            if step < learnt:
                chain.learnt_flips[family, flip, 0] += 1
                chain.learnt_flips[family, flip, 1] += crossed
            elif crossed:
                note_flip(chain, family, work.changes[:count])
        settle(target, chain, tilt, rng)


@kernel
def update_people(
    target: Target, chain: Chain, work: Work, tilt: Tilt, focus: Focus, schedule: Schedule, rng: Generator
) -> None:
    """The kernels that hold the founders' alleles."""
    families, markers, lanes = target.families, chain.order.size, 1 if tilt.active else LANES
    tries = times(schedule.summed_blocks, rng) * (markers > 2 and not tilt.active)
    refits = times(schedule.summed_refits * (1 + chain.more_refits[0]), rng) * target.prior.learn_error_rate
    stale = tries > 0 and summed_step(target, chain, work, focus, tries, refits, rng)
    if stale:
        note_map(chain, work)
    for window in range(1 + times(schedule.windows, rng)):
        low, high = 0, markers - 1
        if window:
            rank = focal_rank(chain, work, focus, rng)
            span = 2 * focus.reach[chain.order[rank]]
            low, high = max(rank - span, low), min(rank + span, high)
        heirs = families.heirs if stale else families.heirs[: families.childless]
        for first in range(0, len(heirs), lanes):
            if window or stale or rng.random() < schedule.offspring:
                offspring_step(target, chain, work, heirs[first : first + lanes], low, high, rng)
                settle(target, chain, tilt, rng)
        for marker in range(markers * stale):
            for family in range(len(families.family_mask)):
                drop_alleles(target, chain, marker, family)
        stale = False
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
            enough = children >= (2 if founder else _LARGE_SIBSHIP)
            phased = enough and not (sex_linked and families.male[person])
            if counted and children and u < schedule.meioses:
                meiosis_step(target, chain, work, family, person, rng)
            elif phased and 1 - u < schedule.phases:
                phase_step(target, chain, work, family, person, rng)
            else:
                continue
            settle(target, chain, tilt, rng)
