"""Jumps between modes, and along the curved ridges that trajectories are slow to follow.

The few coordinates that hold the modes are drawn afresh from a mixture of normals fitted in warm-up. All the
others keep their residuals from a regression on those few, which is a shear and so has Jacobian 1.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from genomc.mcmc.diagnostics import Floats
from genomc.mcmc.hmc import Points, Target, points_at
from genomc.mcmc.kernels import accepts

MOST_COMPONENTS = 10
DRAWS_A_DIMENSION = 25  # for each component
SLACK = 1.15  # on each component's variance, since a proposal should be wider than its target


class Jumps(NamedTuple):
    """With no components there are no jumps."""

    slow: NDArray[np.int64]  # the coordinates that are drawn afresh
    shares: Floats  # by component
    centres: Floats
    whiteners: Floats  # (component, slow, slow): the inverse of each one's Cholesky factor
    shear: Floats  # (feature, dimension)


NO_JUMPS = Jumps(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0), np.empty(0))


def fit_jumps(position: Floats, slow: NDArray[np.int64], rng: Generator) -> Jumps:
    """From draws (chain, draw, dimension) that cover every mode, in any proportion."""
    draws = position.reshape(-1, position.shape[2])
    points, size = draws[:, slow], len(slow)
    count = int(np.clip(len(points) // (DRAWS_A_DIMENSION * max(size, 4)), 2, MOST_COMPONENTS))
    within = np.atleast_2d(
        np.cov((position - position.mean(1, keepdims=True)).reshape(draws.shape)[:, slow].T)
    )
    within += 1e-12 * np.eye(size)
    # Seeds far apart (k-means++), so that a mode with a single chain gets a component.
    whitened = points @ np.linalg.inv(np.linalg.cholesky(within)).T
    distances = [np.square(whitened - whitened[rng.integers(len(points))]).sum(1)]
    while len(distances) < count:
        nearest = np.min(distances, axis=0) + 1e-12
        distances.append(
            np.square(whitened - whitened[rng.choice(len(points), p=nearest / nearest.sum())]).sum(1)
        )
    membership = np.eye(count)[np.argmin(distances, axis=0)]
    for _ in range(20):
        sizes = membership.sum(0) + 1e-9
        centres = membership.T @ points / sizes[:, None]
        gaps = points - centres[:, None]
        scatter = (gaps * membership.T[:, :, None]).swapaxes(1, 2) @ gaps + size * within / 2
        whiteners = np.linalg.inv(np.linalg.cholesky(scatter / (sizes + size)[:, None, None]))
        parts = _log_parts(*map(torch.as_tensor, (points, sizes / len(points), centres, whiteners)))
        membership = parts.softmax(0).T.numpy()
    features = _features(torch.as_tensor(points)).numpy()
    features = features - features.mean(0)
    gram = features.T @ features
    shear = np.linalg.solve(gram + np.diag(1e-4 * np.diag(gram) + 1e-12), features.T @ draws)
    shear[:, slow] = np.eye(len(shear), size)
    shares = sizes / sizes.sum() + 0.2 / count
    return Jumps(slow, shares / shares.sum(), centres, whiteners / np.sqrt(SLACK), shear)


def _features(points: Tensor) -> Tensor:
    """The coordinates and, where they are few, their products."""
    if points.shape[1] > 11:
        return points
    return torch.cat([points, (points[:, :, None] * points[:, None]).flatten(1)], 1)


def _log_parts(points: Tensor, shares: Tensor, centres: Tensor, whiteners: Tensor) -> Tensor:
    """(component, point): the log density of each component times its share, up to a constant."""
    whitened = (points - centres[:, None]) @ whiteners.mT
    return (shares.log() + whiteners.diagonal(0, 1, 2).log().sum(1))[:, None] - whitened.square().sum(2) / 2


class Jumper:
    def __init__(self, jumps: Jumps, device: torch.device) -> None:
        self._jumps, self._device, self._factors = jumps, device, np.linalg.inv(jumps.whiteners)
        self._slow, *self._mixture, self._shear = (torch.as_tensor(part, device=device) for part in jumps)

    def step(self, points: Points, target: Target, rng: Generator) -> Points:
        jumps, chains = self._jumps, len(points.position)
        chosen = rng.choice(len(jumps.shares), chains, p=jumps.shares)
        noise = self._factors[chosen] @ rng.standard_normal((chains, len(jumps.slow), 1))
        fresh = torch.as_tensor(jumps.centres[chosen] + noise[:, :, 0], device=self._device)
        exponential = torch.as_tensor(rng.exponential(size=chains), device=self._device)
        both = torch.cat([points.position.index_select(1, self._slow), fresh])
        back, forth = _log_parts(both, *self._mixture).logsumexp(0).chunk(2)
        before, after = _features(both).chunk(2)
        proposal = points_at(target, points.position + (after - before) @ self._shear)
        return points.where(
            accepts(proposal.log_density - points.log_density + back - forth, exponential), proposal
        )
