"""The mix of kernels, and what a chain learns while it warms up. None of this changes the target."""

from typing import NamedTuple

import numpy as np

from genomc.linkage.distances import to_morgans
from genomc.linkage.problem import Problem
from genomc.linkage.sampler.jit import Bits, Floats, unpack
from genomc.linkage.sampler.library import Flags
from genomc.linkage.sampler.schedule import Schedule
from genomc.linkage.sampler.state import MOST_PASSED, Chain
from genomc.linkage.settings import FEW_MARKERS

_BY_CIRCUIT = Schedule().circuits


class _Traits(NamedTuple):
    markers: float
    flips: float
    groups: float
    """Of meioses in which to discover a flip."""
    sparse: float
    """The share of markers that are not dense."""
    hidden: float
    """The share of parents' genotypes that are missing."""
    regrowths: float
    """In proportion to the places where a crossover could be blamed on more than one meiosis."""
    cheap: bool
    """Circuits are as quick as the graph, and let a grandparent's error change with a phase."""

    @classmethod
    def of(cls, problem: Problem) -> "_Traits":
        families, evidence, flips = problem.target.families, problem.target.evidence, problem.flips
        markers, sparse = float(problem.markers), 1 - float(evidence.dense.mean())
        hidden = 1 - float(evidence.typed[:, np.diff(families.first_child) > 0].mean())
        regrowths = markers * len(families.family_mask) * (0.02 + 1.5 * hidden * (0.3 + 0.7 * sparse))
        cheap = bool(sparse and problem.library.is_cheap().mean() > 0.5)
        return cls(markers, flips.listed, flips.family.size - flips.listed, sparse, hidden, regrowths, cheap)


def warm_schedule(problem: Problem) -> Schedule:
    """It looks far afield, and everywhere alike."""
    markers, flips, groups, sparse, hidden, regrowths, cheap = _Traits.of(problem)
    few = markers <= FEW_MARKERS
    peeled = markers * (1 if few else 0.05 + 0.2 * sparse)
    flipped = 0.04 if few else 0.01 * (0.3 + 6 * sparse * hidden**0.5)
    return Schedule(
        loci=markers * (0.75 if few else 0.13 + 0.32 * sparse),
        offspring=1.0,
        meioses=0.5,
        founders=0.05,
        phases=0.9,
        population=0.4,
        flips=flips * max(flipped, 0.08 * cheap),
        discoveries=groups * (0.22 if few else 0.6 * (0.05 + sparse)),
        bundles=0.06 * groups * sparse * hidden,
        regrowths=0.22 * regrowths,
        circuits=1.0 if cheap else _BY_CIRCUIT,
        slides=0.8 * markers,
        blocks=5 * markers,
        peeled_steps=peeled,
        peeled_passes=0.7 * markers * few,
        peeled_jumps=peeled,
        peeled_blocks=peeled * (1 + few),
        refits=0.5 + 0.01 * markers,
        summed_blocks=8 * markers * few,
    )


def sampling_schedule(problem: Problem) -> Schedule:
    markers, flips, groups, sparse, hidden, regrowths, cheap = _Traits.of(problem)
    if markers <= FEW_MARKERS:
        # Cheap circuits mean typed parents, and so few ways to blame a crossover.
        stories = 0.25 if cheap else 1.0
        return Schedule(
            loci=0.2 * markers,
            offspring=0.6,
            meioses=0.09,
            founders=0.02,
            phases=0.3,
            population=0.6,
            flips=flips * (0.01 if cheap else 0.005),
            local_flips=0.03 * flips * stories,
            learnt_flips=0.1 * groups * stories,
            core=markers,
            bundles=0.005 * groups * stories,
            discoveries=0.05 * groups,
            regrowths=0.1 * regrowths * stories,
            circuits=1.0 if cheap else _BY_CIRCUIT,
            slides=markers,
            blocks=2 * markers,
            peeled_passes=0.7 * markers,
            peeled_jumps=0.3,
            peeled_blocks=2.0,
            refits=0.1 + cheap + 2 * (1 - sparse),
            summed_blocks=(10 + 2 * markers) * (cheap or not sparse),
            summed_refits=0.6,
        )
    # Where ancestors are untyped, indicators need peeling and flips. Elsewhere slides do most of the work.
    deep = sparse * min(2 * hidden, 1)
    peeled, passing = markers * (0.008 + 0.054 * sparse), sparse * (markers <= MOST_PASSED)
    return Schedule(
        loci=markers * (0.007 + 0.045 * sparse),
        offspring=0.36 - 0.18 * deep,
        windows=(1 + 0.007 * markers) * (1 - 0.5 * deep),
        meioses=0.08,
        founders=0.005,
        phases=0.1 + 0.1 * deep,
        population=0.015 + (0.015 + 4 / markers) * sparse,
        marker_populations=0.02 * markers,
        flips=flips * max(0.0005 + 0.015 * sparse * hidden**0.5, 0.02 * cheap),
        local_flips=0.25 * markers * deep,
        learnt_flips=0.25 * groups * sparse,
        bundles=0.005 * groups * deep,
        discoveries=groups * (0.01 + 0.07 * sparse),
        regrowths=0.018 * regrowths,
        circuits=1.0 if cheap else _BY_CIRCUIT,
        slides=markers * (0.8 - 0.2 * sparse - 0.45 * deep),
        blocks=0.3 * markers,
        peeled_steps=peeled * (1 - 0.8 * passing),
        peeled_passes=peeled * passing * (1 + 3 * deep),
        peeled_jumps=peeled * (1 - 0.7 * passing),
        peeled_blocks=0.05 * markers,
        refits=1 + 0.001 * markers + 10 * cheap,
    )


def note_positions(problem: Problem, chain: Chain) -> None:
    meioses = problem.target.families.gene.size
    crossed = unpack(chain.bits[chain.order[1:]] ^ chain.bits[chain.order[:-1]], meioses)
    chain.position[chain.order] = np.cumsum([0, *to_morgans(np.minimum(crossed.mean(axis=1), 0.4))])
    if chain.pair_theta.size:
        chain.pair_theta[:] = pair_thetas(chain.bits[None], meioses)


def pair_thetas(bits: Bits, meioses: int) -> Floats:
    """(marker, marker): the share of meioses that recombine, in (draw, marker, word) indicators."""
    return np.mean([unpack(draw[:, None] ^ draw, meioses).mean(axis=2) for draw in bits], axis=0)


def forget(chain: Chain) -> None:
    for tally in (chain.misfits, chain.prone, chain.crossovers, chain.age, chain.tallied):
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
