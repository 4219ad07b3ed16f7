"""Deconvolve a mixture once, then ask it for likelihood ratios."""

import hashlib
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from genomc import mcmc
from genomc.errors import InputError
from genomc.mcmc.devices import repeatable
from genomc.mixture.answers import answer
from genomc.mixture.case import Case, Reference
from genomc.mixture.case_store import case_to_dict
from genomc.mixture.contributors import (
    find_reference,
    minimum_contributors,
    numbers_to_try,
    without_loci_untyped_in,
)
from genomc.mixture.genotype_table import GenotypeTable
from genomc.mixture.loci import Floats, build_loci
from genomc.mixture.model import MixtureModel
from genomc.mixture.posterior import Control, Posterior
from genomc.mixture.prepare import prepare_case
from genomc.mixture.profile import Gamma
from genomc.mixture.results import (
    FlooredAllele,
    GenotypeProbability,
    MixtureResult,
    NonDonorTest,
    PeakFit,
    Question,
)
from genomc.mixture.settings import MOST_CONTRIBUTORS, Settings
from genomc.mixture.target import MixtureTarget
from genomc.output import to_json

if TYPE_CHECKING:
    from genomc.mixture.database import Database

People = str | Reference | Sequence[str | Reference]
OnProgress = Callable[[mcmc.Progress], None] | None
DIVERGENT_SHARE = 0.02  # more divergent trajectories than this, and the run is not to be trusted


