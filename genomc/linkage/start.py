"""Orders for chains to start from, apart from one another."""

import numpy as np
from scipy.linalg import eigh

from genomc.linkage.distances import to_morgans
from genomc.linkage.sampler.jit import Floats, Ints
from genomc.linkage.twopoint import Matrix

_SHARPNESS, _ITERATIONS = (4, 12), 30


def two_point_order(theta: Matrix, lod: Matrix) -> Ints:
    """Scale the two-point distances onto a line, from spectral starts, and keep the best fit."""
    weight = np.maximum(lod.astype(np.float64), 0) ** 2 + 1e-6
    np.fill_diagonal(weight, 0)
    distance = to_morgans(np.minimum(theta, 0.45))
    starts = (_fiedler((1.0 - 2 * theta) ** power * (lod > 2)) for power in _SHARPNESS)
    fits = [_scale(start, distance, weight) for start in starts]
    return np.argsort(min(fits, key=lambda fit: fit[0])[1], kind="stable")


def _fiedler(similarity: Floats) -> Floats:
    # A little similarity between all markers keeps the vector from singling out a few loose ones.
    similarity = similarity.astype(np.float64) + 0.01 * similarity.mean() + 1e-9
    root = np.sqrt(similarity.sum(axis=1))
    second = len(similarity) - 2
    return eigh(similarity / np.outer(root, root), subset_by_index=[second, second])[1][:, 0] / root


def _scale(start: Floats, distance: Floats, weight: Floats) -> tuple[float, Floats]:
    """Stress majorisation in one dimension. Returns the stress and the positions."""
    pull, degree = weight * distance, weight.sum(axis=1)
    position = np.argsort(np.argsort(start)).astype(np.float64)
    spans = np.abs(position[:, None] - position)
    position *= (pull * spans).sum() / (weight * spans**2).sum()
    for _ in range(_ITERATIONS):
        position = (weight @ position + (pull * np.sign(position[:, None] - position)).sum(axis=1)) / degree
    return float((weight * (np.abs(position[:, None] - position) - distance) ** 2).sum()), position


def respecting(order: Ints, known_rank: Ints) -> Ints:
    """The same order, with the markers that have a rank sorted among their own places."""
    places = np.flatnonzero(known_rank[order] >= 0)
    ranks = known_rank[order[places]]
    direction = -1 if places.size and (places - places.mean()) @ ranks < 0 else 1
    result = order.copy()
    result[places] = order[places][np.argsort(direction * ranks)]
    return result
