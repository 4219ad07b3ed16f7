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
LANES = 32
"""How many childless people the M-sampler takes at once."""
WIDEST_SLIDE, MOST_LOOSE = 512, 48
BUNDLE_PARTS = 5
USUAL = -1.0
"""A marker's own error rate, where it has none."""
MOST_PASSED = 300
"""Up to this many markers, proposals are tuned for each pair of them."""
_FOUND, _LEARNT, _WIDEST_LEARNT = 128, 64, 8
_MOST_PAST, _PAST_WORDS, _CELLS = 400, 400_000, 400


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
    age: Ints
    """How many it has made since."""
    order: Ints
    theta: Floats
    """(interval, sex). Order moves integrate it out, so it is drawn again after them."""
    bits: Bits
    """(marker, word): the meiosis indicators."""
    allele: NDArray[np.int8]
    """(marker, gene copy): the true alleles."""
    frequency: Floats
    usual_error: Floats
    """The rate of each kind of error."""
    own_error: Floats
    """(marker, kind): the rates of markers that are prone to error, and otherwise USUAL."""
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
    pair_theta: Floats
    """(marker, marker): roughly their recombination fraction as neighbours; empty on a long map."""
    pass_effort: Floats
    """The cumulative probability of proposing each marker past each other one; empty on a very long map."""
    passes: Floats
    """(pair, 2): how often that was tried, and how often it was expected to succeed."""
    refit_effort: Floats
    """The cumulative probability of refitting each marker's rate of each kind of error."""
    more_refits: Floats
    """How many a sweep adds to its schedule's, for slow markers that are prone to error only at times."""
    flip_effort: Floats
    flips: Floats
    """With `flip_effort`, the same for each flip."""
    found: NDArray[np.int32]
    """(family, few, few): the meioses of the latest flips that were come upon, padded with -1."""
    finds: Ints
    learnt: NDArray[np.int32]
    """Like `found`, the flips that are tried again."""
    learnt_effort: Floats
    learnt_flips: Floats
    """Like `flips`, for those."""
    cells: Ints
    """Rows of a marker and a meiosis whose crossovers there bear on a slow part of the order."""
    cell_effort: Floats
    """Cumulative, and 0 until some are known."""
    meiosis_weight: Floats
    """Each meiosis's share of that effort, with a floor."""
    past_order: NDArray[np.int16]
    past_bits: Bits
    """With `past_order`, a sample of the chain's draws, mostly of the later ones."""
    misfits: NDArray[np.float32]
    """(marker, person): in how many tallied sweeps the call was wrong."""
    prone: Floats
    """(marker, kind): in how many the marker had a rate of its own."""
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
    """For each gene copy of the pedigree, the founder copy behind it, counted within its family."""
    allowed: Ints
    """The set of alleles that each founder copy can have."""
    edges: NDArray[np.uint32]
    members: NDArray[np.uint32]


class Work(NamedTuple):
    values: Floats
    """(node, 2): a circuit is run on two sets of inputs at once."""
    stack: Ints
    drawn: Ints
    changes: Ints
    alleles: NDArray[np.int8]
    bridge: Floats
    """(sex, left and right indicator, own indicator): transmission probabilities given the neighbours."""
    other_bridge: Floats
    """The same in the gap that a marker may move to."""
    joins: Floats
    """(slot, side, sex): recombination fractions to the left and right of a peeled marker."""
    forward: Floats
    """(rank, 4): filtered probabilities along the chromosome."""
    odds: Floats
    """(interval, sex): θ / (1 − θ)."""
    log_odds: Floats
    lanes: Floats
    """(rank, 4, lane): like `forward`, for several people."""
    bundled: Floats
    """(rank, state): like `forward`, for a bundle of meioses."""
    part_odds: Floats
    """(interval, part of the bundle)."""
    emissions: Floats
    """(marker, 4, heir) on a short map, and one more table to work in."""
    trial_order: Ints
    trial_theta: Floats
    trial_bits: Bits
    rank: Ints
    """Where each marker was last seen."""
    slots: Floats
    sides: Floats
    splits: Floats
    graph: Graph
    by_circuit: NDArray[np.bool_]
    """Whether this sweep does without the graph."""
    rows: Bits
    weights: Floats
    mistyped: Ints
    """(kind, wrong or right): calls of the markers that have the usual rate."""


