"""The model's continuous parameters: their prior, and the coordinates in which HMC moves.

The likelihood reads a vector θ: ln template by replicate, ln proportion by contributor, degradation by
replicate and contributor, ln efficiency by kit and locus, and ln variances. Every ln dose is linear in θ.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from genomc.mcmc.devices import Backend
from genomc.mixture.case import Case, Replicate
from genomc.mixture.loci import Floats, Lane
from genomc.mixture.profile import Gamma

TEMPLATE_MEDIAN, TEMPLATE_SPREAD = 1000.0, 2.5  # RFU, and the standard deviation of its logarithm
SAME_DNA = 0.8  # the share of a contributor's own variance in ln δ that its replicates have in common
ORDER_SHARPNESS = 8.0
FADING_UNIT = 2.5  # of δ, to one unit of its coordinate


def _blocks(*sizes: int) -> list[slice]:
    return [slice(start, stop) for start, stop in itertools.pairwise(np.cumsum([0, *sizes]).tolist())]


class Parameters:
    """The layout of θ for a case and a number of contributors."""

    def __init__(self, case: Case, contributors: int) -> None:
        self.case, self.contributors, self.replicates = case, contributors, len(case.replicates)
        self.efficiencies = list(dict.fromkeys((r.kit, locus) for r in case.replicates for locus in r.loci))
        self.profiles = {replicate.kit: replicate.profile for replicate in case.replicates}
        self.variances: dict[tuple[str, str], Gamma] = {}
        for kit, profile in self.profiles.items():
            self.variances[kit, "allele"] = profile.allele_variance.prior
            self.variances |= {(kit, f"{name} stutter"): g for name, g in profile.stutter_variances.items()}
            self.variances[kit, "locus efficiency"] = profile.efficiency.variance
        self.sizes = (
            self.replicates,
            contributors,
            self.replicates * contributors,
            len(self.efficiencies),
            len(self.variances),
        )
        self.template, self.proportion, self.degradation, self.efficiency, self.variance = _blocks(
            *self.sizes
        )
        self.length = sum(self.sizes)
        self.mid_sizes = [_mid_size(replicate) for replicate in case.replicates]

    def variance_labels(self) -> dict[str, Gamma]:
        several = len(self.profiles) > 1
        return {f"{kit}: {name}" if several else name: prior for (kit, name), prior in self.variances.items()}

    def variance_index(self, lane: Lane, name: str) -> int:
        return self.variance.start + list(self.variances).index((lane.replicate.kit, name))

    def log_dose(self, lane: Lane, size: float) -> Floats:
        """The matrix from θ to each contributor's ln dose for one copy of a fragment of this size."""
        design, each = np.zeros((self.contributors, self.length)), np.arange(self.contributors)
        design[:, self.template.start + lane.index] = 1
        design[each, self.proportion.start + each] = 1
        fading = -0.001 * (size - self.mid_sizes[lane.index])
        design[each, self.degradation.start + lane.index * self.contributors + each] = fading
        design[:, self.efficiency.start + self.efficiencies.index((lane.replicate.kit, lane.typed.name))] = 1
        return design

    def named(self, theta: Floats) -> dict[str, Floats]:
        """θ (..., length) on the scales that people read."""
        return {
            "template": np.exp(theta[..., self.template]),
            "proportion": np.exp(theta[..., self.proportion]),
            "degradation": theta[..., self.degradation].reshape(*theta.shape[:-1], self.replicates, -1),
            "efficiency": np.exp(theta[..., self.efficiency]),
            "variance": np.exp(theta[..., self.variance]),
        }

    def ranked(self, theta: Floats, first: int) -> Floats:
        """θ with the contributors from `first` on relabelled, largest first."""
        ranked = theta.copy()
        order = np.argsort(-theta[..., self.proportion][..., first:], axis=-1)
        for start in range(self.proportion.start, self.degradation.stop, self.contributors):
            block = slice(start + first, start + self.contributors)
            ranked[..., block] = np.take_along_axis(theta[..., block], order, axis=-1)
        return ranked


def _mid_size(replicate: Replicate) -> float:
    """m̄: midway between the shortest and the longest peak."""
    sizes = [locus.size(allele) for locus in replicate.loci.values() for allele in locus.peaks]
    sizes = sizes or [locus.middle for locus in replicate.loci.values()]
    return (min(sizes) + max(sizes)) / 2


