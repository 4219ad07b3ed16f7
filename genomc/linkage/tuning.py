"""Where a chain spends its time: the mix of kernels, and the proposals that its history favours.

None of this changes the target. During sampling it follows running means, so it settles down.
"""

import numpy as np

from genomc.linkage.distances import to_morgans
from genomc.linkage.focus import cumulative
from genomc.linkage.problem import Problem
from genomc.linkage.sampler.jit import unpack
from genomc.linkage.sampler.library import Flags
from genomc.linkage.sampler.state import Chain
from genomc.linkage.sampler.sweep import Schedule
from genomc.linkage.settings import FEW_MARKERS

_SLOW_PASS = 0.005


def schedules(problem: Problem) -> tuple[Schedule, Schedule]:
    """For warm-up, which looks far afield, and for sampling."""
    markers, families = float(problem.markers), len(problem.target.families.family_mask)
    flips, sparse = problem.flips.listed, 1 - float(problem.target.evidence.dense.mean())
    hidden = 1 - float(
        problem.target.evidence.typed[:, np.diff(problem.target.families.first_child) > 0].mean()
    )
    regrowths = markers * families * (0.02 + 1.5 * hidden * (0.3 + 0.7 * sparse))
    groups = problem.flips.family.size - flips
    if markers <= FEW_MARKERS:
        sampling = Schedule(
            loci=0.25 * markers,
            offspring=0.6,
            meioses=0.15,
            founders=0.03,
            phases=0.3,
            population=0.2,
            flips=0.02 * flips,
            discoveries=0.15 * groups,
            regrowths=0.15 * regrowths,
            slides=2 * markers,
            blocks=2 * markers,
            peeled_passes=0.7 * markers,
            peeled_jumps=0.3,
            peeled_blocks=1.5,
        )
        warm = {"peeled_steps": markers, "peeled_jumps": markers, "peeled_blocks": 2 * markers}
    else:
        peeled = markers * (0.022 + 0.04 * sparse)
        sampling = Schedule(
            loci=markers * (0.022 + 0.053 * sparse),
            offspring=0.18,
            windows=0.5 + 0.002 * markers,
            meioses=0.08,
            founders=0.005,
            phases=0.1,
            population=0.04,
            flips=0.0025 * flips * (0.3 + 6 * sparse * hidden**0.5),
            discoveries=0.2 * groups * (0.05 + sparse),
            regrowths=0.075 * regrowths,
            slides=0.4 * markers,
            blocks=0.3 * markers,
            peeled_steps=peeled,
            peeled_jumps=peeled,
            peeled_blocks=0.05 * markers,
        )
        warm = dict.fromkeys(
            ("peeled_steps", "peeled_jumps", "peeled_blocks"), markers * (0.05 + 0.2 * sparse)
        )
    if sparse and problem.library.is_cheap().mean() > 0.5:
        # Such circuits are as quick as the graph, and let a grandparent's error change with a phase.
        sampling = sampling._replace(circuits=1.0, flips=max(sampling.flips, 0.02 * flips))
    more = 1 if markers <= FEW_MARKERS else 2
    return sampling._replace(
        loci=3 * more * sampling.loci,
        offspring=1.0,
        windows=0.0,
        meioses=0.5,
        founders=0.05,
        phases=0.9,
        population=0.4,
        flips=2 * more * sampling.flips,
        discoveries=1.5 * more * sampling.discoveries,
        regrowths=1.5 * more * sampling.regrowths,
        slides=0.8 * markers,
        blocks=5 * markers,
        **warm,
    ), sampling


def note_positions(problem: Problem, chain: Chain) -> None:
    meioses = problem.target.families.gene.size
    crossed = unpack(chain.bits[chain.order[1:]] ^ chain.bits[chain.order[:-1]], meioses)
    chain.position[chain.order] = np.cumsum([0, *to_morgans(np.minimum(crossed.mean(axis=1), 0.4))])


def spread_effort(chain: Chain) -> None:
    """Favour the flips that change crossovers, and the passes that succeed, but only just: an order that is
    easily left needs no help."""
    chain.flip_effort[:] = cumulative(np.sqrt((chain.flips[:, 1] + 0.02) / (chain.flips[:, 0] + 1)))
    if chain.passes.size:
        rank = np.argsort(np.argsort(chain.position, kind="stable"))
        apart = np.abs(rank[:, None] - rank).ravel()
        chance = chain.passes[:, 1] / (chain.passes[:, 0] + 1)
        merit = chance * _SLOW_PASS**0.5 / (chance + _SLOW_PASS) ** 1.5
        chain.pass_effort[:] = cumulative((merit + 0.02 / np.maximum(apart, 1) ** 3) * (apart > 0))


def forget(chain: Chain) -> None:
    for tally in (chain.misfits, chain.crossovers, chain.tallied):
        tally[:] = 0


def suspect_parents(problem: Problem, chain: Chain, misfits: Flags) -> Flags:
    """Parents whose mistyping would explain a child's, or two children's double crossovers."""
    families = problem.target.families
    bits = chain.bits[chain.order]
    crossed = bits[1:] ^ bits[:-1]
    # At an end of the map a single crossover is all that a mistyping would leave.
    doubles = np.concatenate([crossed[:1], crossed[1:] & crossed[:-1], crossed[-1:]])
    blame = np.zeros(misfits.shape, dtype=np.int16)
    rank, meiosis = np.nonzero(unpack(doubles, families.gene.size))
    np.add.at(blame, (chain.order[rank], families.parent[families.gene[meiosis]]), 1)
    marker, gene = np.nonzero(np.repeat(misfits, 2, axis=1) & (families.parent >= 0))
    np.add.at(blame, (marker, families.parent[gene]), 2)
    # A grandparent's error inverts the parent's phase, which has the same effect.
    suspects = blame >= 2
    marker, gene = np.nonzero(np.repeat(suspects, 2, axis=1) & (families.parent >= 0))
    suspects[marker, families.parent[gene]] = True
    return suspects
