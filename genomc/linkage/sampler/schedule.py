"""How often each kernel runs, and the random choice of where. Neither depends on the chain's state."""

from typing import NamedTuple

from numpy.random import Generator

from genomc.linkage.sampler.jit import Floats, below, inlined, kernel
from genomc.linkage.sampler.orders import rank_of
from genomc.linkage.sampler.state import Chain, Focus, Target, Work

_SHORT_RUN = 30
# This share of slides and steps looks so many times as far, for places where no chain has been.
_FAR_SHARE, _FAR = 0.04, 8
# The share of a family's updates that go to crossovers known to hold up the order.
_AIMED = 0.65


class Schedule(NamedTuple):
    """How often each kernel runs in a sweep, on average."""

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
    marker_populations: float = 0.0
    flips: float = 0.0
    local_flips: float = 0.0
    learnt_flips: float = 0.0
    core: float = 2.0
    """How many markers each way those two try, even where the flip is impossible."""
    bundles: float = 0.0
    discoveries: float = 0.0
    regrowths: float = 0.0
    circuits: float = 0.03
    """The share of sweeps in which those six weigh indicators by circuit, not by graph."""
    slides: float = 0.0
    soft: float = 0.8
    """The share of slides that are soft."""
    blocks: float = 0.0
    peeled_steps: float = 0.0
    peeled_passes: float = 0.0
    peeled_jumps: float = 0.0
    peeled_blocks: float = 0.0
    refits: float = 0.0
    summed_blocks: float = 0.0
    """Only on a short map."""
    summed_refits: float = 0.0
    """They go with summed blocks, and are multiplied where the chain asks for more refits."""


@kernel
def times(rate: float, rng: Generator) -> int:
    return int(rate + rng.random())


@kernel
def draw_reach(markers: int, rng: Generator) -> int:
    """How far along the map a change may be carried: on a long map, seldom to the ends."""
    return markers if rng.random() * markers < _SHORT_RUN else _SHORT_RUN


@kernel
def weighted(cumulative: Floats, rng: Generator) -> int:
    u, low, high = rng.random(), 0, cumulative.size - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if u >= cumulative[middle] else (low, middle)
    return low


@kernel
def focal_rank(chain: Chain, work: Work, focus: Focus, rng: Generator) -> int:
    return rank_of(chain.order, work.rank, weighted(focus.effort, rng))


@kernel
def focal_cell(
    target: Target, chain: Chain, work: Work, focus: Focus, rng: Generator
) -> tuple[int, int, int]:
    """A rank, a meiosis there and its family."""
    if rng.random() < _AIMED * chain.cell_effort[-1]:
        cell = weighted(chain.cell_effort, rng)
        marker, meiosis = chain.cells[cell, 0], chain.cells[cell, 1]
    else:
        marker, meiosis = weighted(focus.effort, rng), below(target.families.gene.size, rng)
    return (
        rank_of(chain.order, work.rank, marker),
        meiosis,
        target.families.family[target.families.gene[meiosis] >> 1],
    )


@inlined
def wander(focus: Focus, marker: int, rng: Generator) -> int:
    return focus.reach[marker] * (_FAR if rng.random() < _FAR_SHARE else 1)
