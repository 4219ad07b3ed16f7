"""Warm-up for HMC: find the modes, then learn a dense metric and a step size."""

import time
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from genomc.mcmc.diagnostics import Floats
from genomc.mcmc.hmc import HMCInfo, Points, Target, hmc_step, mirror_step, points_at
from genomc.mcmc.jumps import NO_JUMPS, Jumper, Jumps, fit_jumps
from genomc.mcmc.modes import climb, curvature_scale

WINDOWS = (10, 15, 25, 30)  # iterations; the metric is estimated again after each
FINAL_WINDOW = 12
TARGET_ACCEPTANCE = 0.87
TRAJECTORY = 1.7  # in posterior standard deviations
MOST_STEPS = 32
MIRROR_RATE = 0.3
WIDENING = 0.8
HOPELESS = 16.0  # a chain whose log density lies this far below the best is in no mode that counts
STICKY = 6.0  # an autocorrelation time above this calls for jumps
JUMP_WINDOWS = (40, 80)
JUMPS_AN_ITERATION = 2


class Tuning(NamedTuple):
    scale: Floats  # the lower Cholesky factor of the inverse mass matrix
    step_size: Floats  # by chain
    mirrors: Floats  # (mirror, dimension, dimension): relabellings that a chain may try
    jumps: Jumps


class Transition:
    """One iteration under a fixed metric: a trajectory, then any jumps between modes or labels."""

    def __init__(self, target: Target, tuning: Tuning, device: torch.device) -> None:
        self._target, self._device = target, device
        self._scale, self._mirrors = (
            torch.as_tensor(a, device=device) for a in (tuning.scale, tuning.mirrors)
        )
        self._jumper = Jumper(tuning.jumps, device) if len(tuning.jumps.shares) else None

    def step(self, points: Points, step_size: Floats, rng: Generator) -> tuple[Points, HMCInfo]:
        steps = min(max(int(TRAJECTORY / np.median(step_size) + rng.random()), 1), MOST_STEPS)
        # Jitter breaks periodic orbits, and its short steps free a chain from a narrow neck.
        jittered = torch.as_tensor(step_size * rng.uniform(0.7, 1.3, len(step_size)), device=self._device)
        points, info = hmc_step(points, self._target, self._scale, jittered, steps, rng)
        for jumper in [self._jumper] * JUMPS_AN_ITERATION if self._jumper else ():
            points = jumper.step(points, self._target, rng)
        if len(self._mirrors) and rng.random() < MIRROR_RATE:
            points = mirror_step(points, self._target, self._mirrors, rng)
        return points, info


