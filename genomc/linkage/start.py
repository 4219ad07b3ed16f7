"""Orders for chains to start from, apart from one another."""

import numpy as np
from numpy.random import Generator
from scipy.linalg import eigh

from genomc.linkage.distances import to_morgans
from genomc.linkage.sampler.jit import Floats, Ints
from genomc.linkage.twopoint import Matrix

_CANDIDATES, _ITERATIONS = 3, 30
_JITTER = 0.02


def two_point_order(theta: Matrix, lod: Matrix) -> Ints:
    """Scale the two-point distances onto a line, from a few spectral starts, and keep the best fit."""
    weight = np.maximum(lod.astype(np.float64), 0) ** 2 + 1e-6
    np.fill_diagonal(weight, 0)
    distance = to_morgans(np.minimum(theta, 0.45))
    degree = weight.sum(axis=1)
    normalised = weight / np.sqrt(np.outer(degree, degree))
    vectors = eigh(normalised, subset_by_index=[len(lod) - 1 - _CANDIDATES, len(lod) - 2])[1]
    fits = [_scale(vector / np.sqrt(degree), distance, weight) for vector in vectors.T]
    return np.argsort(min(fits, key=lambda fit: fit[0])[1], kind="stable")


def _scale(start: Floats, distance: Floats, weight: Floats) -> tuple[float, Floats]:
    """Stress majorisation in one dimension. Returns the stress and the positions."""
    pull, degree = weight * distance, weight.sum(axis=1)
    position = np.argsort(np.argsort(start)).astype(np.float64)
    spans = np.abs(position[:, None] - position)
    position *= (pull * spans).sum() / (weight * spans**2).sum()
    for _ in range(_ITERATIONS):
        position = (weight @ position + (pull * np.sign(position[:, None] - position)).sum(axis=1)) / degree
    return float((weight * (np.abs(position[:, None] - position) - distance) ** 2).sum()), position


def jittered(order: Ints, rng: Generator) -> Ints:
    return order[np.argsort(np.arange(order.size) + rng.normal(0, 2 + _JITTER * order.size, order.size))]


def respecting(order: Ints, known_rank: Ints) -> Ints:
    """The same order, with the markers that have a rank sorted among their own places."""
    places = np.flatnonzero(known_rank[order] >= 0)
    ranks = known_rank[order[places]]
    direction = -1 if places.size and (places - places.mean()) @ ranks < 0 else 1
    result = order.copy()
    result[places] = order[places][np.argsort(direction * ranks)]
    return result
