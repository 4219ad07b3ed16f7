"""The law of one peak, with its derivatives: the density of a height, and the chance of a censored one."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from genomc.mixture.profile import PeakLaw

# 1 / (1 + exp(−1.7 z)) is within 0.01 of the normal distribution function.
_LOGISTIC_SCALE = 1.7
_CERTAIN = 100.0  # a residual beyond which the distribution function is 1
_FAR_TAIL = -12.0


class Terms(NamedTuple):
    """Log-likelihoods, and the map from their weights to gradients by the mean and by the variance."""

    value: Tensor
    pull_back: Callable[[Tensor], tuple[Tensor, Tensor]]


class _Law:
    """Its numbers are held as tensors, since converting one takes longer than a small operation does."""

    def __init__(self, law: PeakLaw, dtype: torch.dtype, device: torch.device) -> None:
        def number(value: float) -> Tensor:
            with torch.inference_mode(False):
                return torch.tensor(value, dtype=dtype, device=device)

        self.power, self._degrees = law.power, law.degrees
        self.logistic_scale, self.minus_half = number(_LOGISTIC_SCALE), number(-0.5)
        self._one, self._inverse_power = number(1), number(1 / (law.power or 1))
        self._constant = number(-0.5 * math.log(2 * math.pi))
        if (nu := law.degrees) is not None:
            gammas = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2)
            self._constant = number(gammas + (nu * math.log(nu) - math.log(math.pi)) / 2)
            self._nu, self._k = number(nu), number(nu // 2)
            self._series = [number(math.comb(nu // 2 - 1 + j, j)) for j in range(nu // 2)]

    def standardise(self, mean: Tensor, variance: Tensor, height: Tensor) -> tuple[Tensor, Tensor]:
        """The residual z, and its derivative by ln(height). That by ln(mean) is the first less the second."""
        precision = mean * variance.rsqrt()
        if self.power == 0:
            return (height / mean).log() * precision, precision
        stretch = (height / mean).pow(self.power) * precision
        return (stretch - precision) * self._inverse_power, stretch

    def log_pdf(self, z: Tensor) -> Tensor:
        if self._degrees is None:
            return self._constant.addcmul(z, z, value=-0.5)
        return self._constant.add(self._nu.addcmul(z, z).log(), alpha=-(self._degrees + 1) / 2)

    def add_score(self, total: Tensor, weights: Tensor, z: Tensor) -> Tensor:
        """`total` plus `weights` times the derivative of `log_pdf`."""
        if self._degrees is None:
            return total.addcmul(weights, z, value=-1)
        return total.addcdiv(weights * z, self._nu.addcmul(z, z), value=-(self._degrees + 1))

    def log_cdf(self, z: Tensor) -> Tensor:
        if self._degrees is None:
            return _log_normal_cdf(z) if z.dtype == torch.float32 else torch.special.log_ndtr(z)
        # For even degrees 2k this is the chance that the kth head comes before the kth tail. Its terms are
        # all positive, so unlike ½ + ½(…) it keeps its digits far into the lower tail.
        z = z.clamp(max=_CERTAIN)
        spread = self._nu.addcmul(z, z)
        heads = self._k / spread.addcmul(spread.sqrt(), z, value=-1)
        tails, series = self._one - heads, self._series[-1]
        for coefficient in self._series[-2::-1]:
            series = coefficient.addcmul(series, tails)
        return series.log().add(heads.log(), alpha=self._degrees // 2)


_law = cache(_Law)


def _log_normal_cdf(z: Tensor) -> Tensor:
    """To single precision, and much faster than `log_ndtr`. Mills' ratio serves where erfc underflows."""
    near, far = z.clamp(min=_FAR_TAIL), z.clamp(max=_FAR_TAIL).square_()
    beyond = (far + 2).div_(_FAR_TAIL**2 + 2).log_().add_(far).sub_(_FAR_TAIL**2)
    return near.mul_(-(0.5**0.5)).erfc_().mul_(0.5).log_().sub_(beyond, alpha=0.5)


def seen(
    law: PeakLaw, mean: Tensor, variance: Tensor, height: Tensor, drop_in: Tensor | None = None
) -> Terms:
    """The density, per RFU, of a peak of this height. `variance` is (σ × mean)².

    `drop_in` is the log density of a drop-in of this height, which shows wherever the expected peak would
    have come out lower.
    """
    ready = _law(law, mean.dtype, mean.device)
    z, stretch = ready.standardise(mean, variance, height)
    value = own = ready.log_pdf(z) + (stretch / height).log()
    if drop_in is not None:
        lower = torch.sigmoid(z * ready.logistic_scale)
        value = torch.logaddexp(own, lower.log() + drop_in)

    def pull_back(weights: Tensor) -> tuple[Tensor, Tensor]:
        share = weights if drop_in is None else (own - value).exp_().mul_(weights)
        by_z = weights - share
        if drop_in is not None:
            by_z = by_z.addcmul(by_z, lower, value=-1).mul_(ready.logistic_scale)
        by_z = ready.add_score(by_z, share, z)
        by_log_precision = share.addcmul(by_z, z)
        by_log_mean = by_log_precision.addcmul(by_z, stretch, value=-1).sub_(share, alpha=ready.power)
        return by_log_mean.div_(mean), by_log_precision.div_(variance).mul_(ready.minus_half)

    return Terms(value, pull_back)


def censored(
    law: PeakLaw, mean: Tensor, variance: Tensor, limit: Tensor, side: Tensor | float = 1.0
) -> Terms:
    """The log probability of a height below `limit` (side 1: dropout) or above it (side −1: saturation)."""
    ready = _law(law, mean.dtype, mean.device)
    z, stretch = ready.standardise(mean, variance, limit)
    value = ready.log_cdf(z * side)

    def pull_back(weights: Tensor) -> tuple[Tensor, Tensor]:
        by_z = ready.log_pdf(z).sub_(value).exp_().mul_(side).mul_(weights)
        return (z - stretch).mul_(by_z).div_(mean), by_z.mul_(z).div_(variance).mul_(ready.minus_half)

    return Terms(value, pull_back)


def residual(law: PeakLaw, mean: Tensor, variance: Tensor, height: Tensor) -> Tensor:
    return _law(law, mean.dtype, mean.device).standardise(mean, variance, height)[0]
