"""What the two ways of summing over genotype sets share: the contributors, and the dropout of Q."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from genomc.mcmc.devices import Backend
from genomc.mixture import density
from genomc.mixture.alleles import Allele
from genomc.mixture.case import Reference
from genomc.mixture.genotypes import Query, copies_of, log_prior, patterns
from genomc.mixture.heights import Heights, Site
from genomc.mixture.loci import Floats, Genotype, Lane, Locus
from genomc.mixture.parameters import Parameters
from genomc.mixture.results import PeakFit

Person = tuple[Genotype, ...]  # by locus
# θ (parameter, chain) to a log-likelihood (chain,) and, if asked for, its gradient; if not, θ in its place.
Gradient = Callable[[Tensor, bool], tuple[Tensor, Tensor]]
# θ (parameter, draw) to log-likelihoods (query, draw), less a term that no query changes.
Evaluator = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Scene:
    """The contributors in order: the known, who keep their real alleles; suspects, whose unseen alleles
    are Q; and the unknowns.
    """

    parameters: Parameters
    loci: tuple[Locus, ...]
    fst: float
    known: tuple[Reference, ...] = ()
    suspects: tuple[Person, ...] = ()
    split_q: bool = True  # False lets each copy of Q drop out alone, as the 2022 paper does

    @property
    def given(self) -> int:
        return len(self.known) + len(self.suspects)

    @property
    def unknowns(self) -> int:
        return self.parameters.contributors - self.given

    def given_copies(self, index: int) -> dict[Allele, Floats]:
        """Copies by contributor at each candidate of a locus, and at each other allele of the known."""
        locus, count = self.loci[index], self.parameters.contributors
        copies: dict[Allele, Floats] = {allele: np.zeros(count) for allele in locus.alleles}
        for contributor, person in enumerate(self.known):
            for allele in person.genotypes[locus.name]:
                copies.setdefault(allele, np.zeros(count))[contributor] += 1
        of_suspects = copies_of(tuple(person[index] for person in self.suspects), locus.q)
        for position, allele in enumerate(locus.alleles):
            copies[allele][len(self.known) : self.given] = of_suspects[position]
        return copies

    def site(
        self, index: int, lane: Lane, allele: Allele, copies: Floats, limit: float | None = None
    ) -> Site:
        locus, height = self.loci[index], lane.typed.peaks.get(allele)
        site = Site(lane, lane.typed.size(allele), copies, limit or lane.typed.threshold, side=1.0)
        site = site._replace(share=lane.allelic_share(allele), allele=allele)
        if height is None:
            return site
        if lane.saturated(height):
            return site._replace(height=lane.replicate.profile.saturation or height, side=-1.0)
        frequency = locus.frequencies[locus.alleles.index(allele)]
        return site._replace(height=height, side=0.0, log_drop_in=lane.log_drop_in(height, frequency))

    def log_prior(self, query: Query) -> Floats:
        return log_prior(query, np.asarray(query.frequencies or self.loci[query.locus].frequencies), self.fst)


def peak_fit(site: Site, weights: Tensor, mean: Tensor, variance: Tensor) -> PeakFit:
    """From a peak's rows (row, draw). What their posterior weights leave of 1 belongs to drop-in."""
    lane, allele = site.lane, site.allele
    assert allele is not None
    height = lane.typed.peaks[allele]
    residual = density.residual(lane.replicate.profile.law, mean, variance, mean.new_tensor(height))
    expected, z, explained = ((weights * value).sum(0).mean().item() for value in (mean, residual, 1))
    z = z / explained if explained > 1e-6 else 0.0
    return PeakFit(lane.replicate.name, lane.typed.name, allele, height, expected, z, max(1 - explained, 0.0))


class QTerms(NamedTuple):
    factors: Tensor  # (pattern, column, chain): the hidden sites, then each locus's Q
    pairs: Callable[[], Tensor]  # (2 × unknown × locus, chain): what two Qs gain by being one allele, or two
    rest: Tensor  # (chain,): the sites that no unknown's genotype bears on
    pull_back: Callable[[Tensor], Tensor]  # from the weights of `factors`; `rest` has weight 1


