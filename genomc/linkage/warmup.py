"""Getting a chain to a plausible map before it is tuned.

Markers that are imputed in a wrong order tie one another down, and on a long map the wrong blocks outlive any
run. So a long map is grown: a sparse scaffold settles first, and each round adds a few markers.
"""

import math

import numpy as np
from numpy.random import Generator

from genomc.linkage import focus, start, tuning
from genomc.linkage.problem import Problem
from genomc.linkage.sampler.jit import Ints
from genomc.linkage.sampler.schedule import Schedule
from genomc.linkage.sampler.state import Chain
from genomc.linkage.twopoint import Matrix

_PLACING, _STAGE = 8, 10  # sweeps
_RANDOM_STARTS, _RANDOM_STAGES = 3, 4
_SCAFFOLD_STAGES, _GROWTH = 6, 1.25
_REGROWTHS, _LONGEST_REGROWN = 2, 400
_SMALLEST_SCAFFOLD, _MOST_DOUBLINGS = 20, 4


def from_random_order(problem: Problem, lod: Matrix, stream: int, rng: Generator) -> Chain:
    """Where ancestors are untyped, a start often settles with an arm reversed: keep the shortest of a few."""

    def settled() -> Chain:
        order = start.respecting(rng.permutation(problem.markers), problem.target.prior.known_rank)
        chain = problem.imputed(stream, order, 0.3, rng)
        _settle(problem, chain, lod, _RANDOM_STAGES, 1, rng)
        return chain

    return min((settled() for _ in range(_RANDOM_STARTS)), key=_length)


def _length(chain: Chain) -> float:
    return float(chain.position.max())


def regrown(problem: Problem, guess: Ints, lod: Matrix, stream: int, rng: Generator) -> Chain:
    """Two-point evidence is poor where parents are untyped, so where time allows, the map is grown again from
    its own order, and the shortest is kept."""
    best = grown(problem, guess, lod, stream, rng)
    for _ in range(_REGROWTHS * (guess.size <= _LONGEST_REGROWN)):
        best = min(best, grown(problem, best.order, lod, stream, rng), key=_length)
    return best


def grown(problem: Problem, guess: Ints, lod: Matrix, stream: int, rng: Generator) -> Chain:
    """Each chain takes its own scaffold from the `guess` at the order, so that chains start apart."""
    sequence, size = _by_urgency(guess, lod, rng)
    rank = np.argsort(guess)
    markers = np.sort(sequence[:size])
    part = problem.select(markers)
    order = start.respecting(np.argsort(rank[markers]), part.target.prior.known_rank)
    chain = part.imputed(stream, order, 0.2, rng)
    _settle(part, chain, lod[np.ix_(markers, markers)], _SCAFFOLD_STAGES, 6, rng)
    while markers.size < guess.size:
        placed, markers = markers, np.sort(sequence[: math.ceil(_GROWTH * markers.size)])
        part = problem.select(markers)
        chain = _extended(part, chain, np.searchsorted(markers, placed), np.argsort(rank[markers]), rng)
        _settle(part, chain, lod[np.ix_(markers, markers)], 1, 1, rng)
    return chain


def _by_urgency(guess: Ints, lod: Matrix, rng: Generator) -> tuple[Ints, int]:
    """The most informative marker of each long stretch, then of each half of one and so on. Also returns how
    many of them make the scaffold."""
    doublings = int(np.clip(np.log2(guess.size / _SMALLEST_SCAFFOLD), 1, _MOST_DOUBLINGS))
    merit = (np.maximum(lod, 0).sum(axis=1) + 1)[guess] * rng.uniform(0.5, 1, guess.size)
    level = np.zeros(guess.size)
    for stretch in 2 ** np.arange(1, doublings + 1):
        padded = np.pad(merit, (0, -guess.size % int(stretch))).reshape(-1, stretch)
        level[padded.argmax(axis=1) + stretch * np.arange(len(padded))] += 1
    return guess[np.argsort(-level - rng.random(guess.size))], int((level == doublings).sum())


def _extended(part: Problem, smaller: Chain, old: Ints, guess: Ints, rng: Generator) -> Chain:
    """Put each new marker between its neighbours in the guess, wherever those now are, and impute it."""
    position = np.full(part.markers, np.nan)
    position[old] = smaller.position + 1e-6 * np.argsort(smaller.order)
    places, everywhere = np.flatnonzero(np.isfinite(position[guess])), np.arange(guess.size)
    known = position[guess[places]]
    beyond = (everywhere - np.clip(everywhere, places[0], places[-1])) * np.sign(known[-1] - known[0])
    position[guess] = np.interp(everywhere, places, known) + 1e-3 * beyond
    order = np.argsort(position, kind="stable")
    if order[0] not in old:
        first = np.isin(order, old).argmax()
        order[0], order[first] = order[first], order[0]
    order = start.respecting(order, part.target.prior.known_rank)
    chain = part.new_chain(smaller.stream, order, float(np.clip(smaller.theta.mean(), 0.005, 0.3)))
    chain.bits[old], chain.allele[old], chain.frequency[old] = smaller.bits, smaller.allele, smaller.frequency
    chain.usual_error[:], chain.own_error[old] = smaller.usual_error, smaller.own_error
    chain.spacing[:] = smaller.spacing
    # Imputation skips what is frozen. What really was frozen is redrawn too, or it would pin its marker.
    chain.frozen[old] = ~smaller.frozen
    part.impute(chain, rng)
    return chain


def _settle(problem: Problem, chain: Chain, lod: Matrix, stages: int, passes: int, rng: Generator) -> None:
    """Markers first find their places by order moves alone, before their neighbours adapt to them."""
    schedule, even = tuning.warm_schedule(problem), focus.from_two_point(lod)
    placing = Schedule(peeled_steps=6 * schedule.peeled_steps, peeled_jumps=2 * schedule.peeled_jumps)
    placing = placing._replace(slides=0.3 * schedule.slides)
    for stage in [placing] + stages * [schedule]:
        tuning.note_positions(problem, chain)
        problem.run(chain, stage, even, 1, _PLACING if stage is placing else _STAGE, rng, tilted=False)
    problem.run(chain, rephasing(problem), even, 1, passes, rng, tilted=False)
    tuning.note_positions(problem, chain)


def rephasing(problem: Problem) -> Schedule:
    """Every flip in turn. A parent's phase that is wrong over a long run costs a crossover in each child."""
    return Schedule(flips=float(problem.flips.listed), offspring=1.0, loci=0.2 * problem.markers)
