"""All the runs of one model, reweighted together to any hypothesis.

The first run knows no suspect. Where its draws cover a hypothesis badly, a run under that hypothesis joins
it. Each run's normalising constant comes from bridge sampling, and every draw is then weighted against the
mixture of all the runs (multiple importance sampling), so one suspect's run also serves the others.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from genomc import mcmc
from genomc.mcmc.bridge import LogEvidence
from genomc.mixture.genotypes import Query
from genomc.mixture.hypotheses import Hypothesis, log_sum
from genomc.mixture.loci import Floats
from genomc.mixture.posterior import Posterior


class Member:
    """A run, with the likelihoods found so far at every `stride`-th of its draws."""

    def __init__(self, run: Posterior, draws: int) -> None:
        self._model, self.run = run.target.model, run
        self.thin_to(draws)
        self._steps: list[int] = []  # in the order of evaluation, so that earlier values stay valid
        self._values: dict[tuple[int, Query], Floats] = {}

    def thin_to(self, draws: int) -> None:
        """Use at least so many draws, if there are. Strides are powers of two, so that they nest."""
        self.stride = 2 ** max(math.floor(math.log2(self.run.record.trace.log_weight.size / draws)), 0)

    @property
    def steps(self) -> range:
        return range(0, self.run.length, self.stride)

    @property
    def log_weight(self) -> Floats:
        """Of the draws in use, averaging 1."""
        log_weight = self.run.record.trace.log_weight[:, :: self.stride]
        return log_weight - log_sum(log_weight) + math.log(log_weight.size)

    def prepare(self, wanted: Iterable[tuple[int, Query]]) -> None:
        self._steps += sorted(set(self.steps) - set(self._steps))
        missing: dict[tuple[int, int], list[Query]] = {}
        for population, query in dict.fromkeys(wanted):
            done = self._values[population, query].shape[1] if (population, query) in self._values else 0
            if done < len(self._steps):
                missing.setdefault((population, done), []).append(query)
        for (population, done), queries in missing.items():
            theta = self.run.theta[:, self._steps[done:]]
            values = self._model.evaluate(population, queries, theta.reshape(-1, theta.shape[2]))
            for query, row in zip(queries, values.reshape(len(queries), *theta.shape[:2]), strict=True):
                self._values[population, query] = (
                    np.hstack([self._values[population, query], row]) if done else row
                )

    def values(self, population: int, queries: Sequence[Query]) -> Floats:
        """Log-likelihoods (query, chain, draw)."""
        self.prepare((population, query) for query in queries)
        return np.stack([self._values[population, query] for query in queries])[:, :, np.argsort(self._steps)]


class Integral(NamedTuple):
    """The logarithm of an integral, and to first order how each draw and each run's constant moves it."""

    value: float
    by_draw: Floats
    by_constant: Floats

    def over(self, other: "Integral") -> "Integral":
        return Integral(*(mine - theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[operator]


class Likelihoods(NamedTuple):
    """A hypothesis's log-likelihoods at all the pool's draws."""

    by_locus: Floats  # (placement, locus, draw)
    by_placement: Floats
    total: Floats


class Pool:
    def __init__(self, base: Posterior, draws: int) -> None:
        self.model, self.members = base.target.model, [Member(base, draws)]
        self._names = [locus.name for locus in self.model.loci]
        self.refresh()

    def refresh(self) -> None:
        """Weigh the draws again after a run has joined or grown."""
        self._shapes = [member.log_weight.shape for member in self.members]
        sizes = np.prod(self._shapes, axis=1)
        self._starts = np.cumsum(sizes) - sizes
        self._run = np.repeat(np.arange(len(sizes)), sizes)
        self._log_weight = np.concatenate([member.log_weight.ravel() for member in self.members])
        # With one run its constant cancels from every ratio.
        evidence = [m.run.evidence() if len(sizes) > 1 else LogEvidence(0, 0) for m in self.members]
        constants, self._constant_errors = np.array(evidence).T
        hypotheses = [member.run.hypothesis for member in self.members]
        self.prepare(hypotheses)
        totals = np.stack([self.likelihoods(h).total for h in hypotheses])
        terms = totals + (np.log(sizes) - constants)[:, None]
        self._log_mixture = log_sum(terms, 0)
        self._shares = np.exp(terms - self._log_mixture)
        self._base = self.integral(totals[0])

    def has_run(self, hypothesis: Hypothesis) -> bool:
        return any(member.run.hypothesis == hypothesis for member in self.members)

    def over_base(self, integral: Integral) -> float:
        """ln of an integral over that of the run that knows no suspect."""
        return integral.value - self._base.value

    def _queries(self, hypothesis: Hypothesis) -> list[Query]:
        return hypothesis.queries(self.model.unknowns, len(self._names))

    def prepare(self, hypotheses: Iterable[Hypothesis]) -> None:
        """Evaluate many hypotheses in one pass, which shares the table of peak densities among them."""
        wanted = [(h.population, query) for h in hypotheses for query in self._queries(h)]
        for member in self.members:
            member.prepare(wanted)

    def likelihoods(self, hypothesis: Hypothesis) -> Likelihoods:
        queries = self._queries(hypothesis)
        values = [m.values(hypothesis.population, queries).reshape(len(queries), -1) for m in self.members]
        by_locus, by_placement = hypothesis.combine(np.hstack(values), self._names)
        return Likelihoods(by_locus, by_placement, log_sum(by_placement, 0) - math.log(len(by_placement)))

    def log_weights(self, log_likelihood: Floats) -> Floats:
        """Each draw's part in the integral of prior × this likelihood."""
        return log_likelihood - self._log_mixture + self._log_weight

    def integral(self, log_likelihood: Floats) -> Integral:
        terms = self.log_weights(log_likelihood)
        value = float(log_sum(terms))
        weights = np.exp(terms - value) if math.isfinite(value) else np.zeros_like(terms)
        means = np.add.reduceat(weights, self._starts) / np.prod(self._shapes, axis=1)
        return Integral(value, weights - means[self._run] * np.exp(self._log_weight), self._shares @ weights)

    def effective_draws(self, log_likelihood: Floats) -> float:
        """Kish's effective size of the weights."""
        terms = self.log_weights(log_likelihood)
        return math.exp(2 * log_sum(terms) - log_sum(2 * terms)) if np.isfinite(terms).any() else 0.0

    def typical_draws(self, log_likelihood: Floats, count: int) -> Floats:
        """θ at evenly spaced quantiles of the weights: a small sample of this likelihood's posterior."""
        terms = self.log_weights(log_likelihood)
        chosen = np.searchsorted(np.exp(terms - log_sum(terms)).cumsum(), (np.arange(count) + 0.5) / count)
        return np.vstack([chain for m in self.members for chain in m.run.theta[:, :: m.stride]])[chosen]

    def variances(self, integral: Integral, *, rough: bool = False) -> tuple[Floats, Floats]:
        """By run: the variance from its draws in use, and from its constant.

        `rough` takes the first from the spread between chains, which is quicker and noisier.
        """
        by_draws = []
        for series, shape in zip(np.split(integral.by_draw, self._starts[1:]), self._shapes, strict=True):
            chains = series.reshape(shape)
            by_draws.append(
                chains.sum(1).var(ddof=1) * shape[0] if rough else (mcmc.mcse(chains) * series.size) ** 2
            )
        return np.array(by_draws), (integral.by_constant * self._constant_errors) ** 2
