"""Hamiltonian Monte Carlo on a batch of chains, on any torch device.

Nothing in a trajectory reads a value back from the device: the number of steps and all randomness are
drawn on the host beforehand.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor

from genomc.mcmc.kernels import accepts

# Positions (chain, dimension), in float64, to log densities (chain,) and their gradients.
Target = Callable[[Tensor], tuple[Tensor, Tensor]]

DIVERGENCE = 1000.0  # an energy error this large means that the integrator left the posterior


class Points(NamedTuple):
    """Where the chains are, with what the next step needs."""

    position: Tensor
    log_density: Tensor
    gradient: Tensor

    def where(self, moved: Tensor, proposal: "Points") -> "Points":
        return Points(
            torch.where(moved[:, None], proposal.position, self.position),
            torch.where(moved, proposal.log_density, self.log_density),
            torch.where(moved[:, None], proposal.gradient, self.gradient),
        )


class HMCInfo(NamedTuple):
    acceptance: Tensor  # probability, by chain
    divergent: Tensor


def with_gradient(log_density: Callable[[Tensor], Tensor]) -> Target:
    """Make a target of a log density written in torch, by automatic differentiation."""

    def target(position: Tensor) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            leaf = position.detach().requires_grad_()
            value = log_density(leaf)
            return value.detach(), torch.autograd.grad(value.sum(), leaf)[0]

    return target


def points_at(target: Target, position: Tensor) -> Points:
    return Points(position, *target(position))


def hmc_step(
    points: Points, target: Target, scale: Tensor, step_size: Tensor, steps: int, rng: Generator
) -> tuple[Points, HMCInfo]:
    """One leapfrog trajectory for each chain. `scale` @ `scale`.T is the inverse mass matrix."""
    position, device = points.position, points.position.device
    momentum = torch.as_tensor(rng.standard_normal(position.shape), device=device)
    exponential = torch.as_tensor(rng.exponential(size=len(position)), device=device)
    size = step_size[:, None]
    energy = momentum.square().sum(1) / 2 - points.log_density
    proposal = points
    for step in range(steps):
        momentum = momentum.addcmul(proposal.gradient @ scale, size, value=1.0 if step else 0.5)
        proposal = points_at(target, proposal.position.addcmul(momentum @ scale.T, size))
    momentum = momentum.addcmul(proposal.gradient @ scale, size, value=0.5)
    log_ratio = energy - (momentum.square().sum(1) / 2 - proposal.log_density)
    info = HMCInfo(log_ratio.clamp(max=0).exp().nan_to_num(0.0), ~(log_ratio > -DIVERGENCE))
    return points.where(accepts(log_ratio, exponential), proposal), info


def mirror_step(points: Points, target: Target, mirrors: Tensor, rng: Generator) -> Points:
    """Propose each chain's image in one of some matrices, each of which is its own inverse."""
    chains, device = len(points.position), points.position.device
    chosen = mirrors[torch.as_tensor(rng.integers(len(mirrors), size=chains), device=device)]
    exponential = torch.as_tensor(rng.exponential(size=chains), device=device)
    proposal = points_at(target, (chosen * points.position[:, None]).sum(2))
    return points.where(accepts(proposal.log_density - points.log_density, exponential), proposal)