class WarmUp:
    """Turns scattered starts, as many as the chains or more, into chains spread over the modes that count."""

    def __init__(self, target: Target, starts: Tensor, chains: int, mirrors: Floats, rng: Generator) -> None:
        self._target, self._rng, self._chains = target, rng, chains
        optima = climb(target, starts)
        scale = curvature_scale(target, optima.position[optima.log_density.argmax()])
        chosen = _far_apart(_host(optima.position), _host(optima.log_density), scale, chains)
        self.points = points_at(target, optima.position[chosen])
        self.tuning = Tuning(scale, np.full(chains, 0.3), mirrors, NO_JUMPS)

    def run(self, slow: NDArray[np.int64], deadline: float) -> None:
        """`slow` lists the coordinates in which there may be several modes."""
        seen: list[Floats] = []
        for index, length in enumerate(WINDOWS):
            # At first each chain has its own step, so that one that starts on a cliff can leave it.
            history = self._window(length, deadline, pooled=index > 0)
            if len(history) < length:
                return
            position, log_density, gradient = _by_chain(history[length // 4 :])
            level = log_density.mean(1)
            alive = np.resize(np.flatnonzero(level > level.max() - HOPELESS), self._chains)
            gradient = gradient[alive]
            self.tuning = self.tuning._replace(
                scale=_fisher_scale(position[alive], gradient, self.tuning.scale)
            )
            self.points = Points(*(part[alive] for part in self.points))
            seen = [earlier[alive] for earlier in (*seen[-1:], position)]
        latest = np.hstack(seen)
        for length in JUMP_WINDOWS:
            if _autocorrelation_time(latest[..., slow]) < STICKY:
                break
            # With jumps to cover the distances, trajectories need only suit the local curvature.
            self.tuning = self.tuning._replace(
                scale=_gradient_scale(gradient, self.tuning.scale),
                jumps=fit_jumps(np.hstack(seen), slow, self._rng),
            )
            latest, _, gradient = _by_chain(self._window(length, deadline))
            seen.append(latest)
        if len(self.tuning.jumps.shares):
            self.tuning = self.tuning._replace(jumps=fit_jumps(np.hstack(seen), slow, self._rng))
        else:
            self._window(FINAL_WINDOW, deadline)

    def _window(self, length: int, deadline: float, *, pooled: bool = True) -> list[list[Floats]]:
        """Iterate while the step size adapts. Past the deadline, only once."""
        transition = Transition(self._target, self.tuning, self.points.position.device)
        step_size, history = self.tuning.step_size, []
        for iteration in range(length):
            self.points, info = transition.step(self.points, step_size, self._rng)
            miss = _host(info.acceptance) - TARGET_ACCEPTANCE
            step_size = step_size * np.exp(miss.mean() * 2 / (2 + iteration) ** 0.6 if pooled else miss)
            history.append([_host(part) for part in self.points])
            if time.monotonic() > deadline:
                break
        self.tuning = self.tuning._replace(step_size=np.full(self._chains, np.median(step_size)))
        return history


def _by_chain(history: list[list[Floats]]) -> list[Floats]:
    return [np.stack(part, 1) for part in zip(*history, strict=True)]


def _autocorrelation_time(position: Floats) -> float:
    """The longest among the coordinates, from how much the chains' means differ."""
    return float(
        (position.shape[1] * position.mean(1).var(0, ddof=1) / (position.var((0, 1)) + 1e-300)).max()
    )


def _host(tensor: Tensor) -> Floats:
    return tensor.cpu().numpy()


def _far_apart(position: Floats, log_density: Floats, scale: Floats, count: int) -> list[int]:
    """The best optimum, then again and again the one farthest from those chosen."""
    if not np.isfinite(log_density.max()):
        raise FloatingPointError("the log density is not finite at any start")
    alive = np.flatnonzero(log_density > log_density.max() - 1.5 * HOPELESS)
    whitened = np.linalg.solve(scale, position[alive].T).T
    distances = np.linalg.norm(whitened[:, None] - whitened, axis=2)
    chosen = [int(log_density[alive].argmax())]
    while len(chosen) < min(count, len(alive)):
        chosen.append(int(distances[chosen].min(0).argmax()))
    return np.resize(alive[chosen], count).tolist()


def _fisher_scale(position: Floats, gradient: Floats, scale: Floats) -> Floats:
    """The geometric mean of the draws' covariance and the inverse of the gradients' covariance.

    For a normal target it is exact once the draws span the space. Each chain is centred on its own mean, so
    that separate modes do not stretch it; both covariances shrink a little towards the present metric.
    """

    def covariance(values: Floats, shrinkage: float) -> Floats:
        centred = (values - values.mean(1, keepdims=True)).reshape(-1, values.shape[2])
        return (centred.T @ centred + shrinkage * np.eye(len(scale))) / len(centred)

    def power(matrix: Floats, exponent: float) -> Floats:
        values, axes = np.linalg.eigh(matrix)
        return axes * np.maximum(values, 1e-12) ** exponent @ axes.T

    position, gradient = position @ np.linalg.inv(scale).T, gradient @ scale
    of_draws, of_gradients = covariance(position, 5), covariance(gradient, 5)
    root, inverse_root = power(of_gradients, 0.5), power(of_gradients, -0.5)
    metric = inverse_root @ power(root @ of_draws @ root, 0.5) @ inverse_root
    # That mean is too narrow along skewed directions, which are then the slowest. What the gradients fail to
    # predict of the draws measures by how much, and is zero for a normal target.
    metric += WIDENING * covariance(position + gradient @ metric, 0)
    return np.linalg.cholesky(scale @ metric @ scale.T)


def _gradient_scale(gradient: Floats, scale: Floats) -> Floats:
    """The inverse of the gradients' covariance, which is the mean curvature however many modes there are."""
    whitened = gradient.reshape(-1, len(scale)) @ scale
    prior = 2 * len(scale)
    curvature = (whitened.T @ whitened + prior * np.eye(len(scale))) / (len(whitened) + prior)
    return np.linalg.cholesky(scale @ np.linalg.inv(curvature) @ scale.T)
