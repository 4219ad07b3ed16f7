"""The law of one peak, with its derivatives: the density of a height, and the chance of a censored one."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from genomc.mixture.profile import PeakLaw

# 1 / (1 + exp(−1.7 z)) is within 0.01 of the normal distribution function.
_LOGISTIC_SCALE = 1.7


class Terms(NamedTuple):
    """A log-likelihood, and its derivatives by the ln of the expected height and of its variance."""

    value: Tensor
    by_log_mean: Tensor
    by_log_variance: Tensor


def seen(
    law: PeakLaw, mean: Tensor, variance: Tensor, height: Tensor, drop_in: Tensor | None = None
) -> Terms:
    """The density, per RFU, of a peak of this height. `variance` is (σ × mean)².

    `drop_in` is the log density of a drop-in of this height, which shows wherever the expected peak would
    have come out lower.
    """
    log_height, log_mean = height.log(), mean.log()
    z, z_by_log_mean = _standardise(law, mean, variance, log_height - log_mean)
    value, by_z = _log_pdf(law, z)
    value = value.add(log_mean, alpha=1 - law.power).add(variance.log(), alpha=-0.5)
    value = value.add(log_height, alpha=law.power - 1)
    if drop_in is None:
        return Terms(value, by_z * z_by_log_mean + (1 - law.power), (by_z * z + 1) * -0.5)
    lower = torch.sigmoid(z * _LOGISTIC_SCALE)
    extra = lower.log() + drop_in
    share = torch.sigmoid(value - extra)
    by_z = torch.lerp((1 - lower) * _LOGISTIC_SCALE, by_z, share)
    return Terms(
        torch.logaddexp(value, extra),
        (by_z * z_by_log_mean).add(share, alpha=1 - law.power),
        share.addcmul(by_z, z) * -0.5,
    )


def censored(
    law: PeakLaw, mean: Tensor, variance: Tensor, limit: Tensor, side: Tensor | float = 1.0
) -> Terms:
    """The log probability of a height below `limit` (side 1: dropout) or above it (side −1: saturation)."""
    z, z_by_log_mean = _standardise(law, mean, variance, (limit / mean).log())
    value = _log_cdf(law, z * side)
    by_z = (_log_pdf(law, z)[0] - value).exp() * side
    return Terms(value, by_z * z_by_log_mean, by_z * z * -0.5)


def residual(law: PeakLaw, mean: Tensor, variance: Tensor, height: Tensor) -> Tensor:
    return _standardise(law, mean, variance, (height / mean).log())[0]


def _standardise(law: PeakLaw, mean: Tensor, variance: Tensor, log_ratio: Tensor) -> tuple[Tensor, Tensor]:
    """The residual z, and its derivative by ln(mean) at a fixed variance."""
    precision = mean * variance.rsqrt()
    if law.power == 0:
        z = log_ratio * precision
        return z, z - precision
    z = ((log_ratio * law.power).exp() - 1) * precision / law.power
    return z, z * (1 - law.power) - precision


def _log_pdf(law: PeakLaw, z: Tensor) -> tuple[Tensor, Tensor]:
    """The log density of a residual, and its derivative."""
    if law.degrees is None:
        return z * z * -0.5 - 0.5 * math.log(2 * math.pi), -z
    nu = law.degrees
    constant = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) + (nu * math.log(nu) - math.log(math.pi)) / 2
    spread = z * z + nu
    return spread.log() * (-(nu + 1) / 2) + constant, z / spread * -(nu + 1)


def _log_cdf(law: PeakLaw, z: Tensor) -> Tensor:
    if law.degrees is None:
        return torch.special.log_ndtr(z)
    # For even degrees 2k this is the chance of k or more heads in 2k − 1 tosses. Its terms are all
    # positive, so unlike ½ + ½(…) it keeps its digits far into the lower tail.
    k = law.degrees // 2
    root = (z * z + law.degrees).sqrt()
    smaller = k / (root * (root + z.abs()))
    odds = smaller / (1 - smaller)
    series = torch.ones_like(z)
    for heads in range(2 * k - 2, k - 1, -1):
        series = series * odds + math.comb(2 * k - 1, heads)
    tail = series.log().add(odds.log(), alpha=k).add((1 - smaller).log(), alpha=2 * k - 1)
    return torch.where(z < 0, tail, (1 - tail.exp()).log())
