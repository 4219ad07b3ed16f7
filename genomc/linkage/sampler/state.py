"""What the kernels share: the fixed target, one chain's state, and its scratch space."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.linkage.sampler.evidence import Evidence
from genomc.linkage.sampler.families import Families
from genomc.linkage.sampler.jit import Bits, Floats, Ints
from genomc.linkage.sampler.library import Circuits
from genomc.linkage.sampler.prior import Prior
from genomc.linkage.settings import FEW_MARKERS

NOBODY = -1
"""The neighbour of a marker at the end of the map."""
LANES = 16
"""How many childless people the M-sampler takes at once."""
WIDEST_SLIDE, MOST_LOOSE = 512, 48


class Target(NamedTuple):
    families: Families
    evidence: Evidence
    circuits: Circuits
    prior: Prior


class Chain(NamedTuple):
    """Kernels change these arrays in place. Only `order` and `theta` are indexed by rank, not by marker."""

    stream: int
    born: Ints
    """How many draws the run had when this chain was started."""
    order: Ints
    theta: Floats
    """(interval, sex). Order moves integrate it out, so it is drawn again after them."""
    bits: Bits
    """(marker, word): the meiosis indicators."""
    allele: NDArray[np.int8]
    """(marker, gene copy): the true alleles."""
    frequency: Floats
    error_rate: Floats
    spacing: Ints
    """For each sex, the row of the prior's tables."""
    penetrance: NDArray[np.float32]
    """The evidence's likelihoods, blurred by the present error rate and frequencies."""
    doubted: NDArray[np.bool_]
    """(marker, person): the calls that this chain's circuits allow to be wrong."""
    frozen: NDArray[np.bool_]
    """(marker, family): a call that is not doubted is wrong just now. The circuit cannot express that state,
    so peeling leaves it alone, which keeps the target, until a kernel that needs no circuit changes it."""
    turn: Ints
    """Which of the circuits' plans is in use."""
    position: Floats
    """Roughly where each marker lies, in Morgans. Like the efforts below, it only shapes proposals."""
    pass_effort: Floats
    """The cumulative probability of proposing each marker past each other one; empty on a long map."""
    passes: Floats
    """(pair, 2): how often that was tried, and how often it was expected to succeed."""
    flip_effort: Floats
    flips: Floats
    """With `flip_effort`, the same for each flip."""
    family_effort: Floats
    misfits: NDArray[np.float32]
    """(marker, person): in how many tallied sweeps the call was wrong."""
    crossovers: Floats
    """For each meiosis, summed over tallied sweeps."""
    tallied: Ints


class Focus(NamedTuple):
    """What proposals favour. It is the same for all chains, and fixed while they run."""

    effort: Floats
    """The cumulative probability of choosing each marker."""
    partners: Ints
    """(marker, few): markers that it is likely to be found beside."""
    reach: Ints
    """How many places each marker wanders."""


class Graph(NamedTuple):
    """One family's founder copies, as typed people join them."""

    origin: NDArray[np.uint32]
    allowed: Ints
    """The set of alleles that each founder copy can have."""
    edges: NDArray[np.uint32]
    members: NDArray[np.uint32]


class Work(NamedTuple):
    values: Floats
    stack: Ints
    drawn: Ints
    changes: Ints
    alleles: NDArray[np.int8]
    bridge: Floats
    """(sex, left and right indicator, own indicator): transmission probabilities given the neighbours."""
    joins: Floats
    """(slot, side, sex): recombination fractions to the left and right of a peeled marker."""
    forward: Floats
    """(rank, 4): filtered probabilities along the chromosome."""
    odds: Floats
    """(interval, sex): θ / (1 − θ)."""
    log_odds: Floats
    lanes: Floats
    """(rank, 4, lane): like `forward`, for several people."""
    rank: Ints
    """Where each marker was last seen."""
    slots: Floats
    sides: Floats
    splits: Floats
    graph: Graph
    by_circuit: NDArray[np.bool_]
    """Whether this sweep does without the graph."""
    rows: Bits
    free: Bits
    """(marker, word): meioses whose parent is homozygous, so that the data cannot see them."""
    weights: Floats


def new_chain(
    target: Target,
    stream: int,
    order: Ints,
    theta: float,
    error_rate: float,
    doubted: NDArray[np.bool_],
    flips: int,
) -> Chain:
    """A chain that still needs its indicators and alleles imputed."""
    families, evidence = target.families, target.evidence
    markers, (sexes, words) = order.size, families.sex_mask.shape
    pairs = markers**2 * (markers <= FEW_MARKERS)
    return Chain(
        stream=stream,
        born=np.zeros(1, dtype=np.int64),
        order=order.astype(np.int64),
        theta=np.full((markers - 1, sexes), theta),
        bits=np.zeros((markers, words), dtype=np.int64),
        allele=np.full((markers, families.parent.size), -1, dtype=np.int8),
        frequency=evidence.frequency.copy(),
        error_rate=np.array([error_rate], dtype=np.float64),
        spacing=np.zeros(sexes, dtype=np.int64),
        penetrance=evidence.likelihood.copy(),
        doubted=doubted,
        frozen=np.zeros((markers, len(families.family_mask)), dtype=bool),
        turn=np.zeros(1, dtype=np.int64),
        position=np.argsort(order) / np.float64(10),
        pass_effort=np.arange(1, pairs + 1) / max(pairs, 1),
        passes=np.zeros((pairs, 2)),
        flip_effort=np.arange(1, flips + 1) / max(flips, 1),
        flips=np.zeros((flips, 2)),
        family_effort=families.first_meiosis[1:] / max(families.gene.size, 1),
        misfits=np.zeros(evidence.typed.shape, dtype=np.float32),
        crossovers=np.zeros(families.gene.size),
        tallied=np.zeros(1, dtype=np.int64),
    )


def new_work(target: Target) -> Work:
    families, circuits = target.families, target.circuits
    markers, (sexes, words) = len(target.evidence.dense), families.sex_mask.shape
    longest = int(np.diff(circuits.span).max())
    values = np.ones(circuits.inputs.operations + longest)
    values[0] = 0
    genes = 2 * int(np.diff(families.first_person).max())
    origin, members, edges = (np.empty(shape, np.uint32) for shape in (genes, genes, (genes, 2)))
    return Work(
        values=values,
        stack=np.empty(2 * (longest + families.parent.size) + MOST_LOOSE, dtype=np.int64),
        drawn=np.empty(families.gene.size, dtype=np.int64),
        alleles=np.empty(families.parent.size, dtype=np.int8),
        changes=np.empty((families.gene.size, 3), dtype=np.int64),
        bridge=np.empty((sexes, 4, 2)),
        joins=np.empty((4, 2, sexes)),
        forward=np.empty((markers, 4)),
        odds=np.empty((markers, sexes)),
        log_odds=np.empty((markers, sexes)),
        lanes=np.empty((markers, 4, LANES)),
        rank=np.zeros(markers, dtype=np.int64),
        slots=np.empty(WIDEST_SLIDE),
        sides=np.empty((MOST_LOOSE + 1, 2)),
        splits=np.empty((MOST_LOOSE + 2, MOST_LOOSE + 2)),
        graph=Graph(origin, np.empty(genes, dtype=np.int64), edges, members),
        by_circuit=np.zeros(1, dtype=bool),
        rows=np.zeros((3, words), dtype=np.int64),
        free=np.zeros((markers, words), dtype=np.int64),
        weights=np.empty(max(256, len(target.prior.shape))),
    )
