"""The best order of a set of draws, and whether the chains agree on it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.linkage.distances import to_morgans
from genomc.linkage.sampler.jit import Floats, Ints
from genomc.linkage.settings import FEW_MARKERS
from genomc.mcmc import Assessment, Draws

LEADING = 20
_BATCHES = 10
# The commonest order is the best map once it has this much probability; below, the mean ranks are.
_MODAL_AMONG_FEW, _MODAL_AMONG_MANY = 0.02, 0.2


class Orders(NamedTuple):
    """Draws of an order, which is one with its reverse, all turned the same way."""

    rank: NDArray[np.int16]
    """(chain, draw, marker)."""
    turned: NDArray[np.bool_]
    """(chain, draw): which draws were reversed."""
    label: Ints
    """(chain, draw): 0 for the commonest order, 1 for the next and so on."""
    best: Ints
    modal: bool
    """Whether `best` is the commonest order."""


def read_orders(order: NDArray[np.int16], known_rank: Ints) -> Orders:
    markers = order.shape[2]
    rank = np.empty_like(order)
    np.put_along_axis(rank, order, np.arange(markers, dtype=order.dtype), axis=2)
    known = np.flatnonzero(known_rank >= 0)
    if known.size > 2:
        turned = rank[:, :, known[known_rank[known].argmin()]] > rank[:, :, known[known_rank[known].argmax()]]
    else:
        # Whole numbers keep the sums exact, so that equal draws are always turned alike.
        reference = 2 * rank[0, -1].astype(np.int64) - (markers - 1)
        for _ in range(2):
            lean = np.einsum("cdm,m->cd", rank, reference) * 2 - (markers - 1) * reference.sum()
            turned = np.where(lean == 0, order[:, :, 0] > order[:, :, -1], lean < 0)
            centred = np.einsum("cdm,cd->m", rank, 1 - 2 * turned) + (markers - 1) * turned.sum()
            reference = np.rint(16 * centred / turned.size).astype(np.int64) - 8 * (markers - 1)
    rank[turned] = markers - 1 - rank[turned]

    codes = np.einsum("cdm,m->cd", rank, np.random.default_rng(0).integers(2**63, size=markers))
    _, first, label, counts = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
    by_count = np.argsort(-counts, kind="stable")
    enough = _MODAL_AMONG_FEW if markers <= FEW_MARKERS else _MODAL_AMONG_MANY
    modal = bool(counts.max() >= enough * codes.size)
    places = rank.reshape(-1, markers)[first[by_count[0]]] if modal else rank.mean(axis=(0, 1))
    label = np.argsort(by_count)[label].reshape(codes.shape)
    return Orders(rank, turned, label, np.argsort(places, kind="stable"), modal)


def in_order(orders: Orders, apart: int = 1) -> NDArray[np.bool_]:
    """(chain, draw, pair): whether each pair that is so far apart in the best map is that way round."""
    placed = orders.rank[:, :, orders.best]
    return placed[:, :, :-apart] < placed[:, :, apart:]


def batch_error(values: NDArray[Any], batches: int = _BATCHES) -> Floats:
    """The Monte Carlo standard error of the mean of (chain, draw, ...) values, by batch means."""
    means = _batches(values, min(batches, values.shape[1])).mean(axis=1)
    return means.std(axis=0, ddof=1) / np.sqrt(len(means))


def split_rhat(values: NDArray[Any]) -> tuple[Floats, Floats]:
    """R-hat, and the largest distance of any half-chain's mean from the overall mean.

    Rank normalisation only rescales a 0/1 quantity, so for those this is the rank-normalised R-hat.
    """
    halves = _batches(values, 2)
    means, size = halves.mean(axis=1), halves.shape[1]
    spreads = means * (1 - means) if values.dtype == bool else halves.var(axis=1)
    within, between = spreads.mean(axis=0) * size / (size - 1), means.var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.where(between > 0, np.sqrt((size - 1) / size + between / within), 1.0)
    return rhat, np.abs(means - means.mean(axis=0)).max(axis=0)


def _batches(values: NDArray[Any], count: int) -> NDArray[Any]:
    size = values.shape[1] // count
    return values[:, -size * count :].reshape(-1, size, *values.shape[2:])


def lengths(draws: Draws) -> Floats:
    """(chain, draw): the sum of all recombination fractions."""
    return draws["theta"].sum(axis=(2, 3), dtype=np.float64)


def forward_theta(orders: Orders, theta: NDArray[np.float32]) -> NDArray[np.float32]:
    """(chain, draw, interval, sex), each draw turned as its order was."""
    return np.where(orders.turned[:, :, None, None], theta[:, :, ::-1], theta)


def mean_positions(orders: Orders, theta: NDArray[np.float32]) -> Floats:
    """Each marker's Morgans from the start of the map, averaged over the sexes and the draws."""
    steps = to_morgans(np.minimum(forward_theta(orders, theta).mean(axis=3), 0.4))
    along = np.pad(steps.cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
    return np.take_along_axis(along, orders.rank, axis=2).mean(axis=(0, 1), dtype=np.float64)


def lost_chains(draws: Draws) -> NDArray[np.intp]:
    """Chains whose map is longer than another's by far more than the posterior's own spread. They have many
    needless crossovers, from a reversed arm or a wrong phase, and hold next to none of the probability."""
    length = lengths(draws)
    # A chain that has been back among the others for a quarter of these draws is not lost.
    excess = _batches(length, 4).mean(axis=1).reshape(-1, 4).min(axis=1) - length.mean(axis=1).min()
    return np.flatnonzero(excess > np.median(length.std(axis=1)) * (0.5 + 4 / np.sqrt(length.shape[1])))


def assess(draws: Draws, known_rank: Ints, precision: float) -> Assessment:
    """Judge the leading orders, the order of each adjacent pair of the best map, and the map's length."""
    if draws["order"].shape[1] < 4:
        return Assessment(np.inf, np.inf)
    orders = read_orders(draws["order"], known_rank)
    events = np.concatenate([in_order(orders), orders.label[..., None] == np.arange(LEADING)], axis=2)
    rhat, distance = split_rhat(events)
    # One brief visit to a rare order gives a large R-hat, though every chain has its probability right.
    disputed = rhat[distance > precision]
    length = split_rhat(lengths(draws))[0]
    return Assessment(float(disputed.max(initial=max(float(length), 1.0))), float(batch_error(events).max()))
