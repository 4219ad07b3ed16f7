"""What the chains learn from one another, each time that their draws double. None of it changes the target.

Effort goes to the few pairs of markers that mix slowly, and to the few crossovers that hold them up.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from genomc.linkage.convergence import Orders, forward_theta, mean_positions
from genomc.linkage.focus import added_variance, cumulative
from genomc.linkage.problem import Problem
from genomc.linkage.sampler.jit import Bits, Floats, Ints, unpack
from genomc.linkage.sampler.library import Flags
from genomc.linkage.sampler.repertoire import share_flips
from genomc.linkage.sampler.state import Chain
from genomc.linkage.tuning import pair_thetas

_SLOW_PASS, _FARTHEST_PASS = 0.005, 4
_EXPLORING, _REMEMBERED = 0.3, 0.4
_EVER_PRONE, _MORE_REFITS = 0.005, 50
_LIKELY_CROSSOVER = 0.25
_SLOW_PAIRS, _NEAR = 25, 3
_SOME = 40  # draws, where a rough mean will do
# A crossover that explains more of a pair's order than this is more likely to follow it than to hold it.
_ENOUGH = 0.1


def pool(
    problem: Problem, chains: Sequence[Chain], orders: Orders, theta: NDArray[np.float32], difficulty: Floats
) -> None:
    """`orders` and `theta` are recent draws of these chains."""
    position = mean_positions(orders, theta)
    filled = [min(int(chain.age[0]), len(chain.past_order)) for chain in chains]
    past_order = np.concatenate([chain.past_order[:n] for chain, n in zip(chains, filled, strict=True)])
    past_bits = np.concatenate([chain.past_bits[:n] for chain, n in zip(chains, filled, strict=True)])
    crossed_at = past_bits[:, orders.best[1:]] ^ past_bits[:, orders.best[:-1]]
    tried, crossed = np.sum([chain.flips for chain in chains], axis=0).T
    flip_effort = cumulative(np.sqrt((crossed + 0.02) / (tried + 1)))
    cell_effort = _cell_effort(chains[0], orders, past_order, crossed_at)
    pass_effort = _pass_effort(chains, orders) if chains[0].passes.size else chains[0].pass_effort
    doubted = np.any([chain.doubted for chain in chains], axis=0)
    recombinant = _recombinant_children(problem, orders.best, crossed_at)
    refit_effort, more_refits = _refits(problem, chains, difficulty)
    share_flips(chains)
    if chains[0].pair_theta.size:
        pair_theta = pair_thetas(past_bits[:: 1 + len(past_bits) // _SOME], chains[0].crossovers.size)
        pair_theta = _as_neighbours(orders, theta, pair_theta)
        for chain in chains:
            chain.pair_theta[:] = pair_theta
    for chain in chains:
        chain.position[:], chain.flip_effort[:] = position, flip_effort
        chain.pass_effort[:], chain.refit_effort[:] = pass_effort, refit_effort
        chain.more_refits[0] = more_refits
        _aim(chain, cell_effort)
        if problem.settings.error_rate != 0:
            chain.doubted[:] = problem.library.affordable([doubted | recombinant, doubted, chain.doubted])


def _as_neighbours(orders: Orders, theta: NDArray[np.float32], otherwise: Floats) -> Floats:
    """(marker, marker): the mean θ of the draws in which they are neighbours, as they will be when a move
    needs it. For a marker with two likely places, the mean of all draws would suit neither."""
    order = np.argsort(orders.rank, axis=2)
    pair = (order[..., :-1] * len(otherwise) + order[..., 1:]).ravel()
    seen, total = (
        np.bincount(pair, weights, otherwise.size).reshape(otherwise.shape)
        for weights in (None, forward_theta(orders, theta).mean(axis=3).ravel())
    )
    return (total + total.T + otherwise) / (seen + seen.T + 1)


def nearby_passes(order: Ints) -> Floats:
    """(marker, other): the weight of each pass before any has been tried."""
    rank = np.argsort(order)
    apart = np.abs(rank[:, None] - rank)
    return 0.02 * (apart > 0) / np.maximum(apart, 1) ** 3


def _pass_effort(chains: Sequence[Chain], orders: Orders) -> Floats:
    """Explore with the passes that succeed, but only just. Spend the rest where slow mixing has been seen."""
    best = orders.best
    tried, expected = np.sum([chain.passes for chain in chains], axis=0).T.reshape(2, best.size, best.size)
    chance = expected / (tried + 1)
    exploring = chance * _SLOW_PASS**0.5 / (chance + _SLOW_PASS) ** 1.5 + nearby_passes(best)
    used, need = np.diff(chains[0].pass_effort, prepend=0).reshape(chance.shape), np.zeros_like(chance)
    for apart in range(1, min(_FARTHEST_PASS + 1, best.size)):
        a, b = best[:-apart], best[apart:]
        need[a, b] = need[b, a] = (
            (added_variance(orders, apart) + 1e-6) * (used[a, b] + used[b, a]) ** 0.5 / apart
        )
    need *= (chance + 1e-6) / (chance + chance.T + 2e-6)
    fresh = _EXPLORING * exploring / exploring.sum() + (1 - _EXPLORING) * need / need.sum()
    return cumulative((_REMEMBERED * used + (1 - _REMEMBERED) * fresh).ravel())


def _refits(problem: Problem, chains: Sequence[Chain], difficulty: Floats) -> tuple[Floats, float]:
    """Favour the slow markers that are prone to error at some times and not at others. Also returns how many
    refits to add for them: at most about as many as would take a sweep's time."""
    prone = sum(chain.prone for chain in chains) / max(sum(chain.tallied[0] for chain in chains), 1)
    need = difficulty[:, None] / difficulty.sum() * (4 * prone * (1 - prone) + _EVER_PRONE)
    most = min(problem.markers * (1 + 4 * problem.library.is_cheap().mean()), _MORE_REFITS)
    effort = _EXPLORING / need.size + (1 - _EXPLORING) * need / need.sum()
    return cumulative(effort.ravel()), most * need.sum()


