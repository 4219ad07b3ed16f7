"""The priors. That of recombination fractions is tabulated, so that θ integrates out in one look-up."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, betaln, logsumexp

from genomc.linkage.sampler.jit import Floats, Ints, draw_beta, kernel

USUAL_ERROR = ((1.0, 100.0), (0.25, 100.0))
"""The Beta prior of each kind of error's usual rate. Many data sets have none of the second kind."""
PRONE_SHARE, PRONE_ERROR = 0.02, (1.0, 10.0)
"""The chance that a marker has a rate of its own for a kind of error, and that rate's Beta prior."""
NO_CROSSOVER = 1e-12
"""θ for a sex that does not cross over. Exactly 0 would leave a chain no way out of a bad start."""

# Most intervals are of the typical spacing, some are eight times as long, and a few are gaps of any size.
_WEIGHTS = np.array([0.90, 0.08, 0.02])
_STEPS_PER_DOUBLING, _DOUBLINGS, _LONGER = 8, 16, 3


class Prior(NamedTuple):
    """θ is a mixture of Beta(1, b) on [0, 0.5]. The first axis of each table is the typical spacing."""

    shape: Floats
    """(spacing, part): b."""
    log_scale: Floats
    """(spacing, part): each part's weighted density at θ = 0."""
    log_link: Floats
    """(spacing, sex, r): the probability of one pattern of r recombinants in an interval."""
    rise: Floats
    """(spacing, sex, r): the factor by which one more recombinant changes that."""
    share: Floats
    """(spacing, sex, r, part): the posterior weight of each part."""
    achiasmate: int
    """The sex without crossovers, or -1."""
    known_rank: Ints
    """Each framework marker's place among them, or -1."""
    physical_rank: Ints
    """Each marker's place on the physical map, or a number that is next to no other."""
    physical_log_odds: float
    learn_error_rate: bool
    learn_frequencies: bool


def tabulate(meioses: Ints, adaptive: bool, achiasmate: int) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The tables of `Prior`, given the number of meioses of each sex."""
    steps = np.arange(_STEPS_PER_DOUBLING * _DOUBLINGS + 1 if adaptive else 1)
    parts = np.stack([steps, np.maximum(steps - _STEPS_PER_DOUBLING * _LONGER, 0), 0 * steps], axis=1)
    b = 2.0 ** (steps / _STEPS_PER_DOUBLING)
    log_scale = np.log(_WEIGHTS * (b / (1 - 0.5**b))[parts])
    r = np.minimum(np.arange(meioses.max() + 1), meioses[:, None])
    integral = _log_half_beta(1.0 + r, b[:, None, None] + meioses[:, None] - r)
    terms = np.moveaxis(integral[parts], 1, -1) + log_scale[:, None, None]
    log_link = logsumexp(terms, axis=-1)
    share = np.exp(terms - log_link[..., None])
    if achiasmate >= 0:
        log_link[:, achiasmate] = r[achiasmate] * math.log(NO_CROSSOVER)
    log_link = np.ascontiguousarray(log_link)
    return b[parts], log_scale, log_link, np.exp(np.diff(log_link)), np.ascontiguousarray(share)


def _log_half_beta(a: Floats, b: Floats) -> Floats:
    """ln of the integral of θ^(a−1) (1 − θ)^(b−1) over [0, 0.5]."""
    regular = betainc(a, b, 0.5)
    with np.errstate(all="ignore"):
        # Where that underflows the integrand climbs exponentially to 0.5, and its end is all that counts.
        steep = -(a + b - 1) * math.log(2) - np.log(a - b)
        return np.where(regular > 1e-300, np.log(regular) + betaln(a, b), steep)


@kernel
def log_density(shape: Floats, log_scale: Floats, spacing: int, theta: float) -> float:
    total, log_rest = 0.0, math.log1p(-theta)
    for part in range(shape.shape[1]):
        total += math.exp(log_scale[spacing, part] + (shape[spacing, part] - 1) * log_rest)
    return math.log(total)


@kernel
def draw_theta(prior: Prior, spacing: int, sex: int, recombined: int, meioses: int, rng: Generator) -> float:
    """θ of one interval, given how many of a sex's meioses recombine in it."""
    if sex == prior.achiasmate:
        return NO_CROSSOVER
    u, part = rng.random(), 0
    while part < prior.shape.shape[1] - 1 and u >= prior.share[spacing, sex, recombined, part]:
        u -= prior.share[spacing, sex, recombined, part]
        part += 1
    return half_beta(1.0 + recombined, prior.shape[spacing, part] + meioses - recombined, rng)


@kernel
def half_beta(a: float, b: float, rng: Generator) -> float:
    """Beta(a, b) cut at 0.5, for a and b of 1 or more."""
    while a - b < math.sqrt(a + b):
        theta = draw_beta(a, b, rng)
        if 0 < theta < 0.5:
            return theta
    # The mode is well past 0.5. The density is log-concave, so its tangent there is an envelope.
    slope = 2 * (a - b)
    while True:
        gap = rng.standard_exponential() / slope
        if 0 < gap < 0.5:
            log_ratio = (a - 1) * math.log1p(-2 * gap) + (b - 1) * math.log1p(2 * gap) + slope * gap
            if -rng.standard_exponential() < log_ratio:
                return 0.5 - gap
