"""`build_map`: from files to the posterior of every linkage group."""

from __future__ import annotations

import hashlib
import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from genomc.errors import InputError
from genomc.linkage.dataset import Dataset, Finding
from genomc.linkage.groups import linkage_groups
from genomc.linkage.model import HIGHEST_ERROR_RATE, MapModel, NoisyMarkersError
from genomc.linkage.problem import Problem, prepare
from genomc.linkage.read import DataSource, MarkerList, find_markers, read_dataset
from genomc.linkage.result import LinkageGroup, MapResult
from genomc.linkage.sampler import jit, sweep
from genomc.linkage.screen import mendelian_error, screen_dataset
from genomc.linkage.screen.posterior import map_findings
from genomc.linkage.settings import MapSettings
from genomc.linkage.summary import summarise
from genomc.linkage.twopoint import two_point
from genomc.linkage.wording import counted, listed
from genomc.mcmc import Checkpoint, Progress, Sampler, draw_seed
from genomc.tables import TableSource

MAX_GROUP = 10_000
MAX_GROUPED = 60_000
_MINOR_SHARE, _FRAGMENT_SHARE = 0.5, 0.05
_DEFAULTS = MapSettings()


def build_map(
    sources: DataSource | Sequence[DataSource],
    *,
    pedigree: TableSource | None = None,
    markers: MarkerList | None = None,
    x_linked: bool = False,
    settings: MapSettings = _DEFAULTS,
    progress: Callable[[Progress], None] | None = None,
    checkpoint: Path | None = None,
    resume: bool = False,
) -> MapResult:
    """Form linkage groups and sample the posterior of each one's marker order and distances.

    The first four arguments are those of `read_dataset`. `checkpoint` is a folder where the chains are saved
    as they run; with `resume` they go on from there, to the digits of an unbroken run. A run that did not
    converge is returned, with `converged` false.

    Raises InputError for unreadable or impossible data, and for an error rate too high to be typing error.
    """
    deadline = time.monotonic() + (settings.max_time or math.inf)
    progress = progress or (lambda progress: None)
    dataset = read_dataset(sources, pedigree=pedigree, markers=markers, x_linked=x_linked)
    dataset = screen_dataset(dataset, strict=settings.error_rate == 0)
    settings = _with_own_spellings(settings, dataset)
    _check_size(dataset, settings)

    progress(
        Progress(
            "Grouping markers" if jit.is_cached(sweep.run) else "Compiling, once after installing",
            0,
            None,
            None,
        )
    )
    whole = _prepare_checked(dataset, settings)
    # A generator of its own keeps the groups the same for every seed.
    rng = np.random.default_rng(0)
    pairs = two_point(whole, rng)
    found, min_lod = (
        ([np.arange(len(pairs))], 0.0) if settings.one_group else linkage_groups(whole, pairs, rng)
    )
    members = [group for group in found if group.size > 1]
    alone = f"linked to no group at LOD {min_lod:.1f}"
    unplaced = dataset.unplaced + tuple(
        (dataset.names[group[0]], alone) for group in found if group.size == 1
    )
    if not members:
        raise InputError(
            "the markers",
            f"no two are linked at LOD {min_lod:.1f}. If they share a chromosome, use --one-group.",
        )
    if members[0].size > MAX_GROUP:
        raise _too_many(members[0].size, MAX_GROUP, "one linkage group")

    fingerprint = _fingerprint(dataset, settings)
    saves = [
        Checkpoint(checkpoint / f"group{number + 1}.npz", fingerprint, resume) if checkpoint else None
        for number in range(len(members))
    ]
    seeds = (settings.seed, *(save.seed() for save in saves if save), draw_seed())
    seed = next(seed for seed in seeds if seed is not None)
    workers = max(1, (settings.threads or os.cpu_count() or 1) // settings.chains)

    def map_group(number: int, patient: bool) -> LinkageGroup | None:
        group, now = members[number], time.monotonic()
        share = min(1, workers * group.size / sum(later.size for later in members[number:]))
        problem = whole if group.size == whole.markers else prepare(dataset.select(group), settings)
        label = f"LG{number + 1} of {len(members)}" if len(members) > 1 else "Sampling"

        theta, lod = pairs.select(group).matrices()
        model = MapModel(problem, theta, lod, now + share * (deadline - now))
        sampler = Sampler(
            model,
            streams=settings.chains,
            seed=seed,
            key=(number,),
            threads=settings.threads,
            label=label,
            progress=progress,
            checkpoint=saves[number],
        )
        try:
            return summarise(problem, model.sample(sampler, patient=patient), group, theta, lod)
        except NoisyMarkersError:
            # Miscalled markers, such as those of a repeat, link to one another and make a small group.
            if group.size >= _MINOR_SHARE * members[0].size:
                raise
            return None

    def map_groups(numbers: range, patient: bool) -> list[LinkageGroup | None]:
        if workers == 1:
            return [map_group(number, patient) for number in numbers]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(partial(map_group, patient=patient), numbers))

    main = sum(group.size >= _FRAGMENT_SHARE * members[0].size for group in members)
    outcomes = map_groups(range(main), True)
    # Fragments can take far longer than whole chromosomes, and cannot save a run that has already failed.
    outcomes += map_groups(range(main, len(members)), all(g.converged for g in filter(None, outcomes)))
    groups = tuple(filter(None, outcomes))
    noisy = [group for group, outcome in zip(members, outcomes, strict=True) if outcome is None]
    if names := tuple(dataset.names[marker] for group in noisy for marker in group):
        reason = f"in a small group with an error rate over {HIGHEST_ERROR_RATE:.0%}"
        unplaced += tuple((name, reason) for name in names)
        message = f"Left out {counted(len(names), 'marker')} {reason}: {listed(names, 30)}."
        dataset = dataset.with_findings(Finding("noisy group", message, markers=names))
    dataset = dataset.with_findings(*map_findings(dataset, groups))
    warnings = (*_convergence_warnings(groups), *(finding.message for finding in dataset.findings))
    return MapResult(groups, unplaced, warnings, seed, settings, dataset)


