"""The further sampling that the precision of some likelihood ratios asks for."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from genomc.mixture.hypotheses import Hypothesis
from genomc.mixture.pool import Member, Pool
from genomc.mixture.posterior import Control, Posterior
from genomc.mixture.target import MixtureTarget
from genomc.mixture.trial import EXEMPT, FEWEST_EFFECTIVE, LN10, MARGIN, Pair, Trial, Weighed, flat_prior

SCREENING_DRAWS = 100
WORTH_A_RUN = 2.0  # a run under Hp costs less than lengthening the others by this factor
WASTEFUL = 0.1  # with a smaller share of effective draws, the tail is so heavy that more draws help little
FAR_BELOW, ENOUGH_SCOUTS = -10.0, 4


class _Scouts:
    """Looks under Hp itself for what would lift a very low LR, such as the suspect giving only a trace."""

    def __init__(self) -> None:
        self._missed: dict[Hypothesis, float] = {}

    def visit(self, trials: Sequence[Trial]) -> None:
        """From the highest LR down. Once several in a row lie far below, the rest share their ceiling."""
        ceilings: dict[tuple[int, int], list[float]] = defaultdict(list)
        for trial in sorted(trials, key=lambda trial: -trial.estimate.log10_lr):
            if trial.sampled or trial.estimate.excluded or trial.estimate.log10_lr + MARGIN >= EXEMPT:
                continue
            hp = trial.pair.hp
            alike = ceilings[hp.population, len(hp.contributors)]
            if len(alike) >= ENOUGH_SCOUTS and max(alike[-ENOUGH_SCOUTS:]) < FAR_BELOW:
                trial.ceiling = max(alike[-ENOUGH_SCOUTS:])
                continue
            people = replace(hp, population=0)  # populations differ little in where the parameters lie
            if people not in self._missed:
                found = MixtureTarget(trial.pool.model, hp).rough_evidence()
                self._missed[people] = (found - trial.log_hp()) / LN10
            trial.heed(self._missed[people])
            alike.append(trial.ceiling)


def weigh(
    base: Posterior, pairs: Sequence[Pair], precision: float, control: Control, *, lower_bound: bool
) -> tuple[list[Weighed], list[Posterior]]:
    """Each pair's LR, precise or exempt unless a limit came first, and the runs that it took."""
    done: dict[Pair, Weighed] = {}
    model, pool, scouts = base.target.model, Pool(base, SCREENING_DRAWS), _Scouts()
    wanted = math.ceil(max(3 / (precision * LN10) ** 2, 4 * SCREENING_DRAWS))
    screening = True
    while pending := [pair for pair in dict.fromkeys(pairs) if pair not in done]:
        flat = [flat_prior(pair) for pair in pending if model.settings.method == "paper"]
        pool.prepare([*flat, *(side for pair in pending for side in pair[:2])])
        trials = [Trial(pool, pair) for pair in pending]
        # The few draws of the first round settle only what is nowhere near.
        judged = [trial for trial in trials if not screening or trial.hopeless()]
        if control.time_left:
            scouts.visit(judged)
        done |= {
            trial.pair: trial.finish(precision, lower_bound) for trial in judged if trial.settled(precision)
        }
        rest = [trial for trial in trials if trial.pair not in done]
        if rest and screening:
            pool.members[0].thin_to(wanted)
        elif rest and not (control.time_left and _improve(pool, rest, precision, wanted, control)):
            done |= {trial.pair: trial.finish(precision, lower_bound) for trial in rest}
        if rest:
            pool.refresh()
        screening = False
    return [done[pair] for pair in pairs], [member.run for member in pool.members]


def _improve(pool: Pool, trials: Sequence[Trial], precision: float, wanted: int, control: Control) -> bool:
    """Take one step towards the precision of the LRs, the largest first. False if none is left to take."""
    model = pool.model
    if not all(member.run.record.converged for member in pool.members):
        return False
    for trial in sorted(trials, key=lambda trial: -trial.estimate.log10_lr):
        shortfall = (trial.estimate.mcse / precision) ** 2
        poor = not trial.trusted
        side = trial.pair[int(np.argmin(trial.effective))]
        assert isinstance(side, Hypothesis)
        spare = min(member.stride for member in pool.members)
        unreachable = min(trial.effective) * spare < FEWEST_EFFECTIVE
        wasteful = spare == 1 and min(trial.effective) < WASTEFUL * len(trial.hp.total)
        worthwhile = unreachable or wasteful or shortfall > WORTH_A_RUN * spare
        if worthwhile and not (pool.has_run(side) or side.relative):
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


def _grow(pool: Pool, index: int, trial: Trial, growth: float) -> bool:
    member = pool.members[index]
    if member.stride == 1 or trial.by_draws[index] < trial.by_constants[index] / 2:
        return member.run.grow(growth)
    member.stride //= 2
    return True
