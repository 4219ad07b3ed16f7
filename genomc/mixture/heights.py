"""Expected peak heights at many sites at once, and the likelihood of what was seen there."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from genomc.mcmc.devices import Backend
from genomc.mixture import density
from genomc.mixture.alleles import Allele
from genomc.mixture.genotypes import patterns
from genomc.mixture.loci import Floats, Lane, StutterSource
from genomc.mixture.parameters import Parameters
from genomc.mixture.profile import BASELINE

PullBack = Callable[[Tensor], Tensor]

SATURATED_PARENT_SPREAD = 0.5  # the true height of a saturated parent is known this poorly


class Site(NamedTuple):
    """One position of one lane."""

    lane: Lane
    size: float
    copies: Floats  # by contributor, for those whose genotypes are given
    height: float  # of the peak, or the limit of a censored one
    side: float = 0.0  # 0: seen; 1: below the limit; −1: above it
    share: float = 1.0
    allele: Allele | None = None
    stutter: Sequence[StutterSource] = ()  # from observed parents
    log_drop_in: float = -np.inf


class Allelic(NamedTuple):
    height: Tensor  # (pattern, site × chain)
    variance_constant: Tensor  # c², (1, site × chain)
    pull_back: Callable[[Tensor, Tensor], Tensor]  # from gradients by the height and by ln c²


class Moments(NamedTuple):
    mean: Tensor
    variance: Tensor
    pull_back: Callable[[Tensor, Tensor], Tensor]  # from gradients by those two, which it overwrites


class Heights:
    """Sites crossed with the patterns of the last `unknowns` contributors.

    Sites and chains share the last axis, so that every operation runs along long rows.
    """

    def __init__(
        self, parameters: Parameters, sites: Sequence[Site], unknowns: int, backend: Backend
    ) -> None:
        count, profile = parameters.contributors, sites[0].lane.replicate.profile
        self._count, self._unknowns, self.sites = count, unknowns, len(sites)
        self._one = backend.floats(1)
        self._law, self._seen = profile.law, sites[0].side == 0
        design = np.zeros((count + 1, len(sites), parameters.length))
        stutter_variance = np.zeros((len(sites), parameters.length))
        constants = np.zeros((7 + count, len(sites)))
        baseline = BASELINE if profile.stutter_parent == "observed" else 0.0
        for index, site in enumerate(sites):
            design[:count, index] = parameters.log_dose(site.lane, site.size)
            design[count, index, parameters.variance_index(site.lane, "allele")] = 1
            mean = variance = baseline
            for kind, parent, ratio in site.stutter:
                tall = site.lane.typed.peaks[parent]
                mean += ratio * tall
                floor = kind.floor**2 + site.lane.saturated(tall) * SATURATED_PARENT_SPREAD**2
                variance += floor * (ratio * tall) ** 2
                column = parameters.variance_index(site.lane, f"{kind.variance} stutter")
                stutter_variance[index, column] += ratio * tall
            own = site.lane.replicate.profile.allele_variance
            about = [mean, variance, own.low_template, own.floor**2, site.height, site.side, site.log_drop_in]
            constants[:, index] = [*about, *site.copies]
        offsets = np.zeros((count + 1, len(sites)))
        offsets[:count] = np.log([site.share for site in sites])
        self._design, self._design_back = backend.both_ways(design.reshape(-1, parameters.length))
        self._offsets = backend.floats(offsets.reshape(-1, 1))
        self._variances = parameters.variance
        self._stutter, self._stutter_back = backend.both_ways(stutter_variance[:, parameters.variance])
        carried = np.pad(patterns(unknowns), [(0, 0), (count - unknowns, 0)])
        self._patterns, self._patterns_back = backend.both_ways(carried)
        self._constants, self._any_given = backend.floats(constants), bool(constants[7:].any())
        self._by_width: dict[int, list[Tensor]] = {}

    def _wide(self, chains: int) -> list[Tensor]:
        if chains not in self._by_width:
            wide = self._constants.repeat_interleave(chains, dim=1)
            self._by_width[chains] = list(wide.split([1] * 7 + [self._count]))
        return self._by_width[chains]

    def _over_patterns(self, values: Tensor) -> Tensor:
        return values.sum(0, keepdim=True) if self._unknowns else values

    def allelic(self, theta: Tensor) -> Allelic:
        chains = theta.shape[1]
        grown = torch.addmm(self._offsets, self._design, theta).exp().view(self._count + 1, -1)
        (unit, constant), copies = grown.split_with_sizes([self._count, 1]), self._wide(chains)[7]

        def pull_back(by_height: Tensor, by_constant: Tensor) -> Tensor:
            by_unit = copies * self._over_patterns(by_height)
            if self._unknowns:
                by_unit.addmm_(self._patterns_back, by_height)
            return self._design_back @ torch.cat([by_unit.mul_(unit), by_constant]).view(-1, chains)

        if not self._any_given:
            return Allelic(self._patterns @ unit, constant, pull_back)
        given = (unit * copies).sum(0, keepdim=True)
        return Allelic(given.addmm(self._patterns, unit) if self._unknowns else given, constant, pull_back)

    def moments(self, theta: Tensor) -> Moments:
        """Each height's mean and variance (pattern, site × chain), and the way back for their gradients."""
        chains = theta.shape[1]
        stutter, steady, low_template, floor, *_ = self._wide(chains)
        height, constant, allelic_back = self.allelic(theta)
        stutter_constants = theta[self._variances].exp()
        above = height + self._one
        lift = low_template / above
        chi = lift + height
        counting = (constant / chi).mul_(height)
        per_height = counting.addcmul(floor, height)
        rest = (self._stutter @ stutter_constants).view(1, -1).add_(steady)

        def pull_back(by_mean: Tensor, by_variance: Tensor) -> Tensor:
            by_constant = (by_variance * counting).mul_(height)
            log_chi_slope = self._one.addcdiv(lift, above, value=-1).div_(chi)
            by_height = by_mean.addcmul_(by_variance, per_height, value=2)
            by_height.addcmul_(by_constant, log_chi_slope, value=-1)
            gradient = allelic_back(by_height, self._over_patterns(by_constant))
            by_constants = self._stutter_back @ self._over_patterns(by_variance).view(-1, chains)
            gradient[self._variances].addcmul_(by_constants, stutter_constants)
            return gradient

        return Moments(height + stutter, rest.addcmul(per_height, height), pull_back)

    def __call__(self, theta: Tensor) -> tuple[Tensor, PullBack]:
        """Log-likelihoods (pattern, site, chain), and the map from their weights to a gradient by θ."""
        *_, observed, side, drop_in, _ = self._wide(theta.shape[1])
        mean, variance, moments_back = self.moments(theta)
        if self._seen:
            terms = density.seen(self._law, mean, variance, observed, drop_in)
        else:
            terms = density.censored(self._law, mean, variance, observed, side)

        def pull_back(weights: Tensor) -> Tensor:
            return moments_back(*terms.pull_back(weights.reshape_as(mean)))

        return terms.value.view(-1, self.sites, theta.shape[1]), pull_back
