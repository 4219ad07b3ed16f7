"""Every genotype's likelihood in every contributor's place, at a few hundred draws of a run.

Any person's LR is then a matter of look-ups, which serves the questions about very many people.
"""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

from genomc.errors import InputError
from genomc.mcmc.devices import repeatable, spread
from genomc.mixture.case import Reference
from genomc.mixture.genotypes import Query, copies_of, log_prior
from genomc.mixture.hypotheses import log_sum
from genomc.mixture.loci import Floats, Genotype
from genomc.mixture.posterior import Posterior
from genomc.mixture.results import GenotypeProbability, NonDonorTest

if TYPE_CHECKING:
    from genomc.mixture.database import Database

Codes = NDArray[np.int64]  # (person, locus): rows of the table

DRAWS = 256
SCREENING_DRAWS, SHORTLIST = 32, 20_000
RAREST_LISTED = 1e-4
_LOG_ZERO = -1e4  # keeps sums over loci finite
_PEOPLE_A_BATCH = 2048


class GenotypeTable:
    """In the first population. Rows are each locus's genotypes in turn, and last a row for "untyped"."""

    def __init__(self, run: Posterior) -> None:
        self.model, self._run = run.target.model, run
        trace, length = run.record.trace, run.length
        steps = np.unique(np.linspace(0, length - 1, max(DRAWS // len(run.theta), 2)).astype(int))
        # Ordered by step, so that any leading part holds every chain.
        self.theta = np.vstack(list(run.theta[:, steps].swapaxes(0, 1)))
        self._log_weight = trace.log_weight[:, steps].T.ravel()
        self.genotypes = [[*locus.genotypes(), (locus.q, locus.q + 1)] for locus in self.model.loci]
        self._rows = [(index, genotype) for index, listed in enumerate(self.genotypes) for genotype in listed]
        self._row_of = {entry: row for row, entry in enumerate(self._rows)}
        self._bounds = np.cumsum([len(listed) for listed in self.genotypes])[:-1]
        self._population = [self._query(index, ()) for index in range(len(self.genotypes))]

    def _query(self, locus: int, genotype: Genotype, rank: int | None = None) -> Query:
        person = tuple(genotype if index == locus else () for index in range(len(self.genotypes)))
        fixed = [genotype if place == rank else () for place in range(self.model.unknowns)]
        return self.model.hypothesis(0, [person]).query(locus, fixed)

    def _evaluate(self, queries: list[Query]) -> Floats:
        with repeatable():
            return self.model.evaluate(0, queries, self.theta)

    @cached_property
    def _free(self) -> Floats:
        return self._evaluate(self._population)

    @cached_property
    def log_weight(self) -> Floats:
        """Each draw's share of the posterior under population frequencies."""
        sampled = self._evaluate(self._run.target.queries)
        log_weight = self._log_weight + self._free.sum(0) - sampled.sum(0)
        return log_weight - log_sum(log_weight)

    def _ratios(self, rank: int | None) -> Floats:
        values = self._evaluate([self._query(locus, genotype, rank) for locus, genotype in self._rows])
        ratios = np.maximum(values - self._free[[locus for locus, _ in self._rows]], _LOG_ZERO)
        return np.vstack([ratios, np.zeros(len(self.theta))])

    @cached_property
    def as_contributor(self) -> Floats:
        """(row, rank, draw): the log-likelihood with this genotype at this rank, less that with none."""
        if not self.model.unknowns:
            raise InputError(
                "--contributors", "every contributor of this run is known, so nobody can be tested."
            )
        return np.stack([self._ratios(rank) for rank in range(self.model.unknowns)], 1)

    @cached_property
    def _as_bystander(self) -> Floats:
        """(row, draw): the same for someone who was typed but did not contribute."""
        return self._ratios(None)

    @cached_property
    def _log_prior(self) -> Floats:
        priors = []
        for index, genotype in self._rows:
            locus, fst = self.model.loci[index], self.model.settings.fst
            table = log_prior(self._population[index]._replace(fixed=((),)), locus.frequencies, fst)
            prior = table[np.arange(locus.q + 1), copies_of((genotype,), locus.q)[:, 0]].sum()
            same = locus.same_q(fst)
            split = 1 if genotype[0] < locus.q else same if genotype[1] == locus.q else 1 - same
            priors.append(prior + math.log(max(split, 1e-300)))
        return np.array(priors)

    def posteriors(self) -> list[Floats]:
        """For each locus, P(genotype | draw) as (genotype, rank, draw)."""
        return np.split(np.exp(self.as_contributor[:-1] + self._log_prior[:, None, None]), self._bounds)

    def probabilities(self) -> list[dict[str, list[GenotypeProbability]]]:
        ranks: list[dict[str, list[GenotypeProbability]]] = [{} for _ in range(self.model.unknowns)]
        for locus, posterior in zip(self.model.loci, self.posteriors() if ranks else (), strict=False):
            mean = posterior @ np.exp(self.log_weight)
            mean[-2] += mean[-1]  # two Qs are listed once, be they one allele or two
            names = [*locus.alleles, None]
            for by_locus, probabilities in zip(ranks, mean[:-1].T, strict=True):
                listed = [
                    GenotypeProbability((names[first], names[second]), min(float(probability), 1.0))
                    for (first, second), probability in zip(locus.genotypes(), probabilities, strict=True)
                    if probability >= RAREST_LISTED
                ]
                by_locus[locus.name] = sorted(listed, key=lambda genotype: -genotype.probability)
        return ranks

    def _log_mean(self, table: Floats, codes: Codes, draws: int | None = None) -> Floats:
        """For each person, the product over loci, averaged over ranks and draws."""
        chosen = slice(None, None, len(self.theta) // draws + 1 if draws else 1)
        table = table.reshape(len(table), -1, len(self.theta))[:, :, chosen]
        log_weight = np.tile(self.log_weight[chosen] - math.log(table.shape[1]), table.shape[1])
        rows, weights = (
            torch.as_tensor(a, dtype=torch.float32) for a in (table.reshape(len(table), -1), log_weight)
        )

        def work(people: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.embedding_bag(people, rows, mode="sum").add_(weights).logsumexp(1)

        with repeatable():
            parts = spread(work, torch.as_tensor(codes).split(_PEOPLE_A_BATCH), self.model.threads)
        return torch.cat(parts).double().numpy()

    def log10_lrs(self, codes: Codes) -> Floats:
        return (
            self._log_mean(self.as_contributor, codes) - self._log_mean(self._as_bystander, codes)
        ) / math.log(10)

    def encode(self, database: "Database") -> Codes:
        codes = np.full((len(database.names), len(self.model.loci)), len(self._rows))
        for index, locus in enumerate(self.model.loci):
            if locus.name in database.codes:
                genotypes = (
                    locus.genotype(Reference("", {locus.name: g})) for g in database.genotypes[locus.name]
                )
                rows = [self._row_of.get((index, genotype), len(self._rows)) for genotype in genotypes]
                codes[:, index] = np.array([*rows, len(self._rows)])[database.codes[locus.name]]
        return codes

    def rank(self, database: "Database", top: int) -> NDArray[np.int64]:
        """The rows of the database with the highest LRs, best first."""
        codes = self.encode(database)
        rough = self._log_mean(self.as_contributor, codes, SCREENING_DRAWS)
        shortlist = np.argsort(-rough, kind="stable")[: max(SHORTLIST, 10 * top)]
        return shortlist[np.argsort(-self.log10_lrs(codes[shortlist]), kind="stable")[:top]]

    def non_donor_test(self, log10_lr: float, people: int) -> NonDonorTest:
        """Random people hardly ever reach a high LR. So the chance of it comes from genotypes drawn from the
        posterior, each weighted by its prior over its posterior probability.
        """
        rng, starts = self._run.target.rng(2), [0, *self._bounds]

        def draw(probabilities: list[Floats]) -> Codes:
            cumulative = (p.cumsum(0) / p.sum(0) for p in probabilities)
            return np.stack([(c[:-1] < rng.random(people)).sum(0) for c in cumulative], 1) + starts

        random = draw([prior[:, None] for prior in np.split(np.exp(self._log_prior), self._bounds)])
        ranks = rng.integers(self.model.unknowns, size=people)
        draws = rng.choice(len(self.theta), people, p=np.exp(self.log_weight))
        both = np.vstack([random, draw([posterior[:, ranks, draws] for posterior in self.posteriors()])])
        # Weighing both kinds against their mixture serves low and high LRs alike.
        log_weights = math.log(2) - np.logaddexp(0, self._log_mean(self.as_contributor, both))
        lrs = self.log10_lrs(both)
        reached = np.where(lrs >= log10_lr, log_weights, -np.inf)
        log_chance = float(log_sum(reached)) - math.log(len(both))
        if not math.isfinite(log_chance):
            # Nobody drawn got there. No more than 1 / LR of non-donors ever can.
            return NonDonorTest(lrs[:people], log10_lr, min(-log10_lr, 0.0), None)
        error = math.sqrt(np.exp(reached - log_chance).reshape(2, -1).var(1).mean() / len(both))
        return NonDonorTest(lrs[:people], log10_lr, min(log_chance, 0.0) / math.log(10), error / math.log(10))