def _cell_effort(chain: Chain, orders: Orders, past: NDArray[np.int16], crossed: Bits) -> Floats:
    """(marker, meiosis): favour the crossovers that explain the order of a slow pair nearby."""
    best, meioses = orders.best, chain.meiosis_weight.size
    rank = np.argsort(past, axis=1)[:, best]
    forward = (rank - rank.mean()) @ np.arange(best.size) > 0
    in_order = (rank[:, :-1] < rank[:, 1:]) == forward[:, None]
    slowness, need = added_variance(orders, 1) ** 1.5, np.zeros((best.size, meioses))
    for pair in np.argsort(-slowness, kind="stable")[:_SLOW_PAIRS]:
        near = np.arange(max(pair - _NEAR, 0), min(pair + _NEAR + 1, best.size - 1))
        events, order = unpack(np.ascontiguousarray(crossed[:, near]), meioses), in_order[:, pair]
        share = events.sum(axis=0, dtype=np.int32) / order.size
        covariance = events[order].sum(axis=0, dtype=np.int32) / order.size - order.mean() * share
        explained = covariance**2 / (share * (1 - share) + 0.005)
        merit = (explained / (order.var() + 0.01)).clip(max=_ENOUGH) ** 1.5
        for side in range(2):
            need[best[near + side]] += slowness[pair] * merit / (merit.sum() + _ENOUGH**1.5)
    need *= (1 - _REMEMBERED) / max(need.sum(), 1e-300)
    np.add.at(need, tuple(chain.cells.T), _REMEMBERED * np.diff(chain.cell_effort, prepend=0))
    return need


def _aim(chain: Chain, effort: Floats) -> None:
    cells = np.argpartition(-effort, min(len(chain.cells), effort.size - 1), axis=None)[: len(chain.cells)]
    if (weights := effort.flat[cells]).any():
        chain.cells[: cells.size] = np.column_stack(np.unravel_index(cells, effort.shape))
        chain.cell_effort[:] = cumulative(np.pad(weights, (0, len(chain.cells) - cells.size)))
        chain.meiosis_weight[:] = effort.sum(axis=0) / effort.sum() + _EXPLORING / effort.shape[1]


def _recombinant_children(problem: Problem, best: Ints, crossed: Bits) -> Flags:
    """(marker, person): calls that a crossover rests on. Another order may need one of them to be wrong."""
    families, recombinant = problem.target.families, np.zeros_like(problem.doubted)
    some = crossed[:: 1 + len(crossed) // _SOME]
    times = reduce(np.add, (unpack(np.ascontiguousarray(draw), families.gene.size) for draw in some))
    rank, meiosis = np.nonzero(times > _LIKELY_CROSSOVER * len(some))
    recombinant[best[np.stack([rank, rank + 1])], families.gene[meiosis] // 2] = True
    return recombinant & (np.diff(families.first_child) == 0)
