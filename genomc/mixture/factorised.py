"""The likelihood where stutter follows the observed parent.

A peak then depends only on who carries that one allele, so the table has 3^unknowns rows a peak, and
`Ladders` sums every genotype set exactly.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from genomc.mcmc.devices import Backend
from genomc.mixture import density
from genomc.mixture.genotypes import Query, copies_of, pattern_index, patterns
from genomc.mixture.heights import Heights, PullBack, Site
from genomc.mixture.ladder import Ladders
from genomc.mixture.likelihood import Dropout, Evaluator, Gradient, QTerms, Scene, peak_fit
from genomc.mixture.results import PeakFit

_TILE = 3000  # coefficients a draw in one batch of ladders, so that a batch stays in the cache
_FEW_ROWS = 400  # censored sites with no more cost less in the table of dropout than in one of their own


class FactorisedLikelihood:
    def __init__(self, scene: Scene, backend: Backend) -> None:
        self.scene, self._backend = scene, backend
        seen: list[tuple[tuple[int, int], Site]] = []
        censored: list[tuple[tuple[int, int], Site]] = []
        silent = []
        nobody = np.zeros(scene.parameters.contributors)
        for index, locus in enumerate(scene.loci):
            copies = scene.given_copies(index)
            for lane in locus.lanes:
                sources, limits = lane.stutter_sources(list(lane.typed.peaks)), lane.limits()
                for allele in dict.fromkeys([*copies, *sources]):
                    site = scene.site(index, lane, allele, copies.get(allele, nobody), limits.get(allele))
                    site = site._replace(stutter=sources.get(allele, ()))
                    if allele in locus.alleles:
                        (censored if site.side else seen).append(((index, locus.alleles.index(allele)), site))
                    else:
                        silent.append(site)
        self._sites = seen + censored
        few = 3**scene.unknowns * len(censored) <= _FEW_ROWS
        self.blocks = [
            Heights(scene.parameters, [site for _, site in block], scene.unknowns, backend)
            for block in (seen, [] if few else censored)
            if block
        ]
        self.dropout = Dropout(scene, backend, silent, [site for _, site in censored] if few else ())
        owners = [position for position, _ in self._sites] + list(enumerate(locus.q for locus in scene.loci))
        self.column = {position: column for column, position in enumerate(dict.fromkeys(owners))}
        self._ladders = [
            [self.column[index, position] for position in range(locus.q + 1)]
            for index, locus in enumerate(scene.loci)
        ]
        self._parts = [block.sites for block in self.blocks]
        self._parts.append(len(owners) - sum(self._parts))
        # With replicates, several sites multiply into one allele's factor.
        owner = [self.column[position] for position in owners]
        merge = np.arange(len(self.column))[:, None] == owner
        self._owner = backend.indices(owner)
        self._merge = backend.floats(merge) if len(owner) > len(self.column) else None

    def table(self, theta: Tensor) -> tuple[Tensor, QTerms, PullBack]:
        """Log factors (pattern, allele, chain), and the map from their weights to a gradient by θ."""
        theta = theta.to(self._backend.dtype)
        q, results = self.dropout(theta), [block(theta) for block in self.blocks]
        factors = torch.cat([*(value for value, _ in results), q.factors], 1)

        def pull_back(weights: Tensor) -> Tensor:
            if self._merge is not None:
                weights = weights.index_select(1, self._owner)
            *parts, last = weights.split_with_sizes(self._parts, 1)
            gradient = q.pull_back(last)
            for (_, block_back), part in zip(results, parts, strict=True):
                gradient += block_back(part)
            return gradient

        return factors if self._merge is None else self._merge @ factors, q, pull_back

    def rest(self, theta: Tensor) -> Tensor:
        """The term that an evaluator leaves out."""
        return self.dropout(theta.to(self._backend.dtype)).rest

    def prior_table(self, queries: Sequence[Query]) -> Tensor:
        """The log prior (pattern, allele, 1) under one query for each locus."""
        prior = np.zeros((3**self.scene.unknowns, len(self.column), 1))
        for query in queries:
            prior[:, self._ladders[query.locus], 0] = self.scene.log_prior(query).T
        return self._backend.floats(prior)

    def ladders(self) -> Ladders:
        return Ladders(self._ladders, self.scene.unknowns, self._backend.device)

    def gradient(self, queries: Sequence[Query]) -> Gradient:
        """The whole log-likelihood under one query for each locus. Two fixed Qs count as any two Qs."""
        prior, ladders, wide = self.prior_table(queries), self.ladders(), {}

        def log_likelihood(theta: Tensor, differentiate: bool) -> tuple[Tensor, Tensor]:
            chains = theta.shape[1]
            if chains not in wide:
                wide[chains] = prior.expand(-1, -1, chains).contiguous()
            factors, q, pull_back = self.table(theta)
            factors += wide[chains]
            if not differentiate:
                return ladders.log_sums(factors).sum(0) + q.rest, theta
            log_sums, weights = ladders.posterior(factors)
            return log_sums.sum(0) + q.rest, pull_back(weights).double()

        return log_likelihood

    def peak_fits(self, queries: Sequence[Query], theta: Tensor) -> list[PeakFit]:
        if not self._sites:
            return []
        weights = self.ladders().posterior(self.table(theta)[0] + self.prior_table(queries))[1]
        sites = [site for _, site in self._sites]
        moments = Heights(self.scene.parameters, sites, self.scene.unknowns, self._backend).moments
        means, variances = (
            part.view(len(weights), len(sites), -1) for part in moments(theta.to(self._backend.dtype))[:2]
        )
        fits = []
        for index, (position, site) in enumerate(self._sites):
            weight, mean, variance = weights[:, self.column[position]], means[:, index], variances[:, index]
            if site.side == 0:
                row = (site.lane.replicate.profile.law, mean, variance, mean.new_tensor(site.height))
                weight = (
                    weight
                    * (
                        density.seen(*row).value - density.seen(*row, mean.new_tensor(site.log_drop_in)).value
                    ).exp()
                )
            if site.side <= 0:
                fits.append(peak_fit(site, weight, mean, variance))
        return fits

    def evaluator(self, queries: Sequence[Query]) -> Evaluator:
        # A contributor with a whole genotype needs no variable, which makes a product six times smaller.
        # Queries on one locus that fix the same contributors have most of their factors in common.
        families: dict[tuple[int, int, tuple[bool, ...]], list[int]] = {}
        for row, query in enumerate(queries):
            free = tuple(len(genotype) < 2 for genotype in query.fixed)
            families.setdefault((sum(free), query.locus, free), []).append(row)
        groups: list[tuple[int, list[int]]] = []
        room = 0
        for (variables, locus, _), rows in sorted(families.items()):
            if not groups or groups[-1][0] != variables or room <= 0:
                groups.append((variables, []))
                room = _TILE
            groups[-1][1].extend(rows)
            room -= 3**variables * (len(self._ladders[locus]) + len(rows))
        batches = [self._batch([queries[row] for row in rows], variables) for variables, rows in groups]
        order = self._backend.indices(np.argsort([row for _, rows in groups for row in rows]))
        pair_map = self.dropout.pair_map(queries)

        def evaluate(theta: Tensor) -> Tensor:
            factors, q, _ = self.table(theta)
            rows = factors.flatten(0, 1)
            sums = [
                ladders.log_sums(rows.index_select(0, index).view(*prior.shape[:2], -1).add_(prior))
                for index, prior, ladders in batches
            ]
            return torch.cat(sums).index_select(0, order) + pair_map @ q.pairs()

        return evaluate

    def _batch(self, queries: Sequence[Query], variables: int) -> tuple[Tensor, Tensor, Ladders]:
        leaves: dict[tuple[bytes, bytes], int] = {}
        rows: list[NDArray[np.int64]] = []
        priors, ladders = [], []
        for query in queries:
            columns = self._ladders[query.locus]
            whole = np.array([len(genotype) == 2 for genotype in query.fixed], dtype=bool)
            copies = np.repeat(copies_of(query.fixed, len(columns) - 1)[:, None], 3**variables, axis=1)
            copies[:, :, ~whole] = patterns(variables)
            pattern = pattern_index(copies)
            table_rows = pattern * len(self.column) + np.array(columns)[:, None]
            ladder = []
            for row, prior in zip(
                table_rows, np.take_along_axis(self.scene.log_prior(query), pattern, 1), strict=True
            ):
                ladder.append(leaves.setdefault((row.tobytes(), prior.tobytes()), len(leaves)))
                if len(leaves) > len(rows):
                    rows.append(row)
                    priors.append(prior)
            ladders.append(ladder)
        return (
            self._backend.indices(np.transpose(rows).ravel()),
            self._backend.floats(np.transpose(priors)[:, :, None]),
            Ladders(ladders, variables, self._backend.device),
        )
