"""The likelihood where stutter follows the expected parent, as in the 2022 paper.

A peak then depends on who carries each allele in its stutter window, so genotype sets are listed. Each
distinct window is one row of a table, and a set's log-likelihood is a sparse sum of rows. HMC runs on a
working set, and the exact sum reweights its draws.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from genomc.mcmc.devices import Backend
from genomc.mixture import density
from genomc.mixture.genotype_sets import explanations, list_sets
from genomc.mixture.genotypes import Query
from genomc.mixture.heights import Heights, Moments, Site
from genomc.mixture.likelihood import Dropout, Evaluator, Gradient, Scene, peak_fit
from genomc.mixture.loci import Floats, Lane
from genomc.mixture.profile import Stutter
from genomc.mixture.results import PeakFit

Sets = NDArray[np.int16]
WORKING_SETS = 200  # at each locus
_TILE = 4_000_000  # sets × draws in one pass


class SparseMap:
    """A constant sparse matrix. `embedding_bag` is torch's fastest product with one, on every device."""

    def __init__(self, matrix: sparse.csr_array, backend: Backend) -> None:
        self._matrix, self._backend = matrix, backend
        self._bags = (
            backend.indices(matrix.indices),
            backend.indices(matrix.indptr),
            backend.floats(matrix.data),
        )

    @cached_property
    def back(self) -> "SparseMap":
        return SparseMap(self._matrix.T.tocsr(), self._backend)

    def __call__(self, rows: Tensor) -> Tensor:
        index, offsets, weights = self._bags
        return torch.nn.functional.embedding_bag(
            index,
            rows.contiguous(),
            offsets,
            mode="sum",
            per_sample_weights=weights,
            include_last_offset=True,
        )


class _Entries:
    def __init__(self) -> None:
        self._parts: list[tuple[NDArray[Any], ...]] = [
            (np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))
        ]

    def add(self, rows: Any, columns: Any, value: float = 1.0) -> None:
        self._parts.append((np.int32(rows), np.int32(columns), np.full(len(rows), value)))  # type: ignore[arg-type]

    def matrix(self, shape: tuple[int, int]) -> sparse.csr_array:
        rows, columns, values = (np.concatenate(part) for part in zip(*self._parts, strict=True))
        return sparse.csr_array((values, (rows, columns)), shape=shape)


def _spread_law(kind: Stutter) -> tuple[str, float]:
    return f"{kind.variance} stutter", kind.floor


def _spread_laws(lane: Lane) -> list[tuple[str, float]]:
    """The distinct pairs of a variance and a floor in a lane, the alleles' first."""
    return [
        ("allele", lane.replicate.profile.allele_variance.floor),
        *dict.fromkeys(map(_spread_law, lane.stutters)),
    ]