def _with_own_spellings(settings: MapSettings, dataset: Dataset) -> MapSettings:
    names = dataset.names + tuple(name for name, _ in dataset.unplaced)
    known = settings.framework_cm or {}
    framework = settings.framework or tuple(sorted(known, key=known.__getitem__))
    spelt = {
        given: names[index]
        for given, index in zip(framework, find_markers(framework, names, "--framework"), strict=True)
    }
    if stray := [name for name in known if name not in spelt]:
        raise InputError("--framework", f"'{stray[0]}' has a position but is not in the framework. Add it.")
    positions = {spelt[name]: cm for name, cm in known.items()}
    return replace(settings, framework=tuple(spelt.values()), framework_cm=positions or None)


def _check_size(dataset: Dataset, settings: MapSettings) -> None:
    count = len(dataset.markers)
    if count < 2:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in dataset.unplaced[:5])
        raise InputError(
            "the markers", f"a map needs two informative markers, and there are {count}. {reasons}".strip()
        )
    if settings.one_group and count > MAX_GROUP:
        raise _too_many(count, MAX_GROUP, "one linkage group")
    if count > MAX_GROUPED:
        raise _too_many(count, MAX_GROUPED, "one run")
    if settings.physical_prior > 1 and all(m.bp is None and m.cm is None for m in dataset.markers):
        raise InputError("--physical-prior", "the input gives no marker positions. Leave the option out.")


def _too_many(count: int, limit: int, where: str) -> InputError:
    return InputError(
        "the markers", f"{count:,} are over the limit of {limit:,} in {where}. Thin them with --markers."
    )


def _prepare_checked(dataset: Dataset, settings: MapSettings) -> Problem:
    problem = prepare(dataset, settings)
    if not problem.target.families.gene.size:
        raise InputError(
            "the pedigree",
            "no crossover could be seen in it. A map needs typed siblings, or known grandparents.",
        )
    if settings.error_rate == 0 and (impossible := problem.inconsistent_markers()).size:
        raise mendelian_error(dataset, impossible)
    return problem


def _fingerprint(dataset: Dataset, settings: MapSettings) -> str:
    digest = hashlib.sha256(
        repr((dataset.markers, replace(settings, seed=None, threads=None, max_time=None))).encode()
    )
    arrays: list[Any] = [dataset.pedigree.parents, dataset.pedigree.sex, dataset.certain, dataset.genotypes]
    for array in arrays + [table for table in dataset.likelihoods if table is not None]:
        digest.update(array.tobytes())
    return digest.hexdigest()


def _convergence_warnings(groups: Sequence[LinkageGroup]) -> list[str]:
    failed = {f"LG{number}": group for number, group in enumerate(groups, start=1) if not group.converged}
    if not failed:
        return []
    rhat, mcse = np.max([(group.max_rhat, group.max_mcse) for group in failed.values()], axis=0)
    spread = f"R-hat is up to {rhat:.3f}" if rhat < math.inf else "some chains never agree"
    return [
        f"The chains did not converge for {listed(failed)}: {spread}, and the Monte Carlo error is up to "
        f"{mcse:.3f}. Those groups' probabilities are not reliable."
    ]