class Dropout:
    """The chance that nothing shows of each contributor's Qs, nor at the `silent` sites.

    `hidden` sites are censored too, but unknowns may carry them, so they get a row for every pattern.
    """

    def __init__(
        self, scene: Scene, backend: Backend, silent: Sequence[Site] = (), hidden: Sequence[Site] = ()
    ) -> None:
        self._scene, self._backend = scene, backend
        count, unknowns, loci = scene.parameters.contributors, scene.unknowns, len(scene.loci)
        # The rows are by unknown and locus: one Q; two that are one allele; two alleles. Last, the rest.
        sites, block = list(silent), unknowns * loci
        rest = 3 * block
        entries = [(rest, column, 1.0) for column in range(len(sites))]
        for index, locus in enumerate(scene.loci):
            wanted: list[tuple[int, int, dict[int, int]]] = []
            for unknown, row in enumerate(range(index, block, loci), start=scene.given):
                wanted += [(unknown, 1, {row: 1, 2 * block + row: 2}), (unknown, 2, {block + row: 1})]
            for contributor, person in enumerate(scene.suspects, start=len(scene.known)):
                unseen = [allele for allele in person[index] if allele >= locus.q]
                if scene.split_q and unseen == [locus.q, locus.q]:
                    wanted.append((contributor, 2, {rest: 1}))
                else:
                    wanted.append((contributor, 1, {rest: len(unseen)}))
            for lane in locus.lanes:
                size = locus.q_size(lane)
                for contributor, copies, weights in wanted:
                    entries += [(row, len(sites), weight) for row, weight in weights.items()]
                    sites.append(
                        Site(lane, size, copies * np.eye(count)[contributor], lane.typed.threshold, 1.0)
                    )
        collect = np.zeros((rest + 1, len(sites)))
        for row, column, weight in entries:
            collect[row, column] = weight
        self._collect, self._collect_back = backend.both_ways(collect)
        crossed = [
            site._replace(copies=site.copies + pattern)
            for pattern in np.pad(patterns(unknowns), [(0, 0), (scene.given, 0)])
            for site in hidden
        ]
        self._heights = Heights(scene.parameters, sites + crossed, 0, backend) if sites + crossed else None
        self._rows, self._sites, self._columns = [*[block] * 3, 1], [len(sites), len(crossed)], len(hidden)
        same = np.tile([locus.same_q(scene.fst) * scene.split_q for locus in scene.loci], unknowns)
        with np.errstate(divide="ignore"):
            self._log_chances = backend.floats(np.log([*[1] * block, *same, *(1 - same), 1])[:, None])
        self._carriers, self._carriers_back = backend.both_ways(
            np.hstack([patterns(unknowns) == 1, patterns(unknowns) == 2])
        )

    def __call__(self, theta: Tensor) -> QTerms:
        unknowns, loci, chains = self._scene.unknowns, len(self._scene.loci), theta.shape[1]
        if self._heights is None:
            nothing = theta.new_zeros(1, loci, chains)
            return QTerms(nothing, lambda: theta[:0], nothing[0, 0], lambda _: torch.zeros_like(theta))
        values, heights_back = self._heights(theta)
        unseen, hidden = values[0].split_with_sizes(self._sites)
        single, together, apart, rest = self._log_chances.addmm(self._collect, unseen).split_with_sizes(
            self._rows
        )
        pair = torch.logaddexp(together, apart)
        of_q = self._carriers @ torch.cat([single, pair]).view(2 * unknowns, loci * chains)
        factors = torch.cat([hidden.view(3**unknowns, self._columns * chains), of_q], 1)

        def pairs() -> Tensor:
            return (self._collect[len(single) : -1] @ unseen) - pair.repeat(2, 1)

        def pull_back(weights: Tensor) -> Tensor:
            by_hidden, by_q = weights.flatten(1).split_with_sizes([self._columns * chains, loci * chains], 1)
            by_single, by_pair = (self._carriers_back @ by_q).view(2, unknowns * loci, chains).unbind()
            by_together = (together - pair).exp_().mul_(by_pair)
            by_rows = torch.cat([by_single, by_together, by_pair - by_together, torch.ones_like(rest)])
            return heights_back(torch.cat([self._collect_back @ by_rows, by_hidden.reshape_as(hidden)]))

        return QTerms(factors.view(3**unknowns, -1, chains), pairs, rest[0], pull_back)

    def pair_map(self, queries: Sequence[Query]) -> Tensor:
        """The matrix from `QTerms.pairs` to each query's gain from knowing if two Qs are one allele."""
        scene = self._scene
        matrix = np.zeros((len(queries), 2, scene.unknowns, len(scene.loci)))
        for row, query in enumerate(queries):
            for unknown, genotype in enumerate(query.fixed):
                if scene.split_q and len(genotype) == 2 and genotype[0] == scene.loci[query.locus].q:
                    matrix[row, genotype[1] - genotype[0], unknown, query.locus] = 1
        return self._backend.floats(matrix.reshape(len(queries), -1))
