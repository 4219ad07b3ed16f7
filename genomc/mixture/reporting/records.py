"""A result as rows of plain values: what the CSV tables hold, and what the report lays out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from genomc.mixture.alleles import Allele
from genomc.mixture.case import Reference
from genomc.mixture.results import GenotypeProbability, LikelihoodRatio, MixtureResult

if TYPE_CHECKING:
    from genomc.mixture.deconvolution import Deconvolution

Record: TypeAlias = dict[str, Any]
Genotypes: TypeAlias = Mapping[str, Mapping[str, Sequence[GenotypeProbability]]]
CERTAIN = 0.99
UNDECIDED = "F"
MOST_TESTED = 6


def involved_people(result: MixtureResult) -> list[Reference]:
    """Those whose genotypes may be shown and kept: the people whom the analyst named."""
    run, question = result.deconvolution, result.question
    suspects = question.suspects if question.named else ()
    people = [*run.known, *suspects, *question.non_contributors]
    return list({person.name: person for person in people}.values())


def is_search(result: MixtureResult) -> bool:
    return not result.question.named and not all(
        person.name in result.deconvolution.case.references for person in result.question.suspects
    )


def likelihood_ratios(result: MixtureResult) -> list[Record]:
    return [
        _propositions(row, lr.population)
        | lr.overall.to_dict()
        | {"log10_lower_bound": lr.lower_bound, "log10_upper_bound": lr.upper_bound}
        | {"headline": lr is row.headline, "precise": lr.precise}
        for row in result.results
        for lr in row.by_population
    ]


def per_locus(result: MixtureResult) -> list[Record]:
    return [
        _propositions(row, lr.population) | {"locus": locus} | estimate.to_dict()
        for row in result.results
        for lr in row.by_population
        for locus, estimate in lr.per_locus.items()
    ]


def non_donor_tests(result: MixtureResult) -> list[Record]:
    """For each suspect with an LR above 1: what random non-donors get, in the first population."""
    alone = [row for row in result.results if len(row.suspects) == 1 and not row.given and not row.relative]
    tests = []
    for row in sorted(alone, key=lambda row: -row.log10_lr)[:MOST_TESTED]:
        lr = row.by_population[0]
        if lr.overall.log10_lr > 0:
            test = result.deconvolution.non_donor_test(lr.overall.log10_lr)
            tests.append(
                {
                    "suspect": row.suspect,
                    "population": lr.population,
                    "log10_lr": test.log10_lr,
                    "log10_chance": test.log10_chance,
                    "mcse": test.mcse,
                    "non_donors": test.log10_lrs.size,
                    "share_above": {str(10**n): float((test.log10_lrs > n).mean()) for n in range(4)},
                    "histogram": _histogram(test.log10_lrs),
                }
            )
    return tests


def parameters(run: Deconvolution) -> list[Record]:
    """The posterior mean and 95% interval of each parameter that people read."""
    draws, samples = run.draws, [replicate.name for replicate in run.case.replicates]
    rows = [_interval("template", None, name, draws["template"][..., r]) for r, name in enumerate(samples)]
    for index, name in enumerate(run.contributor_names):
        rows.append(_interval("proportion", name, None, draws["proportion"][..., index]))
        for r, sample in enumerate(samples):
            rows.append(_interval("degradation", name, sample, draws["degradation"][..., r, index]))
    variances = enumerate(run.variance_priors)
    return rows + [
        _interval("variance", label, None, draws["variance"][..., index]) for index, label in variances
    ]


def genotype_probabilities(genotypes: Genotypes) -> list[Record]:
    return [
        {"contributor": name, "locus": locus, "allele_1": label(a), "allele_2": label(b), "probability": p}
        for name, loci in genotypes.items()
        for locus, options in loci.items()
        for (a, b), p in options
    ]


def database_profiles(genotypes: Genotypes) -> list[Record]:
    """Each contributor's alleles of probability above 0.99, as a reference table. `F` is any other allele."""
    return [
        {"Sample Name": name, "Marker": locus, "Allele 1": labels[0], "Allele 2": labels[1]}
        for name, loci in genotypes.items()
        for locus, options in loci.items()
        if (alleles := certain_alleles(options)) and (labels := [*map(str, alleles), UNDECIDED])
    ]


def certain_alleles(options: Iterable[GenotypeProbability]) -> list[Allele]:
    """The alleles that a contributor carries with probability above 0.99; twice, for a certain homozygote."""
    carried: Counter[tuple[Allele, int]] = Counter()
    for alleles, probability in options:
        for allele, copies in Counter(filter(None, alleles)).items():
            carried.update({(allele, copy): probability for copy in range(copies)})
    return sorted(allele for (allele, _), probability in carried.items() if probability > CERTAIN)


def floored(run: Deconvolution) -> list[Record]:
    return [entry._asdict() | {"allele": label(entry.allele)} for entry in run.floored_alleles]


def left_out(run: Deconvolution) -> list[Record]:
    return [asdict(entry) for entry in run.case.left_out]


def label(allele: Allele | None) -> str:
    return "Q" if allele is None else str(allele)


def _propositions(row: LikelihoodRatio, population: str) -> Record:
    return {"suspect": row.suspect, "hp": row.hp, "hd": row.hd, "population": population}


def _histogram(log10_lrs: np.ndarray) -> Record:
    """About thirty bins with an edge at LR 1. The first also holds everything below it."""
    values = np.maximum(log10_lrs, -300)
    low, high = min(np.quantile(values, 0.01), -1), max(values.max(), 1)
    step = math.ceil((high - low) / 30 * 4) / 4
    edges = step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)
    return {"edges": edges.tolist(), "counts": np.histogram(np.maximum(values, edges[0]), edges)[0].tolist()}


def _interval(parameter: str, of: str | None, sample: str | None, draws: np.ndarray) -> Record:
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return {
        "parameter": parameter,
        "of": of,
        "sample": sample,
        "mean": draws.mean().item(),
        "low": low,
        "high": high,
    }