class SetTable:
    """ln P(peaks | θ, set) for the given sets of the given loci, one after another."""

    def __init__(self, scene: Scene, sets: Mapping[int, Sets], backend: Backend) -> None:
        self._law = scene.parameters.case.replicates[0].profile.law
        parameters, size = scene.parameters, 3**scene.unknowns
        copies = {index: scene.given_copies(index) for index in sets}
        sources = {
            (index, number, allele): scene.site(index, lane, allele, given)
            for index in sets
            for number, lane in enumerate(scene.loci[index].lanes)
            for allele, given in copies[index].items()
        }
        source_column = {key: column for column, key in enumerate(sources)}
        means, spreads, sums = _Entries(), _Entries(), _Entries()
        targets: list[tuple[Site, int]] = []
        constants, first_set = [], 0
        q_rows = rows = size * len(scene.loci)
        for index, listed in sets.items():
            locus, given = scene.loci[index], copies[index]
            pattern = {a: np.zeros(len(listed), np.int64) for a in given}
            pattern |= dict(zip(locus.alleles, listed.T.astype(np.int64), strict=False))
            carried = {a: (pattern[a] > 0) | given[a].any() for a in given}
            explained = {
                (number, locus.alleles[position]): np.any(
                    [carried[locus.alleles[i]] for i in origins], axis=0
                )
                for number, position, origins, _ in explanations(scene, index)
            }
            constant = np.zeros(len(listed))
            sums.add(first_set + np.arange(len(listed)), listed[:, -1].astype(int) * len(scene.loci) + index)
            for number, lane in enumerate(locus.lanes):
                stutter, limits, laws = lane.stutter_sources(list(given)), lane.limits(), _spread_laws(lane)
                for allele in dict.fromkeys([*given, *stutter]):
                    window = [(allele, 1.0, 0)] if allele in given else []
                    window += [
                        (s.parent, s.ratio, laws.index(_spread_law(s.kind))) for s in stutter.get(allele, ())
                    ]
                    site = scene.site(index, lane, allele, np.empty(0), limits.get(allele))
                    if allele in lane.typed.peaks:
                        expected = explained[number, allele]
                        no_drop_in = np.log1p(-lane.replicate.profile.drop_in.rate)
                        constant += np.where(expected, no_drop_in, site.log_drop_in)
                    else:
                        expected = np.any([carried[source] for source, _, _ in window], axis=0)
                    members = np.flatnonzero(expected)
                    code = sum(pattern[source][members] * size**k for k, (source, _, _) in enumerate(window))
                    _, example, row = np.unique(code, return_index=True, return_inverse=True)
                    sums.add(first_set + members, rows + row)
                    made = rows - q_rows + np.arange(len(example))
                    for source, ratio, kind in window:
                        column = (
                            pattern[source][members[example]] * len(sources)
                            + source_column[index, number, source]
                        )
                        means.add(made, column, ratio)
                        spreads.add(made, column + kind * size * len(sources), ratio)
                    targets.append((site, len(example)))
                    rows += len(example)
            constants.append(constant)
            first_set += len(listed)

        self._constant = backend.floats(np.concatenate(constants)[:, None])
        self._heights = (
            Heights(parameters, list(sources.values()), scene.unknowns, backend) if sources else None
        )
        kinds = max((len(_spread_laws(site.lane)) for site in sources.values()), default=1)
        variance, floor = np.zeros((kinds, len(sources)), np.int64), np.zeros((kinds, 1, len(sources)))
        for place, site in enumerate(sources.values()):
            for kind, (name, least) in enumerate(_spread_laws(site.lane)):
                variance[kind, place] = parameters.variance_index(site.lane, name)
                floor[kind, 0, place] = least**2
        self._pick, self._pick_back = backend.both_ways(np.eye(parameters.length)[variance.ravel()])
        low_template = [site.lane.replicate.profile.allele_variance.low_template for site in sources.values()]
        self._by_source = backend.floats(floor), backend.floats(low_template)

        # Seen rows go first and censored rows after them, so that each kind is one slice.
        height, side = (
            np.repeat([getattr(site, name) for site, _ in targets], [count for _, count in targets])
            for name in ("height", "side")
        )
        order, self._seen = np.argsort(side != 0, kind="stable"), int((side == 0).sum())
        self._height, self._side = backend.floats(height[order, None]), backend.floats(side[order, None])
        self._means = SparseMap(means.matrix((len(order), size * len(sources)))[order], backend)
        self._spreads = SparseMap(spreads.matrix((len(order), kinds * size * len(sources)))[order], backend)
        summed = sums.matrix((first_set, rows))
        summed.indices = np.concatenate([np.arange(q_rows), q_rows + np.argsort(order)])[summed.indices]
        self._sums = SparseMap(summed, backend)
        self._targets, self._place = targets, np.argsort(order)

    def _moments(self, heights: Heights, theta: Tensor) -> Moments:
        chains = theta.shape[1]
        allelic = heights.allelic(theta)
        floor, low_template = (values.repeat_interleave(chains, -1) for values in self._by_source)
        height = allelic.height
        lift = low_template / (height + 1)
        chi = lift + height
        counting = (self._pick @ theta).exp().view(len(floor), 1, -1) / chi
        relative = (counting + floor).sqrt_()
        spread = self._spreads((height * relative).view(-1, chains))

        def pull_back(by_mean: Tensor, by_variance: Tensor) -> Tensor:
            by_half = self._spreads.back(by_variance.mul_(spread)).view_as(relative)
            by_constant = (by_half * counting).mul_(height).div_(relative)
            by_height = self._means.back(by_mean).view_as(height).add_((by_half * relative).sum(0), alpha=2)
            by_height.addcmul_(by_constant.sum(0), (lift / (height + 1) - 1) / chi)
            gradient = allelic.pull_back(by_height, torch.zeros_like(allelic.variance_constant))
            return gradient.addmm_(self._pick_back, by_constant.sum(1).view(-1, chains))

        return Moments(self._means(height.view(-1, chains)), spread.square(), pull_back)

    def peak_fits(self, theta: Tensor, posterior: Tensor) -> Iterator[PeakFit]:
        """Given each set's posterior probability (set, draw)."""
        if self._heights is None:
            return
        mean, variance, _ = self._moments(self._heights, theta)
        weights = self._sums.back(posterior)
        weights = weights[len(weights) - len(mean) :]
        blocks = np.split(self._place, np.cumsum([count for _, count in self._targets]))
        for (site, _), rows in zip(self._targets, blocks, strict=False):
            if site.side <= 0:
                yield peak_fit(site, weights[rows], mean[rows], variance[rows])

    def __call__(self, theta: Tensor, q_factors: Tensor) -> density.Terms:
        """Log-likelihoods (set, chain). The way back gives the gradients by θ and by `q_factors`."""
        q_rows, seen = q_factors.flatten(0, 1), self._seen
        terms: list[density.Terms] = []
        if self._heights is not None:
            mean, variance, moments_back = self._moments(self._heights, theta)
            terms = [
                density.seen(self._law, mean[:seen], variance[:seen], self._height[:seen]),
                density.censored(
                    self._law, mean[seen:], variance[seen:], self._height[seen:], self._side[seen:]
                ),
            ]
        rows = [q_rows, *(part.value for part in terms)]

        def pull_back(weights: Tensor) -> tuple[Tensor, Tensor]:
            by_q, *by_rows = self._sums.back(weights).split([len(part) for part in rows])
            if not terms:
                return torch.zeros_like(theta), by_q.view_as(q_factors)
            by_moments = zip(
                *(part.pull_back(by) for part, by in zip(terms, by_rows, strict=True)), strict=True
            )
            return moments_back(*map(torch.cat, by_moments)), by_q.view_as(q_factors)

        return density.Terms(self._sums(torch.cat(rows)).add_(self._constant), pull_back)


