"""What a mixture analysis returns. Every LR is a log10, and −inf is an exclusion."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.mixture.alleles import Allele
from genomc.mixture.case import Reference
from genomc.provenance import SCHEMA_VERSION

if TYPE_CHECKING:
    from genomc.mixture.deconvolution import Deconvolution


class Estimate(NamedTuple):
    log10_lr: float
    mcse: float

    @property
    def excluded(self) -> bool:
        return self.log10_lr == -math.inf

    def to_dict(self) -> dict[str, Any]:
        return {"log10_lr": _finite(self.log10_lr), "mcse": _finite(self.mcse), "excluded": self.excluded}


@dataclass(frozen=True)
class PopulationLR:
    """The sub-source LR in one population, and its parts.

    `by_rank` holds the sub-sub-source LRs of a single suspect, largest unknown contributor first. They and
    `per_locus` are for the most probable number of contributors. `upper_bound` is set where it puts the LR
    below 0.001, which exempts it from the precision asked for. `lower_bound` is the one-sided 99% bound
    over allele frequencies and Monte Carlo error, where that was asked for.
    """

    population: str
    overall: Estimate
    per_locus: Mapping[str, Estimate]
    by_rank: tuple[Estimate, ...]
    by_contributors: Mapping[int, Estimate]
    precise: bool
    upper_bound: float | None = None
    lower_bound: float | None = None
    refined: bool = False  # reweighting the deconvolution was not enough, and a run under Hp was added

    @property
    def ceiling(self) -> int | None:
        """The whole log10 that the LR is under, where the estimate is too rough to quote."""
        if self.upper_bound is None or self.upper_bound <= self.overall.log10_lr + 0.3:
            return None
        return math.ceil(self.upper_bound)

    def to_dict(self) -> dict[str, Any]:
        return {
            "population": self.population,
            **self.overall.to_dict(),
            "precise": self.precise,
            "refined": self.refined,
            "log10_upper_bound": _finite(self.upper_bound),
            "log10_lower_bound": _finite(self.lower_bound),
            "per_locus": {locus: _finite(lr.log10_lr) for locus, lr in self.per_locus.items()},
            "per_locus_mcse": {locus: _finite(lr.mcse) for locus, lr in self.per_locus.items()},
            "sub_sub_source": [lr.to_dict() for lr in self.by_rank],
            "by_contributors": {str(number): lr.to_dict() for number, lr in self.by_contributors.items()},
        }


@dataclass(frozen=True)
class LikelihoodRatio:
    """One pair of propositions. Its own figures are the headline's: the population with the lowest LR."""

    suspects: tuple[str, ...]
    hp: str
    hd: str
    by_population: tuple[PopulationLR, ...]
    neutral_loci: tuple[str, ...] = ()  # where a suspect is untyped or tri-allelic
    given: tuple[str, ...] = ()  # other suspects, who contribute under both propositions
    relative: str | None = None

    @property
    def suspect(self) -> str:
        return " + ".join(self.suspects)

    @property
    def headline(self) -> PopulationLR:
        return min(self.by_population, key=lambda lr: lr.overall.log10_lr)

    @property
    def log10_lr(self) -> float:
        return self.headline.overall.log10_lr

    @property
    def mcse(self) -> float:
        return self.headline.overall.mcse

    @property
    def precise(self) -> bool:
        return all(lr.precise for lr in self.by_population)

    @property
    def discordant_loci(self) -> tuple[str, ...]:
        """The one or two loci that exclude (LR below 0.01) while the rest together include (above 1,000)."""
        per_locus = {locus: lr.log10_lr for locus, lr in self.headline.per_locus.items()}
        low = tuple(locus for locus, value in per_locus.items() if value < -2)
        rest = sum(value for locus, value in per_locus.items() if locus not in low)
        return low if len(low) <= 2 and rest > 3 else ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "suspect": self.suspect,
            "hp": self.hp,
            "hd": self.hd,
            **self.headline.to_dict(),
            "precise": self.precise,
            "neutral_loci": list(self.neutral_loci),
            "discordant_loci": list(self.discordant_loci),
            "by_population": [lr.to_dict() for lr in self.by_population],
        }


class GenotypeProbability(NamedTuple):
    """None stands for Q, an allele that shows in no replicate."""

    alleles: tuple[Allele | None, Allele | None]
    probability: float


class PeakFit(NamedTuple):
    """A peak beside the model's posterior mean for it. `residual` is in standard deviations."""

    sample: str
    locus: str
    allele: Allele
    observed: float
    expected: float
    residual: float
    drop_in_probability: float


class FlooredAllele(NamedTuple):
    """An allele, or with None the class Q, whose frequency was raised to the rare-allele floor."""

    population: str
    locus: str
    allele: Allele | None
    frequency: float
    floor: float


class NonDonorTest(NamedTuple):
    """`log10_chance` is that of a random non-donor's LR reaching `log10_lr`. With no `mcse` it is a bound."""

    log10_lrs: NDArray[np.floating[Any]]  # of random non-donors
    log10_lr: float
    log10_chance: float
    mcse: float | None


@dataclass(frozen=True)
class CommonDonor:
    """`overall` is the mean of the LRs of all pairs of unknown contributors, one from each mixture."""

    overall: Estimate
    by_pair: Mapping[tuple[str, str], Estimate]
    population: str
    loci: tuple[str, ...]
    converged: bool

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema_version": SCHEMA_VERSION,
            "converged": self.converged,
            "population": self.population,
            **self.overall.to_dict(),
            "by_pair": [{"first": a, "second": b, **lr.to_dict()} for (a, b), lr in self.by_pair.items()],
            "loci": list(self.loci),
        }


@dataclass(frozen=True)
class Question:
    """What was asked. `named` is false where the suspects are simply everyone, or a search's best hits."""

    suspects: tuple[Reference, ...]
    named: bool
    non_contributors: tuple[Reference, ...] = ()
    relative: str | None = None
    joint: bool = False
    lower_bound: bool = False
    max_time: float | None = None


@dataclass(frozen=True)
class MixtureResult:
    """LRs with the deconvolution behind them. It has converged only if every run and every LR has."""

    deconvolution: "Deconvolution" = field(repr=False)
    question: Question
    results: tuple[LikelihoodRatio, ...]
    max_rhat: float
    converged: bool
    precision: float
    warnings: tuple[str, ...] = ()

    def __getitem__(self, suspect: str) -> LikelihoodRatio:
        """The first result for this suspect: the one that tests them alone."""
        return {result.suspect: result for result in reversed(self.results)}[suspect]

    def to_dict(self) -> dict[str, Any]:
        run = self.deconvolution
        return {
            "schema_version": SCHEMA_VERSION,
            "converged": self.converged,
            "max_rhat": _finite(self.max_rhat),
            "seed": run.seed,
            "contributors": run.contributors,
            "contributor_probabilities": {str(n): p for n, p in run.contributor_probabilities.items()},
            "contributor_probabilities_mcse": {
                str(n): e for n, e in run.contributor_probability_errors.items()
            },
            "minimum_contributors": run.minimum_contributors,
            "contributor_names": list(run.contributor_names),
            "mixture_proportions": list(run.mixture_proportions),
            "method": run.settings.method,
            "precision": self.precision,
            "results": [result.to_dict() for result in self.results],
            "left_out": [asdict(entry) for entry in run.case.left_out],
            "floored": [
                {**entry._asdict(), "allele": str(entry.allele or "Q")} for entry in run.floored_alleles
            ],
            "warnings": list(self.warnings),
        }


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
