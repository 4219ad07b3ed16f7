"""Warm-up for HMC: find the modes, then learn a dense metric and a step size."""

import math
import time
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from genomc.mcmc.diagnostics import Floats
from genomc.mcmc.hmc import HMCInfo, Points, Target, hmc_step, jump_step, mirror_step, points_at

WINDOWS = (10, 15, 25, 30)  # iterations; the metric is estimated again after each
FINAL_WINDOW = 12
CLIMB_STEPS = 50
TARGET_ACCEPTANCE = 0.87
TRAJECTORY = 1.7  # in posterior standard deviations
MOST_STEPS = 32
MIRROR_RATE = 0.3
WIDENING = 0.8
HOPELESS = 16.0  # a chain whose log density lies this far below the best is in no mode that counts
SAME_MODE = 3.5  # centres closer than this, in standard deviations, are one mode


class Tuning(NamedTuple):
    scale: Floats  # the lower Cholesky factor of the inverse mass matrix
    step_size: Floats  # by chain
    modes: Floats
    mirrors: Floats  # (mirror, dimension, dimension): relabellings that a chain may try


class Transition:
    """One iteration under a fixed metric: a trajectory, then any jump between modes or labels."""

    def __init__(self, target: Target, tuning: Tuning, device: torch.device) -> None:
        self._target, self._device = target, device
        self._scale, _, self._modes, self._mirrors = (
            torch.as_tensor(array, device=device) for array in tuning
        )

    def trajectory(self, points: Points, step_size: Floats, rng: Generator) -> tuple[Points, HMCInfo]:
        steps = min(max(int(TRAJECTORY / np.median(step_size) + rng.random()), 1), MOST_STEPS)
        # Jitter breaks periodic orbits, and its short steps free a chain from a narrow neck.
        jittered = torch.as_tensor(step_size * rng.uniform(0.7, 1.3, len(step_size)), device=self._device)
        return hmc_step(points, self._target, self._scale, jittered, steps, rng)

    def relabel(self, points: Points, rng: Generator) -> Points:
        return mirror_step(points, self._target, self._mirrors, rng) if len(self._mirrors) else points

    def step(self, points: Points, step_size: Floats, rng: Generator) -> tuple[Points, HMCInfo]:
        points, info = self.trajectory(points, step_size, rng)
        if len(self._modes) > 1:
            points = jump_step(points, self._target, self._scale, self._modes, rng)
        return self.relabel(points, rng) if rng.random() < MIRROR_RATE else points, info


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


def warm_up(
    target: Target, starts: Tensor, chains: int, mirrors: Floats, rng: Generator, deadline: float
) -> tuple[Points, Tuning]:
    """Turn scattered starts, as many as the chains or more, into chains spread over the modes that count."""
    device = starts.device
    optima = climb(target, starts)
    scale = _curvature_scale(target, optima.position[optima.log_density.argmax()])
    chosen = _far_apart(_host(optima.position), _host(optima.log_density), scale, chains)
    points = points_at(target, optima.position[chosen])
    tuning = Tuning(scale, np.full(chains, 0.3), np.empty((0, starts.shape[1])), mirrors)
    for index, length in enumerate((*WINDOWS, FINAL_WINDOW)):
        transition, step_size, history = Transition(target, tuning, device), tuning.step_size, []
        for iteration in range(length):
            # A window measures each mode from the chains in it, so they stay there while it looks.
            if iteration < length // 4:
                points = transition.relabel(points, rng)
            move = transition.step if index == len(WINDOWS) else transition.trajectory
            points, info = move(points, step_size, rng)
            if time.monotonic() > deadline:
                return points, tuning
            miss = _host(info.acceptance) - TARGET_ACCEPTANCE
            # At first each chain has its own step, so that one that starts on a cliff can leave it.
            step_size = step_size * np.exp(miss if index == 0 else miss.mean() * 2 / (2 + iteration) ** 0.6)
            history.append([_host(part) for part in points])
        step_size = np.full(chains, np.median(step_size))
        if index == len(WINDOWS):
            return points, tuning._replace(step_size=step_size)
        position, log_density, gradient = (
            np.stack(part[length // 4 :], 1) for part in zip(*history, strict=True)
        )
        level = log_density.mean(1)
        alive = np.flatnonzero(level > level.max() - HOPELESS)
        position, gradient = position[alive], gradient[alive]
        scale = _fisher_scale(position, gradient, tuning.scale)
        tuning = Tuning(scale, step_size, _modes(position, gradient, scale), mirrors)
        points = points_at(target, points.position[np.resize(alive, chains)])
    raise AssertionError("the last window returns")


def _host(tensor: Tensor) -> Floats:
    return tensor.cpu().numpy()


def _curvature_scale(target: Target, optimum: Tensor) -> Floats:
    """A first metric from the Hessian, with no direction wider than the unit scale of the coordinates."""
    nudge = 0.01 * torch.eye(len(optimum), dtype=optimum.dtype, device=optimum.device)
    gradients = _host(target(torch.cat([optimum - nudge, optimum + nudge]))[1].nan_to_num(0.0, 0.0, 0.0))
    hessian = np.subtract(*np.split(gradients, 2)) / 0.02
    curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    return np.linalg.cholesky(axes / np.maximum(np.abs(curvature), 1.0) @ axes.T)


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


def _modes(position: Floats, gradient: Floats, scale: Floats) -> Floats:
    """The centres of the groups that the chains fall into."""
    # A Newton step from a chain's mean cancels most of that mean's noise.
    centres = position.mean(1) + gradient.mean(1) @ scale @ scale.T
    whitened = np.linalg.solve(scale, centres.T).T
    groups: list[list[int]] = []
    for chain, centre in enumerate(whitened):
        near = [group for group in groups if np.linalg.norm(whitened[group].mean(0) - centre) < SAME_MODE]
        if near:
            near[0].append(chain)
        else:
            groups.append([chain])
    return np.array([centres[group].mean(0) for group in groups])
