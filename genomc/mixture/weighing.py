"""Likelihood ratios from a pool of runs, and the further sampling that their precision asks for."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genomc.mixture import frequency_bound
from genomc.mixture.hypotheses import Hypothesis, log_sum
from genomc.mixture.loci import Floats
from genomc.mixture.pool import Integral, Likelihoods, Member, Pool
from genomc.mixture.posterior import Control, Posterior
from genomc.mixture.results import Estimate
from genomc.mixture.target import MixtureTarget

LN10 = math.log(10)
EXEMPT = -3.0  # log10 LR
SCREENING_DRAWS = 100
WORTH_A_RUN = 2.0  # a run under Hp costs less than lengthening the others by this factor
FEWEST_EFFECTIVE = 50  # below this many effective draws, a standard error says little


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


class _Trial:
    """One LR from the pool as it stands."""

    def __init__(self, pool: Pool, pair: Pair) -> None:
        self.pool, self.pair = pool, pair
        self.hp, self.hd = pool.likelihoods(pair.hp), pool.likelihoods(pair.hd)
        self._paper = pool.model.settings.method == "paper"
        if self._paper:
            self._flat = pool.likelihoods(_flat(pair))
            self._loci = [self._paper_loci(side) for side in (self.hp, self.hd)]
            self._placed, placed_hd = ([_product(loci) for loci in side] for side in self._loci)
            self._numerator, self._denominator = _mean(self._placed), _mean(placed_hd)
            self.effective = [math.inf, math.inf]
        else:
            self._numerator, self._denominator = pool.integral(self.hp.total), pool.integral(self.hd.total)
            self.effective = [pool.effective_draws(side.total) for side in (self.hp, self.hd)]
        ratio = self._numerator.over(self._denominator)
        self.by_draws, self.by_constants = pool.variances(ratio)
        self.estimate = Estimate(
            ratio.value / LN10, math.sqrt(self.by_draws.sum() + self.by_constants.sum()) / LN10
        )

    def _paper_loci(self, side: Likelihoods) -> list[list[Integral]]:
        """The paper's estimator: each locus's weights are averaged over the draws before loci multiply."""
        flat, whole = self._flat, self.pool.integral(self._flat.total)
        return [
            [self.pool.integral(flat.total + share).over(whole) for share in placement - flat.by_locus[0]]
            for placement in side.by_locus
        ]

    def upper_bound(self) -> float | None:
        """A log10 bound that puts the LR below 0.001, if there is one.

        One bound lets every locus take the most favourable of all the draws, each on its own: no heavy tail
        among the draws can exceed it. The other is the estimate itself, where its error can be trusted.
        """
        with np.errstate(invalid="ignore"):
            best = (self.hp.by_locus - self.hd.by_locus.min(0)).max(2).sum(1).max()
        bound = best / LN10
        if min(self.effective) >= FEWEST_EFFECTIVE:
            bound = min(bound, self.estimate.log10_lr + 5 * self.estimate.mcse)
        return float(bound) if bound < EXEMPT else None

    def precise(self, precision: float) -> bool:
        return self.estimate.mcse <= precision and min(self.effective) >= FEWEST_EFFECTIVE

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
        base = pool.integral(pool.likelihoods(pool.model.base).total)
        return Weighed(
            self.estimate,
            {
                locus.name: self._rough(integral)
                for locus, integral in zip(pool.model.loci, by_locus, strict=True)
            },
            tuple(self._rough(integral.over(self._denominator)) for integral in placed if single),
            self._denominator.value - base.value,
            bound,
            least,
            self.estimate.excluded or bound is not None or self.precise(precision),
            len(pool.members) > 1,
        )


def _flat(pair: Pair) -> Hypothesis:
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


def weigh(
    base: Posterior, pairs: Sequence[Pair], precision: float, control: Control, *, lower_bound: bool
) -> tuple[list[Weighed], list[Posterior]]:
    """Each pair's LR, precise or exempt unless a limit came first, and the runs that it took."""
    done: dict[Pair, Weighed] = {}
    model, pool = base.target.model, Pool(base, SCREENING_DRAWS)
    wanted = math.ceil(max(3 / (precision * LN10) ** 2, 4 * SCREENING_DRAWS))
    screening = True
    while pending := [pair for pair in dict.fromkeys(pairs) if pair not in done]:
        flat = [_flat(pair) for pair in pending if model.settings.method == "paper"]
        pool.prepare([*flat, *(side for pair in pending for side in pair[:2])])
        rest = []
        for pair in pending:
            trial = _Trial(pool, pair)
            if trial.upper_bound() is not None or (not screening and trial.precise(precision)):
                done[pair] = trial.finish(precision, lower_bound)
            else:
                rest.append(trial)
        if rest and screening:
            pool.members[0].thin_to(wanted)
        elif rest and not (control.time_left and _improve(pool, rest, precision, wanted, control)):
            done |= {trial.pair: trial.finish(precision, lower_bound) for trial in rest}
        if rest:
            pool.refresh()
        screening = False
    return [done[pair] for pair in pairs], [member.run for member in pool.members]


def _improve(pool: Pool, trials: Sequence[_Trial], precision: float, wanted: int, control: Control) -> bool:
    """Take one step towards the precision of the LRs, the largest first. False if none is left to take."""
    model, sampled = pool.model, [member.run.hypothesis for member in pool.members]
    if not all(member.run.record.converged for member in pool.members):
        return False
    for trial in sorted(trials, key=lambda trial: -trial.estimate.log10_lr):
        shortfall = (trial.estimate.mcse / precision) ** 2
        poor = min(trial.effective) < FEWEST_EFFECTIVE
        side = trial.pair[int(np.argmin(trial.effective))]
        assert isinstance(side, Hypothesis)
        spare = min(member.stride for member in pool.members)
        worthwhile = (
            poor and min(trial.effective) * spare < FEWEST_EFFECTIVE
        ) or shortfall > WORTH_A_RUN * spare
        if worthwhile and model.settings.method == "joint" and side not in sampled and not side.relative:
            pool.members.append(
                Member(Posterior(MixtureTarget(model, side), control, trial.pair.label), wanted)
            )
            return True
        variances = trial.by_draws + trial.by_constants
        growth = 2.0 if poor else float(np.clip(1.1 * shortfall, 1.25, 2.5))
        to_blame = np.flatnonzero(variances >= 0.5 * variances.max())
        if any([_grow(pool, int(index), trial, growth) for index in to_blame]):  # noqa: C419
            return True
    return False


def _grow(pool: Pool, index: int, trial: _Trial, growth: float) -> bool:
    member = pool.members[index]
    if member.stride == 1 or trial.by_draws[index] < trial.by_constants[index] / 2:
        return member.run.grow(growth)
    member.stride //= 2
    return True
