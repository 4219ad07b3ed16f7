"""The normalising constant of a sampled density, by bridge sampling."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from genomc.mcmc.diagnostics import Floats, mcse

FOLDS = 4


class LogEvidence(NamedTuple):
    value: float
    mcse: float


def log_evidence(
    position: Floats,
    log_density: Floats,
    density_at: Callable[[Floats], Floats],
    rng: Generator,
    weights: Floats | float = 1.0,
) -> LogEvidence:
    """Bridge the draws (chain, draw, dimension) to a normal distribution fitted to them.

    Each chain is bridged to a fit that it had no part in, since a fit flatters its own draws. Draws of a
    nearby density need importance `weights` that average 1.
    """
    chains, length, dimension = position.shape
    folds = np.arange(chains) % FOLDS
    at_draws, at_reference = np.empty((2, chains, length))
    for fold in np.unique(folds):
        held_out = folds == fold
        training = position[~held_out].reshape(-1, dimension)
        centre = training.mean(0)
        factor = np.linalg.cholesky(np.atleast_2d(np.cov(training.T)) + 1e-9 * np.eye(dimension))
        constant = np.log(np.diag(factor)).sum() + dimension / 2 * math.log(2 * math.pi)
        whitened = (position[held_out] - centre) @ np.linalg.inv(factor).T
        at_draws[held_out] = log_density[held_out] + np.square(whitened).sum(2) / 2 + constant
        noise = rng.standard_normal(whitened.shape)
        density = density_at((centre + noise @ factor.T).reshape(-1, dimension)).reshape(-1, length)
        at_reference[held_out] = np.fmax(density, -np.inf) + np.square(noise).sum(2) / 2 + constant

    def logistic(log_odds: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -log_odds))

    value = float(np.median(at_draws))
    for _ in range(100):
        towards, back = logistic(at_reference - value), logistic(value - at_draws) * weights
        change = math.log(max(towards.mean(), 1e-300) / back.mean())
        value += change
        if abs(change) < 1e-6:
            break
    variance = (
        towards.var() / towards.size / max(towards.mean() ** 2, 1e-300) + (mcse(back) / back.mean()) ** 2
    )
    return LogEvidence(value, math.sqrt(variance))