class Deconvolution:
    """The posterior of a mixture under a genotype prior that knows no suspect. No method changes it."""

    def __init__(self, runs: Mapping[int, Posterior], control: Control, warnings: Sequence[str] = ()) -> None:
        self.runs, self._control, self.warnings = dict(runs), control, tuple(warnings)
        model = next(iter(runs.values())).target.model
        self.case, self.known, self.settings = model.case, model.known, model.settings
        self.seed = self.settings.seed
        self.minimum_contributors = minimum_contributors(self.case, model.loci, self.known).contributors
        with repeatable():
            values, errors = np.array(
                [run.evidence() if len(runs) > 1 else (0, 0) for run in runs.values()]
            ).T
        shares = np.exp(values - values.max()) / np.exp(values - values.max()).sum()
        spread = shares * np.linalg.norm((np.eye(len(runs)) - shares) * errors, axis=1)
        self.contributor_probabilities = dict(zip(runs, shares.tolist(), strict=True))
        self.contributor_probability_errors = dict(zip(runs, spread.tolist(), strict=True))
        self.contributors = list(runs)[int(shares.argmax())]
        self.max_rhat, self.converged, self.divergences = _diagnosis(list(runs.values()))
        self._run = self.runs[self.contributors]
        self._model = self._run.target.model

    @property
    def contributor_names(self) -> tuple[str, ...]:
        """The known contributors, then the unknown from the largest to the smallest."""
        unknowns = (f"Unknown {rank + 1}" for rank in range(self._model.unknowns))
        return (*(person.name for person in self.known), *unknowns)

    @property
    def draws(self) -> dict[str, Floats]:
        """Each (chain, draw, ...), for the most probable number of contributors."""
        return self._model.parameters.named(self._run.theta)

    @property
    def mixture_proportions(self) -> tuple[float, ...]:
        log_weight = self._run.record.trace.log_weight
        weights = np.exp(log_weight - log_weight.max())
        return tuple((np.tensordot(weights, self.draws["proportion"]) / weights.sum()).tolist())

    @property
    def variance_priors(self) -> dict[str, Gamma]:
        return self._model.parameters.variance_labels()

    @property
    def floored_alleles(self) -> tuple[FlooredAllele, ...]:
        return tuple(
            FlooredAllele(population.name, locus.name, allele, float(frequency), locus.floor)
            for population, scene in zip(self.case.populations, self._model.scenes, strict=True)
            for locus in scene.loci
            for allele, frequency in zip([*locus.alleles, None], locus.tabled, strict=True)
            if frequency < locus.floor
        )

    @cached_property
    def genotype_table(self) -> GenotypeTable:
        return GenotypeTable(self._run)

    def genotypes(self) -> dict[str, dict[str, list[GenotypeProbability]]]:
        """Each unknown contributor's genotypes by locus, most probable first, in the first population."""
        return dict(
            zip(self.contributor_names[len(self.known) :], self.genotype_table.probabilities(), strict=True)
        )

    def peak_fits(self) -> list[PeakFit]:
        """Each peak beside the height that the model expects of it."""
        theta = self.genotype_table.theta[:: len(self.genotype_table.theta) // 32 or 1]
        with repeatable():
            likelihood = self._model.likelihood(0)
            return likelihood.peak_fits(self._run.target.queries, self._model.backend.floats(theta.T))

    def likelihood_ratio(
        self,
        suspects: People | None = None,
        *,
        precision: float = 0.02,
        relative: str | None = None,
        non_contributors: People = (),
        joint: bool = False,
        lower_bound: bool = False,
        max_time: float | None = None,
        progress: OnProgress = None,
    ) -> MixtureResult:
        """The LR that each suspect contributed, sampling further as far as the precision needs.

        Args:
            suspects: Names or references. Without them, every reference that has no other part in the case.
            precision: The Monte Carlo standard error allowed in each log10 LR.
            relative: Under Hd, the donor is the suspect's parent, child, sibling, half-sibling or cousin.
            non_contributors: Typed people who are agreed not to have contributed.
            joint: Also test the suspects together, and each given the others.
            lower_bound: Also find the bound that covers the sampling of allele frequencies.
            max_time: Seconds after which sampling ends, converged or not.
        """
        mcmc.Stopping(precision)
        others = _people(self.case, non_contributors, "--non-contributor")
        taken = {person.name for person in (*self.known, *others)}
        everyone = [person for name, person in self.case.references.items() if name not in taken]
        tested = _people(self.case, everyone if suspects is None else suspects, "--suspect")
        relationship = relative and relative.strip().lower().replace("_", "-").replace(" ", "-")
        question = Question(tested, suspects is not None, others, relationship, joint, lower_bound, max_time)
        control = replace(self._control, deadline=_deadline(max_time), progress=progress)
        with repeatable():
            bases = {
                n: Posterior(run.target, control, "Sampling", run.record) for n, run in self.runs.items()
            }
            results, runs = answer(bases, question, precision, control)
        max_rhat, converged, divergences = _diagnosis(runs)
        warnings = [*self.case.warnings, *self.warnings]
        total = sum(run.record.trace.divergent.size for run in runs)
        if divergences > total * DIVERGENT_SHARE / 4 or (divergences and not converged):
            warnings.append(f"{divergences} of {total:,} trajectories diverged.")
        imprecise = [result.suspect for result in results if not result.precise]
        if imprecise:
            warnings.append(f"The LR has not reached the precision {precision} for: {', '.join(imprecise)}.")
        return MixtureResult(
            self, question, tuple(results), max_rhat, converged and not imprecise, precision, tuple(warnings)
        )

    def search(
        self,
        database: "Database",
        *,
        top: int = 10,
        precision: float = 0.02,
        max_time: float | None = None,
        progress: OnProgress = None,
    ) -> MixtureResult:
        """Rank a database by reweighting, then refine its best entries as `likelihood_ratio` does."""
        if top < 1:
            raise InputError("--top", f"{top} is not a number of entries to show. Give 1 or more.")
        known = {person.name for person in self.known}
        best = (database.reference(int(row)) for row in self.genotype_table.rank(database, top))
        hits = [replace(hit, name=f"{hit.name} (database)") if hit.name in known else hit for hit in best]
        result = self.likelihood_ratio(hits, precision=precision, max_time=max_time, progress=progress)
        ranked = tuple(sorted(result.results, key=lambda hit: -hit.log10_lr))
        return replace(result, results=ranked, question=replace(result.question, named=False))

    def non_donor_test(self, log10_lr: float, *, people: int = 10_000) -> NonDonorTest:
        """The LRs of random non-donors of the first population, and how often one would reach this LR."""
        return self.genotype_table.non_donor_test(log10_lr, people)

    def save(self, folder: Path) -> None:
        """Write what `load_run` needs. Of the references, only the known contributors are kept."""
        from genomc.mixture.run_store import save_run

        save_run(self, folder)


def deconvolve(
    evidence: Any,
    *,
    contributors: int | Sequence[int],
    known: People = (),
    fst: float = Settings.fst,
    method: str = Settings.method,
    device: str = Settings.device,
    seed: int | None = None,
    max_time: float | None = None,
    progress: OnProgress = None,
    checkpoints: str | os.PathLike[str] | None = None,
    resume: bool = False,
    references: Any = (),
    sample: str | Sequence[str] | None = None,
    kit: Any = None,
    profile: Any = None,
    frequencies: Any = None,
    threshold: Any = None,
    stutter_filtered: bool | None = None,
) -> Deconvolution:
    """Sample the posterior of a mixture until every R-hat is at most 1.01.

    Args:
        evidence: A `Case`, or peak tables. These go to `prepare_case` with the arguments from `references`.
        contributors: Their number, or a range of numbers to compare.
        known: Contributors under both hypotheses, by name or as references.
        fst: The coancestry coefficient of the Balding–Nichols formula.
        method: "joint", or "paper" for the estimator of Susik et al. (2022).
        device: "auto", "cpu" or "cuda".
        seed: The same seed, inputs, version and device give the same digits. Without it, one is drawn.
        max_time: Seconds after which sampling ends, converged or not.
        checkpoints: A folder to keep the state in, from which `resume` goes on.

    Raises:
        InputError: With the file or option at fault, the cause and a way forward.
    """
    settings = Settings(fst, method.lower(), device.lower(), seed)
    mcmc.diagnostics.preload()
    if not isinstance(evidence, Case):
        evidence = prepare_case(
            evidence,
            references=references,
            sample=sample,
            kit=kit,
            profile=profile,
            frequencies=frequencies,
            threshold=threshold,
            stutter_filtered=stutter_filtered,
        )
    control = Control(_deadline(max_time), progress, Path(checkpoints) if checkpoints else None, "", resume)
    return _deconvolve(evidence, contributors, _people(evidence, known, "--known"), settings, control)


def _deconvolve(
    case: Case,
    contributors: int | Sequence[int],
    known: Sequence[Reference],
    settings: Settings,
    control: Control,
) -> Deconvolution:
    numbers = numbers_to_try(contributors, len(known))
    if len(numbers) > 1 and settings.method == "paper":
        raise InputError(
            "--method", "the paper's method cannot compare numbers of contributors. Give one number."
        )
    case = without_loci_untyped_in(case, known)
    least = minimum_contributors(case, build_loci(case, case.populations[0]), known)
    if numbers[-1] < least.contributors:
        advice = f"Give at least {least.contributors}."
        if least.contributors > MOST_CONTRIBUTORS:
            advice = f"That takes more than the limit of {MOST_CONTRIBUTORS}. Is --threshold in the noise?"
        raise InputError(
            "--contributors",
            f"{numbers[-1]} is too few. {least.locus} shows {len(least.alleles)} alleles "
            f"({', '.join(least.alleles)}) that stutter, drop-in and any known contributors "
            f"cannot explain. {advice}",
        )
    warnings = [
        f"{number} contributors were not tried: {least.locus} needs at least {least.contributors}."
        for number in numbers
        if number < least.contributors
    ]
    described = [case_to_dict(replace(case, references={p.name: p for p in known})), numbers]
    fingerprint = to_json([*described, asdict(replace(settings, seed=None))])
    control = replace(control, fingerprint=hashlib.sha256(fingerprint.encode()).hexdigest())
    settings = replace(settings, seed=control.seed(settings.seed))
    models = [MixtureModel(case, n, known, settings) for n in numbers if n >= least.contributors]
    runs = {}
    with repeatable():
        for model in models:
            number, locus = model.parameters.contributors, model.impossible_locus()
            if locus is None:
                runs[number] = Posterior(
                    MixtureTarget(model, model.base), control, f"Sampling {number} contributors"
                )
                continue
            message = (
                f"no genotypes of {number} contributors explain {locus} under this profile's drop-in rules"
            )
            if number == numbers[-1]:
                raise InputError("--contributors", f"{message}. Give more, or use the default profile.")
            warnings.append(f"Not tried: {message}.")
    return Deconvolution(runs, control, warnings)


def _people(case: Case, people: People, option: str) -> tuple[Reference, ...]:
    listed = [people] if isinstance(people, str | Reference) else people
    found = [find_reference(case, person, option) for person in listed]
    return tuple(person for index, person in enumerate(found) if not any(person is p for p in found[:index]))


def _deadline(max_time: float | None) -> float:
    return math.inf if max_time is None else time.monotonic() + max_time


def _diagnosis(runs: Sequence[Posterior]) -> tuple[float, bool, int]:
    """The largest R-hat, whether every run converged, and the number of divergent trajectories."""
    records = [run.record for run in runs]
    converged = all(r.converged and r.trace.divergent.mean() <= DIVERGENT_SHARE for r in records)
    return max(r.rhat for r in records), converged, sum(int(r.trace.divergent.sum()) for r in records)
