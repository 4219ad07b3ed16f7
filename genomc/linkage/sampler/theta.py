"""Gibbs draws of the recombination fractions and their typical size."""

import math

from numpy.random import Generator

from genomc.linkage.sampler.jit import kernel, pick, recombinants
from genomc.linkage.sampler.prior import draw_theta
from genomc.linkage.sampler.state import Chain, Target, Work

_SPACINGS_WEIGHED = 16


@kernel
def theta_step(target: Target, chain: Chain, work: Work, rng: Generator) -> None:
    """The typical spacing with θ integrated out, from a random window around it, and then every θ."""
    families, prior, order = target.families, target.prior, chain.order
    for sex in range(chain.spacing.size):
        low = chain.spacing[sex] - int(rng.random() * _SPACINGS_WEIGHED)
        low, high = max(low, 0), min(low + _SPACINGS_WEIGHED, len(prior.shape))
        weights, best = work.weights[: high - low], -math.inf
        for index in range(weights.size):
            weights[index] = 0
        for rank in range(order.size - 1):
            count = recombinants(chain.bits, order[rank], order[rank + 1], families.sex_mask, sex)
            for index in range(weights.size):
                weights[index] += prior.log_link[low + index, sex, count]
        for weight in weights:
            best = max(best, weight)
        for index in range(weights.size):
            weights[index] = math.exp(weights[index] - best)
        spacing = chain.spacing[sex] = low + pick(weights, rng)
        for rank in range(order.size - 1):
            count = recombinants(chain.bits, order[rank], order[rank + 1], families.sex_mask, sex)
            chain.theta[rank, sex] = draw_theta(prior, spacing, sex, count, families.sex_total[sex], rng)
