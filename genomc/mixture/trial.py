"""One likelihood ratio from a pool of runs as it stands: its estimate, its parts and its bounds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genomc.mixture import frequency_bound
from genomc.mixture.hypotheses import Hypothesis, log_sum
from genomc.mixture.loci import Floats
from genomc.mixture.pool import Integral, Likelihoods, Pool
from genomc.mixture.results import Estimate

LN10 = math.log(10)
EXEMPT = -3.0  # log10 LR
FEWEST_EFFECTIVE = 50  # below this many effective draws, a standard error says little
SCOUT_ERROR, MARGIN = 1.0, 2.0  # log10


class Pair(NamedTuple):
    hp: Hypothesis
    hd: Hypothesis
    label: str = ""


class Weighed(NamedTuple):
    overall: Estimate
    per_locus: dict[str, Estimate]
    by_rank: tuple[Estimate, ...]
    log_hd: float  # ln P(peaks | Hd) over that of the run that knows no suspect
    upper_bound: float | None
    lower_bound: float | None
    precise: bool
    refined: bool


class Trial:
    def __init__(self, pool: Pool, pair: Pair) -> None:
        self.pool, self.pair = pool, pair
        self.ceiling = math.inf  # on the log10 LR, from a scout
        self._missed = 0.0  # how much higher than the draws the scout put it
        self.hp, self.hd = pool.likelihoods(pair.hp), pool.likelihoods(pair.hd)
        self._paper = pool.model.settings.method == "paper"
        if self._paper:
            self._flat = pool.likelihoods(flat_prior(pair))
            self._loci = [self._paper_loci(side) for side in (self.hp, self.hd)]
            self._placed, placed_hd = ([_product(loci) for loci in side] for side in self._loci)
            self._numerator, self._denominator = _mean(self._placed), _mean(placed_hd)
            self._effective = [math.inf, math.inf]
        else:
            self._numerator, self._denominator = pool.integral(self.hp.total), pool.integral(self.hd.total)
            self._effective = [pool.effective_draws(side.total) for side in (self.hp, self.hd)]
        ratio = self._numerator.over(self._denominator)
        self.by_draws, self.by_constants = pool.variances(ratio)
        self._drawn = Estimate(
            ratio.value / LN10, math.sqrt(self.by_draws.sum() + self.by_constants.sum()) / LN10
        )

    def _paper_loci(self, side: Likelihoods) -> list[list[Integral]]:
        """The paper's estimator: each locus's weights are averaged over the draws before loci multiply."""
        flat, whole = self._flat, self.pool.integral(self._flat.total)
        return [
            [self.pool.integral(flat.total + share).over(whole) for share in placement - flat.by_locus[0]]
            for placement in side.by_locus
        ]

    @property
    def estimate(self) -> Estimate:
        """The draws' estimate, unless a scout found that they miss what matters."""
        if self._missed > MARGIN:
            return Estimate(self._drawn.log10_lr + self._missed, SCOUT_ERROR)
        return self._drawn

    @property
    def effective(self) -> list[float]:
        """The effective draws under Hp and under Hd."""
        return [0, self._effective[1]] if self._missed > MARGIN else self._effective

    @property
    def trusted(self) -> bool:
        return min(self.effective) >= FEWEST_EFFECTIVE

    @property
    def sampled(self) -> bool:
        """Whether the draws come from the very posterior that the numerator averages over."""
        return self._paper or self.pool.has_run(self.pair.hp)

    def hopeless(self) -> bool:
        """Whether the LR is under 0.001 even if each locus takes its most favourable draw separately."""
        with np.errstate(invalid="ignore"):
            return bool((self.hp.by_locus - self.hd.by_locus.min(0)).max(2).sum(1).max() / LN10 < EXEMPT)

    def log_hp(self) -> float:
        """ln P(peaks | Hp)."""
        return self.pool.members[0].run.evidence().value + self.pool.over_base(self._numerator)

    def heed(self, missed: float) -> None:
        """A scout put the log10 LR so much higher than the draws do."""
        self._missed, self.ceiling = missed, self._drawn.log10_lr + max(missed, 0) + MARGIN

    def upper_bound(self) -> float | None:
        """A log10 bound that puts the LR below 0.001, if there is one."""
        bound = self.ceiling
        if self.trusted and bound >= EXEMPT:
            bound = self.estimate.log10_lr + 5 * self.estimate.mcse
        return bound if bound < EXEMPT else None

    def settled(self, precision: float) -> bool:
        precise = self.estimate.mcse <= precision and self.trusted
        return precise or self.estimate.excluded or self.upper_bound() is not None

    def _rough(self, integral: Integral) -> Estimate:
        return Estimate(
            integral.value / LN10, math.sqrt(np.sum(self.pool.variances(integral, rough=True))) / LN10
        )

    def finish(self, precision: float, lower_bound: bool) -> Weighed:
        pool, hp, hd = self.pool, self.hp, self.hd
        placed = self._placed if self._paper else [pool.integral(total) for total in hp.by_placement]
        # A locus's LR is averaged over the suspect's ranks by their probability under Hp.
        ranks = _log_shares(np.array([integral.value for integral in placed]))
        if self._paper:
            by_locus = [
                _mean([side[locus] for side in self._loci[0]], ranks).over(
                    _mean([s[locus] for s in self._loci[1]])
                )
                for locus in range(hp.by_locus.shape[1])
            ]
        else:
            with np.errstate(invalid="ignore"):
                ratios = log_sum(ranks[:, None, None] + hp.by_locus, 0)[None] - hd.by_locus
            joint = log_sum(np.nan_to_num(ratios + hd.by_placement[:, None], nan=-np.inf, neginf=-np.inf), 0)
            by_locus = [
                pool.integral(row - math.log(len(hd.by_locus))).over(self._denominator) for row in joint
            ]
        single = len(self.pair.hp.contributors) == 1
        bound = None if self.estimate.excluded else self.upper_bound()
        least = None
        if lower_bound:
            least = self.estimate.log10_lr
            if not self.estimate.excluded and bound is None:
                least = frequency_bound.lower_bound(pool, self.pair.hp, self.pair.hd, self.estimate)
        return Weighed(
            self.estimate,
            {
                locus.name: self._rough(integral)
                for locus, integral in zip(pool.model.loci, by_locus, strict=True)
            },
            tuple(self._rough(integral.over(self._denominator)) for integral in placed if single),
            pool.over_base(self._denominator),
            bound,
            least,
            self.settled(precision),
            len(pool.members) > 1,
        )


def flat_prior(pair: Pair) -> Hypothesis:
    return Hypothesis(pair.hp.population, typed=None)


def _log_shares(values: Floats) -> Floats:
    return (
        values - log_sum(values)
        if np.isfinite(values).any()
        else np.full(len(values), -math.log(len(values)))
    )


def _product(integrals: Sequence[Integral]) -> Integral:
    return Integral(*map(sum, zip(*integrals, strict=True)))  # type: ignore[arg-type]


def _mean(integrals: Sequence[Integral], log_weights: Floats | None = None) -> Integral:
    values, by_draw, by_constant = map(np.array, zip(*integrals, strict=True))
    values += -math.log(len(values)) if log_weights is None else log_weights
    shares = np.exp(_log_shares(values))
    return Integral(float(log_sum(values)), shares @ by_draw, shares @ by_constant)