class ListedLikelihood:
    def __init__(self, scene: Scene, backend: Backend) -> None:
        self.scene, self._backend, self.dropout = scene, backend, Dropout(scene, backend)
        self.sets = [list_sets(scene, index) for index in range(len(scene.loci))]
        self._tables = [SetTable(scene, {index: sets}, backend) for index, sets in enumerate(self.sets)]

    def set_log_likelihoods(self, index: int, theta: Tensor) -> Tensor:
        theta = theta.to(self._backend.dtype)
        return self._tables[index](theta, self.dropout(theta).factors).value

    def _log_priors(self, query: Query, sets: Sets) -> Floats:
        return self.scene.log_prior(query)[np.arange(sets.shape[1]), sets].sum(1)

    def working_gradient(self, queries: Sequence[Query], theta: Tensor, rng: Generator) -> Gradient:
        """An unbiased stand-in for the likelihood near these points, from a priority sample of the sets."""
        chosen, log_weights = {}, np.full((len(queries), WORKING_SETS), -np.inf)
        for index, query in enumerate(queries):
            prior = self._log_priors(query, self.sets[index])
            mass, column = np.zeros(len(prior)), self._backend.floats(prior[:, None])
            for part in theta.split(16, 1):
                mass += (self.set_log_likelihoods(index, part) + column).softmax(0).sum(1).cpu().numpy()
            mass = np.where(np.isfinite(prior), mass + 1e-200, 0)
            priority = mass / (1 - rng.random(len(mass)))
            ranked = np.argsort(-priority)[: np.count_nonzero(mass)]
            kept = ranked[:WORKING_SETS]
            cut = priority[ranked[WORKING_SETS]] if len(ranked) > WORKING_SETS else 0.0
            chosen[index] = self.sets[index][kept]
            log_weights[index, : len(kept)] = prior[kept] + np.log(np.maximum(cut / mass[kept], 1))
        table = SetTable(self.scene, chosen, self._backend)
        used = np.isfinite(log_weights[:, : max(map(len, chosen.values()))])
        padded, unpadded = map(self._backend.indices, (np.cumsum(used) - 1, np.flatnonzero(used)))
        weights = self._backend.floats(log_weights[:, : used.shape[1], None])

        def log_likelihood(theta: Tensor, differentiate: bool) -> tuple[Tensor, Tensor]:
            theta = theta.to(self._backend.dtype)
            q = self.dropout(theta)
            values, pull_back = table(theta, q.factors)
            by_set = values.index_select(0, padded).view(*used.shape, -1).add_(weights)
            by_locus = by_set.logsumexp(1, keepdim=True)
            total = by_locus.double().sum((0, 1)) + q.rest
            if not differentiate:
                return total, theta
            by_theta, by_q = pull_back(by_set.sub_(by_locus).exp_().flatten(0, 1).index_select(0, unpadded))
            return total, (by_theta + q.pull_back(by_q)).double()

        return log_likelihood

    def peak_fits(self, queries: Sequence[Query], theta: Tensor) -> list[PeakFit]:
        fits: list[PeakFit] = []
        for index, query in enumerate(queries):
            prior = self._backend.floats(self._log_priors(query, self.sets[index])[:, None])
            fits += self._tables[index].peak_fits(
                theta, (self.set_log_likelihoods(index, theta) + prior).softmax(0)
            )
        return fits

    def rest(self, theta: Tensor) -> Tensor:
        """The term that an evaluator leaves out."""
        return self.dropout(theta.to(self._backend.dtype)).rest

    def evaluator(self, queries: Sequence[Query], *, pairs: bool = True) -> Evaluator:
        """Without `pairs`, two fixed Qs count as any two Qs, as they do in the working likelihood."""
        # Queries that fix the same alleles allow the same sets, and differ only in their weights.
        groups: dict[int, dict[Any, list[int]]] = {}
        for row, query in enumerate(queries):
            groups.setdefault(query.locus, {}).setdefault(query.fixed, []).append(row)
        plans: dict[int, list[tuple[list[int], Tensor, Tensor]]] = {index: [] for index in groups}
        for index, by_fixed in groups.items():
            for rows in by_fixed.values():
                allowed = np.flatnonzero(np.isfinite(self._log_priors(queries[rows[0]], self.sets[index])))
                priors = np.exp([self._log_priors(queries[row], self.sets[index][allowed]) for row in rows])
                if len(allowed):
                    plans[index].append((rows, self._backend.indices(allowed), self._backend.floats(priors)))
        pair_map = self.dropout.pair_map(queries) * pairs

        def evaluate(theta: Tensor) -> Tensor:
            result = theta.new_full((len(queries), theta.shape[1]), -np.inf)
            theta = theta.to(self._backend.dtype)
            q = self.dropout(theta)
            for index, plan in plans.items():
                width = max(4, _TILE // max(len(self.sets[index]), 1))
                for start in range(0, theta.shape[1] if plan else 0, width):
                    part = slice(start, start + width)
                    by_set = self._tables[index](theta[:, part], q.factors[:, :, part]).value
                    for rows, allowed, priors in plan:
                        values = by_set.index_select(0, allowed)
                        largest = values.amax(0).clamp(min=-1e30)
                        result[rows, part] = (priors @ values.sub_(largest).exp_()).log().double() + largest
            return result + pair_map @ q.pairs()

        return evaluate
