"""Which markers the proposals favour, and where they send them. None of this changes the target.

On a long map a few markers mix far more slowly than the rest, and a weak one may fit in two distant places.
The draws of all chains show both, so the focus is renewed each time that their number doubles.
"""

import numpy as np
from numpy.typing import NDArray

from genomc.linkage.convergence import Orders, batch_error, in_order
from genomc.linkage.sampler.jit import Floats, Ints
from genomc.linkage.sampler.state import Focus
from genomc.linkage.settings import FEW_MARKERS
from genomc.linkage.twopoint import Matrix

_PARTNERS, _FROM_TWO_POINT = 16, 2
_EVEN_SHARE = 0.35
_MOST_SEEN = 1_000_000
_LEAST_REACH, _MOST_REACH = 3, 64


def from_two_point(lod: Matrix) -> Focus:
    """Even effort, and for partners the markers that each is most surely linked to."""
    markers = len(lod)
    strength = np.where(np.eye(markers, dtype=bool), np.inf, -lod)
    count = int(np.clip(markers // 3, 1, _PARTNERS))
    partners = np.argpartition(strength, count - 1, axis=1)[:, :count]
    reach = np.full(markers, np.clip(markers // 20, _LEAST_REACH + 1, _MOST_REACH // 2))
    return Focus(cumulative(np.ones(markers)), np.ascontiguousarray(partners), reach)


def from_draws(orders: Orders, first: Focus, difficulty: Floats) -> Focus:
    """Partners are each marker's neighbours in draws from every chain, and a few of the `first` ones."""
    markers = orders.best.size
    rank = orders.rank.reshape(-1, markers)
    reach = np.clip(2 + 2 * rank.std(axis=0), _LEAST_REACH, _MOST_REACH).astype(np.int64)
    partners = np.hstack(
        [first.partners[:, :_FROM_TWO_POINT], _neighbours(rank, _PARTNERS - _FROM_TWO_POINT)]
    )
    effort = _EVEN_SHARE / markers + (1 - _EVEN_SHARE) * difficulty / difficulty.sum()
    return Focus(cumulative(effort), partners, reach)


def _neighbours(rank: NDArray[np.int16], count: int) -> Ints:
    """(marker, count): a systematic sample of each marker's neighbours in the (draw, marker) ranks, by the
    square root of how often they are seen, so that a rare place is tried too."""
    markers = rank.shape[1]
    order = np.argsort(rank[:: 1 + rank.size // _MOST_SEEN], axis=1)
    a, b = order[:, :-1].ravel(), order[:, 1:].ravel()
    pairs, seen = np.unique(np.concatenate([a * markers + b, b * markers + a]), return_counts=True)
    weight, marker = np.sqrt(seen), pairs // markers
    share = np.cumsum(weight / np.bincount(marker, weight)[marker])
    return (
        pairs[np.searchsorted(share, np.arange(markers)[:, None] + (np.arange(count) + 0.5) / count)]
        % markers
    )


def difficulty_of(orders: Orders, used: Focus) -> Floats:
    """For each marker, the variance that slow mixing adds to its order with its neighbours, had the effort
    been even."""
    by_rank = np.convolve(added_variance(orders, 1), [0.25, 1, 1, 0.25])[1:-1] + 1e-3
    return by_rank[np.argsort(orders.best)] * np.diff(used.effort, prepend=0) * orders.best.size


def added_variance(orders: Orders, apart: int) -> Floats:
    """What slow mixing adds, for the order of each pair that is so far apart in the best map."""
    events = in_order(orders, apart)
    chance = events.mean(axis=(0, 1))
    added = np.maximum(batch_error(events, 3) ** 2 * events[..., 0].size - 2 * chance * (1 - chance), 0)
    if orders.best.size > FEW_MARKERS:
        # R-hat, which is what a long map waits for, sets that against the event's own variance.
        added /= np.maximum(4 * chance * (1 - chance), 0.25)
    return added


def cumulative(weights: Floats) -> Floats:
    return np.cumsum(weights, axis=-1) / weights.sum(axis=-1, keepdims=True)
