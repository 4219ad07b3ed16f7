"""Answering a question from the runs of one or several numbers of contributors."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from genomc.mcmc.bridge import LogEvidence
from genomc.mixture.hypotheses import log_sum
from genomc.mixture.posterior import Control, Posterior
from genomc.mixture.propositions import Propositions, propositions
from genomc.mixture.results import Estimate, LikelihoodRatio, PopulationLR, Question
from genomc.mixture.trial import EXEMPT, LN10, Weighed
from genomc.mixture.weighing import weigh

RANGE_SHARE = 0.75  # of the precision, for each number's LR; the rest is for the numbers' probabilities


def answer(
    bases: Mapping[int, Posterior], question: Question, precision: float, control: Control
) -> tuple[list[LikelihoodRatio], list[Posterior]]:
    """The LRs, and every run that they rest on."""
    model = bases[max(bases)].target.model
    rows = propositions(question, model.known, model.unknowns)
    populations = range(len(model.case.populations))
    weighed: dict[tuple[int, int], dict[int, Weighed]] = {
        (i, p): {} for i in range(len(rows)) for p in populations
    }
    runs = []
    for number, base in bases.items():
        keys = [key for key in weighed if rows[key[0]].named <= base.target.model.unknowns]
        pairs = [rows[row].pair(base.target.model, population) for row, population in keys]
        each = precision * (RANGE_SHARE if len(bases) > 1 else 1)
        results, used = weigh(base, pairs, each, control, lower_bound=question.lower_bound)
        runs += used
        for key, result in zip(keys, results, strict=True):
            weighed[key][number] = result

    def row_result(index: int, row: Propositions) -> LikelihoodRatio:
        return LikelihoodRatio(
            tuple(person.name for person in row.suspects),
            *row.words(model.known, list(weighed[index, 0])),
            tuple(
                _over_numbers(model.case.populations[p].name, weighed[index, p], bases, precision, control)
                for p in populations
            ),
            tuple(locus.name for locus in model.loci if not all(locus.genotype(s) for s in row.suspects)),
            tuple(person.name for person in row.given),
            row.relative,
        )

    return [row_result(index, row) for index, row in enumerate(rows)], runs


def _over_numbers(
    population: str,
    weighed: Mapping[int, Weighed],
    bases: Mapping[int, Posterior],
    precision: float,
    control: Control,
) -> PopulationLR:
    """Each number of contributors is equally likely beforehand, under both hypotheses."""
    parts = list(weighed.values())
    log_lrs = np.array([part.overall.log10_lr for part in parts]) * LN10
    errors = np.array([part.overall.mcse for part in parts]) * LN10
    while True:
        evidence = [bases[n].evidence() if len(parts) > 1 else LogEvidence(0, 0) for n in weighed]
        under_hd = np.array([e.value + part.log_hd for e, part in zip(evidence, parts, strict=True)])
        under_hd -= log_sum(under_hd)
        log_lr = float(log_sum(under_hd + log_lrs))
        under_hp = np.exp(under_hd + log_lrs - log_lr) if math.isfinite(log_lr) else np.exp(under_hd)
        from_numbers = ((under_hp - np.exp(under_hd)) * [e.mcse for e in evidence]) ** 2
        worst = bases[list(weighed)[int(from_numbers.argmax())]]
        allowed = (1 - RANGE_SHARE**2) * (precision * LN10) ** 2
        if (
            from_numbers.sum() <= allowed
            or log_lr / LN10 < EXEMPT
            or not (control.time_left and worst.grow(1.5))
        ):
            break
    overall = Estimate(
        log_lr / LN10, math.sqrt(from_numbers.sum() + np.square(under_hp * errors).sum()) / LN10
    )

    def mixed(values: Sequence[float]) -> float:
        return float(log_sum(under_hd + np.array(values) * LN10)) / LN10

    ceiling = mixed(
        [p.overall.log10_lr + 5 * p.overall.mcse if p.upper_bound is None else p.upper_bound for p in parts]
    )
    upper = ceiling if ceiling < EXEMPT and not overall.excluded else None
    lows = [part.lower_bound for part in parts if part.lower_bound is not None]
    likeliest = parts[int(under_hd.argmax())]
    return PopulationLR(
        population,
        overall,
        likeliest.per_locus,
        likeliest.by_rank,
        {number: part.overall for number, part in weighed.items()},
        all(part.precise for part in parts) and (overall.mcse <= precision or ceiling < EXEMPT),
        upper,
        mixed(lows) if len(lows) == len(parts) else None,
        any(part.refined for part in parts),
    )
