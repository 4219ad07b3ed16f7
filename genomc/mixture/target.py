"""The density that HMC samples under one hypothesis."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from genomc.mcmc.devices import graphed, in_batches
from genomc.mcmc.hamiltonian import HamiltonianModel
from genomc.mcmc.hmc import Target
from genomc.mcmc.modes import climb, rough_log_evidence
from genomc.mixture.hypotheses import Hypothesis
from genomc.mixture.likelihood import Gradient
from genomc.mixture.listed import ListedLikelihood
from genomc.mixture.loci import Floats
from genomc.mixture.model import MixtureModel
from genomc.mixture.parameters import Prior


class MixtureTarget:
    def __init__(self, model: MixtureModel, hypothesis: Hypothesis) -> None:
        self.model, self.hypothesis = model, hypothesis
        # A suspect typed at every locus is a given contributor, which makes the run several times cheaper.
        given = tuple(person for person in hypothesis.contributors if all(person))
        partial = [person for person in hypothesis.contributors if not all(person)]
        self.likelihood = model.likelihood(hypothesis.population, given)
        unknowns, free = model.unknowns - len(given), model.unknowns - len(hypothesis.contributors)
        self.queries = [
            hypothesis.query(locus, [*(person[locus] for person in partial), *[()] * free])
            for locus in range(len(model.loci))
        ]
        self.first_free = model.parameters.contributors - free
        self.prior = Prior(model.parameters, self.first_free, model.backend.device)
        named = repr((model.parameters.contributors, hypothesis)).encode()
        self.key = int(hashlib.sha256(named).hexdigest()[:12], 16)
        self.chains, self._width = model.batches(unknowns)

    def rng(self, *purpose: int) -> Generator:
        return np.random.default_rng([self.model.settings.seed or 0, self.key, *purpose])

    def hamiltonian(self) -> HamiltonianModel:
        return HamiltonianModel(
            self._target(self._gradient),
            lambda rng: self.prior.scatter(max(self.chains, 16), rng),
            self.chains,
            self.model.backend.device,
            self.prior.swaps(),
            self.prior.slow,
        )

    def rough_evidence(self) -> float:
        """ln P(peaks | hypothesis) to a few units, for a twentieth of the cost of a run."""
        rng = self.rng(3)
        starts = torch.as_tensor(self.prior.scatter(8, rng), device=self.model.backend.device)
        return rough_log_evidence(self._target(self._gradient), starts, self.log_density, rng)

    def theta(self, position: Floats) -> Floats:
        flat = torch.as_tensor(position.reshape(-1, position.shape[-1]), device=self.model.backend.device)
        return self.prior(flat.T.contiguous())[0].T.cpu().numpy().reshape(*position.shape[:-1], -1)

    def log_density(self, position: Floats) -> Floats:
        """The working density at (point, dimension)."""
        gradient = self._gradient

        def density(position: Tensor) -> Tensor:
            theta, log_prior, _ = self.prior(position)
            return gradient(theta, False)[0] + log_prior

        return self.model.over_draws(density, position)

    def log_weights(self, position: Floats) -> Floats:
        """The exact over the working likelihood, at (chain, draw, dimension)."""
        likelihood = self.likelihood
        if not isinstance(likelihood, ListedLikelihood):
            return np.zeros(position.shape[:2])
        exact, working = likelihood.evaluator(self.queries, pairs=False), self._gradient

        def log_weight(theta: Tensor) -> Tensor:
            return exact(theta).sum(0) + likelihood.rest(theta) - working(theta, False)[0]

        return self.model.over_draws(log_weight, np.vstack(list(self.theta(position)))).reshape(
            position.shape[:2]
        )

    def _target(self, gradient: Gradient) -> Target:
        def target(position: Tensor) -> tuple[Tensor, Tensor]:
            with torch.inference_mode():
                theta, log_prior, pull_back = self.prior(position.T.contiguous())
                value, by_theta = gradient(theta, True)
                return value + log_prior, pull_back(by_theta).T

        on_device = target if self.model.backend.device == "cpu" else graphed(target)
        return in_batches(on_device, self._width, self.model.threads)

    @cached_property
    def _gradient(self) -> Gradient:
        likelihood = self.likelihood
        if not isinstance(likelihood, ListedLikelihood):
            return likelihood.gradient(self.queries)
        # The working set follows a pilot: first to the modes, then over the posterior around them.
        rng, device = self.rng(0), self.model.backend.device

        def near(position: Floats) -> Gradient:
            theta = torch.as_tensor(self.theta(position).T, device=device)
            return likelihood.working_gradient(self.queries, theta, rng)

        starts = self.prior.scatter(self.chains, rng)
        for _ in range(2):
            optima = climb(self._target(near(starts)), torch.as_tensor(starts, device=device), 25)
            starts = optima.position.cpu().numpy()
        pilot = HamiltonianModel(self._target(near(starts)), lambda _: starts, self.chains, device)
        state = pilot.start(0, rng)
        for _ in range(2):
            state, draws = pilot.advance(state, 12, rng)
            gradient = near(np.vstack(list(draws["position"][:, ::3])))
            pilot = replace(pilot, target=self._target(gradient))
        return gradient