def new_chain(
    target: Target,
    stream: int,
    order: Ints,
    theta: float,
    error_rates: tuple[float, float],
    doubted: NDArray[np.bool_],
    flips: int,
) -> Chain:
    """A chain that still needs its indicators and alleles imputed."""
    families, evidence = target.families, target.evidence
    markers, (sexes, words) = order.size, families.sex_mask.shape
    pairs, count = markers**2 * (markers <= MOST_PASSED), len(families.family_mask)
    short = markers * (markers <= FEW_MARKERS)
    past = int(np.clip(_PAST_WORDS // (markers * words), 8, _MOST_PAST))
    return Chain(
        stream=stream,
        born=np.zeros(1, dtype=np.int64),
        age=np.zeros(1, dtype=np.int64),
        order=order.astype(np.int64),
        theta=np.full((markers - 1, sexes), theta),
        bits=np.zeros((markers, words), dtype=np.int64),
        allele=np.full((markers, families.parent.size), -1, dtype=np.int8),
        frequency=evidence.frequency.copy(),
        usual_error=np.array(error_rates, dtype=np.float64),
        own_error=np.full((markers, 2), USUAL),
        spacing=np.zeros(sexes, dtype=np.int64),
        penetrance=evidence.likelihood.copy(),
        doubted=doubted,
        frozen=np.zeros((markers, count), dtype=bool),
        turn=np.zeros(1, dtype=np.int64),
        position=np.argsort(order) / np.float64(10),
        pair_theta=np.full((short, short), 0.1),
        pass_effort=np.arange(1, pairs + 1) / max(pairs, 1),
        passes=np.zeros((pairs, 2)),
        refit_effort=np.arange(1, 2 * markers + 1) / (2 * markers),
        more_refits=np.zeros(1),
        flip_effort=np.arange(1, flips + 1) / max(flips, 1),
        flips=np.zeros((flips, 2)),
        found=np.full((count, _FOUND, _WIDEST_LEARNT), -1, dtype=np.int32),
        finds=np.zeros(count, dtype=np.int64),
        learnt=np.full((count, _LEARNT, _WIDEST_LEARNT), -1, dtype=np.int32),
        learnt_effort=np.ones((count, _LEARNT)),
        learnt_flips=np.zeros((count, _LEARNT, 2)),
        cells=np.zeros((_CELLS, 2), dtype=np.int64),
        cell_effort=np.zeros(_CELLS),
        meiosis_weight=np.ones(families.gene.size),
        past_order=np.zeros((past, markers), dtype=np.int16),
        past_bits=np.zeros((past, markers, words), dtype=np.int64),
        misfits=np.zeros(evidence.typed.shape, dtype=np.float32),
        prone=np.zeros((markers, 2)),
        crossovers=np.zeros(families.gene.size),
        tallied=np.zeros(1, dtype=np.int64),
    )


def new_work(target: Target) -> Work:
    families, circuits = target.families, target.circuits
    markers, (sexes, words) = len(target.evidence.dense), families.sex_mask.shape
    longest = int(np.diff(circuits.span).max())
    values = np.ones((circuits.inputs.operations + longest, 2))
    values[0] = 0
    genes = 2 * int(np.diff(families.first_person).max())
    members, edges = (np.empty(shape, np.uint32) for shape in (genes, (genes, 2)))
    earlier = np.cumsum(families.parent < 0) - 1
    origin = (earlier - earlier[2 * families.first_person[families.family.repeat(2)]]).astype(np.uint32)
    return Work(
        values=values,
        stack=np.empty(2 * (longest + families.parent.size) + MOST_LOOSE, dtype=np.int64),
        drawn=np.empty(families.gene.size, dtype=np.int64),
        alleles=np.empty(families.parent.size, dtype=np.int8),
        changes=np.empty((families.gene.size, 3), dtype=np.int64),
        bridge=np.empty((sexes, 4, 2)),
        other_bridge=np.empty((sexes, 4, 2)),
        joins=np.empty((4, 2, sexes)),
        forward=np.empty((markers, 4)),
        odds=np.empty((markers, sexes)),
        log_odds=np.empty((markers, sexes)),
        lanes=np.empty((markers, 4, LANES)),
        bundled=np.empty((markers, 2**BUNDLE_PARTS)),
        part_odds=np.empty((markers, BUNDLE_PARTS)),
        emissions=np.empty(((markers + 1) * (markers <= FEW_MARKERS), 4, len(families.heirs))),
        trial_order=np.empty(markers, dtype=np.int64),
        trial_theta=np.empty((markers, sexes)),
        trial_bits=np.empty((markers, words), dtype=np.int64),
        rank=np.zeros(markers, dtype=np.int64),
        slots=np.empty(WIDEST_SLIDE),
        sides=np.empty((MOST_LOOSE + 1, 2)),
        splits=np.empty((MOST_LOOSE + 2, MOST_LOOSE + 2)),
        graph=Graph(origin, np.empty(genes, dtype=np.int64), edges, members),
        by_circuit=np.zeros(1, dtype=bool),
        rows=np.zeros((3, words), dtype=np.int64),
        weights=np.empty(max(256, len(target.prior.shape))),
        mistyped=np.empty((2, 2), dtype=np.int64),
    )
