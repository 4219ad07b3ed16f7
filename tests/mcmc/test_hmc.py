import math

import numpy as np
import pytest
import torch

from genomc import mcmc
from genomc.mcmc.bridge import log_evidence
from genomc.mcmc.devices import in_batches, repeatable
from genomc.mcmc.hamiltonian import HamiltonianModel
from genomc.mcmc.hmc import hmc_step, points_at, with_gradient
from genomc.mcmc.modes import rough_log_evidence


def run(log_density, dimension, spread=2.0, precision=0.05, **options):
    model = HamiltonianModel(
        with_gradient(log_density), lambda rng: rng.normal(0, spread, (16, dimension)), **options
    )
    with repeatable():
        return mcmc.sample(model, mcmc.Stopping(precision, max_draws=2000), streams=1, seed=1)


def assert_mean(draws, truth):
    assert np.all(np.abs(draws.mean((0, 1)) - truth) < 4 * mcmc.mcse(draws))


def test_a_dense_metric_is_learnt_and_the_evidence_is_right():
    factor = np.tril(np.ones((6, 6))) * np.logspace(0, -2, 6)
    whiten = torch.as_tensor(np.linalg.inv(factor))

    def log_density(x):
        return -(x @ whiten.T).square().sum(1) / 2

    result = run(log_density, 6)
    position, scale = result.draws["position"], result.states[0].scale
    assert result.converged
    assert not result.draws["divergent"].any()
    assert scale == pytest.approx(factor, rel=0.1, abs=0.01)
    assert_mean(position[..., :, None] * position[..., None, :], factor @ factor.T)
    evidence = log_evidence(
        position,
        result.draws["log_density"],
        lambda x: log_density(torch.as_tensor(x)).numpy(),
        np.random.default_rng(0),
    )
    assert evidence.mcse < 0.01
    assert abs(evidence.value - 3 * math.log(2 * math.pi) - np.linalg.slogdet(factor)[1]) < 4 * evidence.mcse


def test_the_rough_evidence_finds_a_distant_mode_and_its_volume():
    def log_density(x):
        return torch.logaddexp(-x.square().sum(1) / 2, 20 - (x - 4).square().sum(1) * 2)

    rng, starts = np.random.default_rng(0), torch.tensor([[0.0] * 5, [3.0] * 5], dtype=torch.float64)
    rough = rough_log_evidence(
        with_gradient(log_density), starts, lambda x: log_density(torch.as_tensor(x)).numpy(), rng
    )
    assert rough == pytest.approx(20 + 2.5 * math.log(math.pi / 2), abs=0.05)


def test_a_skewed_target_has_its_moments():
    result = run(lambda x: (2 * x - x.exp()).sum(1), 3, precision=0.02)
    assert_mean(np.exp(result.draws["position"]), 2)


def test_separate_modes_get_their_weights():
    def log_density(x):
        near, far = ((x - centre).square().sum(1) / (2 * sd**2) for centre, sd in ((-2, 0.2), (2, 0.25)))
        return torch.logaddexp(math.log(0.8 / 0.2**3) - near, math.log(0.2 / 0.25**3) - far)

    result = run(log_density, 3)
    assert result.converged
    assert_mean(result.draws["position"][..., 0] > 0, 0.2)


def test_mirrors_carry_chains_to_a_mode_that_no_start_finds():
    def log_density(x):
        return torch.logaddexp(-50 * (x - 9).square().sum(1), -1 - 50 * (x + 9).square().sum(1))

    model = HamiltonianModel(
        with_gradient(log_density), lambda rng: rng.normal(9, 1, (16, 2)), mirrors=-np.eye(2)[None]
    )
    result = mcmc.sample(model, mcmc.Stopping(0.2, max_draws=300), streams=1, seed=1)
    assert_mean(result.draws["position"][..., 0] < 0, 1 / (1 + math.e))


def test_a_step_too_long_is_counted_as_divergent_and_refused():
    target = with_gradient(lambda x: -x.square().sum(1) / 2)
    start = points_at(target, torch.ones(4, 2, dtype=torch.float64))
    step_size = torch.full((4,), 50.0, dtype=torch.float64)
    end, info = hmc_step(
        start, target, torch.eye(2, dtype=torch.float64), step_size, 5, np.random.default_rng(0)
    )
    assert info.divergent.all()
    assert torch.equal(end.position, start.position)


def test_batches_on_threads_keep_their_order():
    target, position = with_gradient(lambda x: x.sin().sum(1)), torch.arange(22.0).view(11, 2)
    for batched, whole in zip(in_batches(target, 2, threads=3)(position), target(position), strict=True):
        assert torch.allclose(batched, whole)
