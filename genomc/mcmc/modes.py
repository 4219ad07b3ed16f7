"""Finding the modes of a density, and what their shape tells without any sampling."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from genomc.mcmc.diagnostics import Floats
from genomc.mcmc.hmc import Points, Target, points_at

CLIMB_STEPS = 50
ROUGH_DRAWS = 128


def climb(target: Target, position: Tensor, steps: int = CLIMB_STEPS) -> Points:
    """Move each start uphill with Adam, and return the best point that each reached."""
    best = current = points_at(target, position)
    best = best._replace(log_density=best.log_density.nan_to_num(-math.inf, neginf=-math.inf))
    mean, square = torch.zeros_like(position), torch.zeros_like(position)
    for step in range(steps):
        gradient = current.gradient.nan_to_num(0.0, 0.0, 0.0)
        mean, square = mean.lerp(gradient, 0.3), square.lerp(gradient.square(), 0.15)
        rate = 0.25 * (1 - step / steps) ** 1.5 + 0.004
        current = points_at(target, current.position + rate * mean / (square.sqrt() + 1e-8))
        best = best.where(current.log_density > best.log_density, current)
    return best


def curvature_scale(target: Target, optimum: Tensor) -> Floats:
    """A first metric from the Hessian, with no direction wider than the unit scale of the coordinates."""
    nudge = 0.01 * torch.eye(len(optimum), dtype=optimum.dtype, device=optimum.device)
    gradients = (
        target(torch.cat([optimum - nudge, optimum + nudge]))[1].nan_to_num(0.0, 0.0, 0.0).cpu().numpy()
    )
    hessian = np.subtract(*np.split(gradients, 2)) / 0.02
    curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    return np.linalg.cholesky(axes / np.maximum(np.abs(curvature), 1.0) @ axes.T)


def rough_log_evidence(
    target: Target, starts: Tensor, density_at: Callable[[Floats], Floats], rng: Generator
) -> float:
    """The log normalising constant to a few units, by importance sampling around the best mode."""
    optima = climb(target, starts)
    best = optima.position[optima.log_density.argmax()]
    scale, noise = curvature_scale(target, best), rng.standard_normal((ROUGH_DRAWS, len(best)))
    density = np.fmax(density_at(best.cpu().numpy() + noise @ scale.T), -np.inf)
    volume = np.log(np.diag(scale)).sum() + len(best) / 2 * math.log(2 * math.pi)
    return float(np.logaddexp.reduce(density + np.square(noise).sum(1) / 2) + volume - math.log(ROUGH_DRAWS))