class Prior:
    """The normalised prior, in unconstrained coordinates with chains on the last axis.

    The contributors from `first_free` on are exchangeable. The prior is multiplied by a smooth weight that
    favours their order by size and averages to 1 over their relabellings. That leaves every integral that
    ignores labels as it was, and gives HMC one mode for each set of labels and no wall.
    """

    def __init__(self, parameters: Parameters, first_free: int, device: str = "cpu") -> None:
        backend = Backend(device, torch.float64)
        tensor = backend.floats
        self.parameters, self._first_free = parameters, first_free
        count, free = parameters.contributors, parameters.contributors - first_free
        self._sizes = (parameters.sizes[0], count - 1, *parameters.sizes[2:])
        self.dimension = sum(self._sizes)
        self.slow = range(self._sizes[0], sum(self._sizes[:3]))  # proportions and degradations hold the modes
        # Helmert's orthonormal contrasts, from coordinates to centred ln proportions.
        contrasts = np.triu(np.ones((count, count)), 1) - np.diag(np.arange(count))
        self._contrasts = contrasts[:, 1:] / np.linalg.norm(contrasts[:, 1:], axis=0)
        self._basis, self._basis_back = backend.both_ways(self._contrasts)
        self._later, self._earlier = backend.both_ways(np.triu(np.ones((free, free))))

        # Sizes are compared where the signal is, since that is where the peaks tell contributors apart.
        first, mid_size = parameters.case.replicates[0], parameters.mid_sizes[0]
        peaks = [(lane.size(a), height) for lane in first.loci.values() for a, height in lane.peaks.items()]
        sizes, heights = np.array([*peaks, (mid_size, 1.0)]).T
        lead = float(np.average(mid_size - sizes, weights=heights)) / 1000
        each = np.eye(parameters.length)
        size = each[parameters.proportion] + lead * each[parameters.degradation][:count]
        self._sharp, self._sharp_back = backend.both_ways(ORDER_SHARPNESS * size[first_free:])

        fading = first.profile.degradation
        own = np.kron(SAME_DNA + (1 - SAME_DNA) * np.eye(parameters.replicates), np.eye(count))
        covariance = fading.spread**2 * (fading.correlation + (1 - fading.correlation) * own)
        self._fading_precision = tensor(np.linalg.inv(covariance))

        priors = list(parameters.variances.values())
        means, noise, of_kit = zip(*(self._efficiency(*key) for key in parameters.efficiencies), strict=True)
        self._means, self._noise = tensor(means)[:, None], tensor(noise)[:, None]
        self._of_kit, self._of_kit_back = backend.both_ways(np.array(of_kit))
        # The log prior is a weighted sum of terms. Numbers are held as tensors, which torch takes faster.
        concentration = first.profile.concentration
        linear = ORDER_SHARPNESS * size[first_free:].sum(0)
        linear[parameters.proportion] += concentration
        linear[parameters.variance] = [g.shape for g in priors]
        self._linear, self._rate = tensor(linear)[:, None], tensor([[1 / g.scale] for g in priors])
        normals = parameters.replicates + len(own) + len(means)
        weights = [[-0.5] * normals, [-1] * len(own), [1] * len(own), [-1] * free, [0.5] * len(means)]
        self._weights = tensor(np.concatenate([linear, [-1 / g.scale for g in priors], *weights]))
        self._one, self._unit, self._template_centre, self._template_spread, self._fading_centre = tensor(
            [1, FADING_UNIT, math.log(TEMPLATE_MEDIAN), TEMPLATE_SPREAD, math.log(fading.median)]
        )
        self._constant = tensor(
            -normals / 2 * math.log(2 * math.pi)
            - parameters.replicates * math.log(TEMPLATE_SPREAD)
            + math.lgamma(count * concentration)
            - count * math.lgamma(concentration)
            + math.log(count) / 2
            + math.lgamma(free + 1)
            - np.linalg.slogdet(covariance)[1] / 2
            - sum(math.lgamma(g.shape) + g.shape * math.log(g.scale) for g in priors)
        )

    def _efficiency(self, kit: str, locus: str) -> tuple[float, float, list[bool]]:
        """A locus's mean, the variance with which its peaks measure ln α, and which variance is its i².

        The coordinate of ln α is in units of its standard deviation given i² and the peaks. Where i² is
        small, α thus shrinks with it, and HMC meets no funnel.
        """
        profile = self.parameters.profiles[kit]
        lanes = [r.loci[locus] for r in self.parameters.case.replicates if r.kit == kit and locus in r.loci]
        signal = sum(sum(lane.peaks.values()) + lane.threshold for lane in lanes)
        noise = profile.allele_variance.prior.mean / signal + profile.allele_variance.floor**2 / 2
        return (
            profile.efficiency.means.get(locus, 0.0),
            noise,
            [key == (kit, "locus efficiency") for key in self.parameters.variances],
        )

    def __call__(self, position: Tensor) -> tuple[Tensor, Tensor, Callable[[Tensor], Tensor]]:
        """θ, the log prior, and the map from a likelihood's gradient by θ to the posterior's by position."""
        template, contrasts, softened, raw, log_variance = position.split_with_sizes(self._sizes)
        standard = (template - self._template_centre) / self._template_spread
        log_proportion = torch.log_softmax(self._basis @ contrasts, 0)
        # δ = softplus is like exp near 0, where the prior shapes it, and linear where the peaks do.
        degradation = torch.nn.functional.softplus(softened) * self._unit
        slope = torch.sigmoid(softened) * self._unit
        log_degradation, variance = degradation.log(), log_variance.exp()
        centred = log_degradation - self._fading_centre
        pull = self._fading_precision @ centred
        between = self._of_kit @ variance
        shrinkage = self._noise / (self._noise + between)
        spread, scaled = (between * shrinkage).sqrt(), raw * shrinkage
        deviation, squares = spread * raw, scaled * raw
        theta = torch.cat([template, log_proportion, degradation, self._means + deviation, log_variance])
        claim = (self._sharp @ theta).exp()
        claims = self._later @ claim
        quadratic, logs = (
            [standard * standard, centred * pull, squares],
            torch.cat([slope, claims, shrinkage]),
        )
        terms = torch.cat([theta, variance, *quadratic, log_degradation, logs.log()])

        def pull_back(gradient: Tensor) -> Tensor:
            by_claim = claim * (self._earlier @ claims.reciprocal())
            gradient = (gradient + self._linear).addmm(self._sharp_back, by_claim, alpha=-1)
            by_template, by_proportion, by_degradation, by_efficiency, by_variance = (
                gradient.split_with_sizes(self.parameters.sizes)
            )
            by_degradation = by_degradation.addcdiv(pull + self._one, degradation, value=-1)
            by_between = torch.lerp(squares - self._one, by_efficiency * deviation, shrinkage)
            by_variance = by_variance.addcmul(variance, self._rate, value=-1)
            parts = [
                by_template.sub(standard, alpha=1 / TEMPLATE_SPREAD),
                self._basis_back
                @ by_proportion.addcmul(log_proportion.exp(), by_proportion.sum(0), value=-1),
                self._one.addcmul(by_degradation, slope).sub(slope, alpha=1 / FADING_UNIT),
                by_efficiency * spread - scaled,
                by_variance.addmm(self._of_kit_back, by_between, alpha=0.5),
            ]
            return torch.cat(parts)

        return theta, self._weights @ terms + self._constant, pull_back

    def swaps(self) -> Floats:
        """Matrices that exchange two contributors: free neighbours, or a given one and a free one."""
        count, first = self.parameters.contributors, self._first_free
        pairs = [
            *itertools.pairwise(range(first, count)),
            *itertools.product(range(first), range(first, count)),
        ]
        _, contrasts, degradation, _, _ = _blocks(*self._sizes)
        matrices = np.tile(np.eye(self.dimension), (len(pairs), 1, 1))
        for matrix, (one, other) in zip(matrices, pairs, strict=True):
            exchange = np.eye(count)
            exchange[[one, other]] = exchange[[other, one]]
            matrix[contrasts, contrasts] = self._contrasts.T @ exchange @ self._contrasts
            matrix[degradation, degradation] = np.kron(np.eye(self.parameters.replicates), exchange)
        return matrices

    def scatter(self, count: int, rng: Generator) -> Floats:
        """Starts (start, dimension) that fit the profile's size and slope, but differ in who has what."""
        parameters, contributors = self.parameters, self.parameters.contributors
        log_proportion = np.log(rng.dirichlet(np.ones(contributors), count) + 0.01)
        log_proportion[:, self._first_free :] = -np.sort(-log_proportion[:, self._first_free :])
        unequal = np.exp(rng.normal(size=(count, contributors)) * np.linspace(0, 1.2, count)[:, None])
        templates, degradations = [], []
        for replicate, mid_size in zip(parameters.case.replicates, parameters.mid_sizes, strict=True):
            lanes = replicate.loci.values()
            design = np.array([[1, (mid_size - lane.middle) / 1000] for lane in lanes] + [[0, 0.01]])
            totals = [math.log(sum(lane.peaks.values()) / 2 + lane.threshold / 2) for lane in lanes]
            template, degradation = np.linalg.lstsq(design, [*totals, 0.0])[0]
            templates.append(np.full((count, 1), template))
            degradations.append(
                np.log(np.expm1(np.clip(max(degradation, 1.0) * unequal, 0.2, 25) / FADING_UNIT))
            )
        variances = np.log([prior.mean for prior in parameters.variances.values()])
        rest = np.tile(np.concatenate([np.zeros(len(parameters.efficiencies)), variances]), (count, 1))
        return np.hstack([*templates, log_proportion @ self._contrasts, *degradations, rest])
