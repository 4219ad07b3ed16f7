"""From single-source runs to a laboratory profile."""

import math
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.calibration.fit import fit
from genomc.mixture.calibration.limits import Baseline, clear_stutters, find_saturation, measure_baselines
from genomc.mixture.calibration.model import Model, State
from genomc.mixture.calibration.positions import Positions, choose_layout, tabulate
from genomc.mixture.calibration.runs import Run, Unused, control_run, match_runs
from genomc.mixture.case import Population, Reference
from genomc.mixture.evidence import DYES, Sample, read_evidence
from genomc.mixture.kits import Kit, detect_kit
from genomc.mixture.populations import PopulationChoice, load_populations
from genomc.mixture.prepare import Evidence, KitChoice, References, as_list, load_kits, load_references
from genomc.mixture.profile import PeakLaw, Profile
from genomc.mixture.profile_file import profile_to_dict, write_profile
from genomc.mixture.profiles import load_profile
from genomc.mixture.spelling import is_autosomal
from genomc.mixture.thresholds import Threshold, dye_thresholds
from genomc.output import write_text
from genomc.provenance import SCHEMA_VERSION, provenance

LAW = PeakLaw(0.5, 8)
STEPS = 600
FEWEST_RUNS = 10
MOST_RUNS = 20_000
_ENOUGH_RUNS = 50
_BATCH = 200
_MATCHING_THRESHOLD = 50.0  # RFU, until the noise is measured, which needs to know whose each run is


@dataclass(frozen=True)
class Calibration:
    """A fitted profile, and what it was fitted to. `states` holds a posterior draw for each of `batches`."""

    profile: Profile
    runs: list[Run]
    unused: list[Unused]
    warnings: list[str]
    baselines: dict[str, Baseline]
    model: Model
    batches: list[Positions]
    states: list[State]
    provenance: dict[str, Any]

    @property
    def seed(self) -> int:
        return int(self.provenance["settings"]["seed"])

    def to_dict(self) -> dict[str, Any]:
        donors = Counter(run.donor for run in self.runs)
        return {
            "schema_version": SCHEMA_VERSION,
            "seed": self.seed,
            "controls": donors.pop(None, 0),
            "runs": donors.total(),
            "donors": len(donors),
            "profile": profile_to_dict(self.profile),
            "left_out": [unused._asdict() for unused in self.unused],
            "warnings": self.warnings,
            "provenance": self.provenance,
        }

    def save(self, path: Path | str, *, overwrite: bool = False) -> Path:
        """Write the profile, and its report beside it. Returns the report's path."""
        from genomc.mixture.calibration.report import render_report

        report = check_destination(Path(path), overwrite=overwrite)
        write_text(report, render_report(self))
        write_profile(self.profile, path)
        return report


def check_destination(path: Path, *, overwrite: bool) -> Path:
    """The path of the report that goes with a profile. Call it before the work, not after."""
    if path.is_dir():
        raise InputError(str(path), "it is a folder. Give --out a file's name, such as laboratory.toml.")
    report = path.with_name(f"{path.name.removesuffix('.toml')}.html")
    for file in (file for file in (path, report) if file.exists() and not overwrite):
        raise InputError(str(file), "it exists. Choose another --out, or give --overwrite.")
    return report


def calibrate(
    samples: "Evidence | Sequence[Evidence]",
    references: "References | Sequence[References]",
    *,
    controls: "Evidence | Sequence[Evidence]" = (),
    kit: KitChoice | None = None,
    threshold: Threshold | None = None,
    frequencies: Sequence[PopulationChoice] = (),
    name: str = "laboratory",
    law: PeakLaw = LAW,
    steps: int = STEPS,
    seed: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Calibration:
    """Fit a laboratory profile to unfiltered single-source runs, and to negative controls if there are any.

    Each run is matched to one of `references` by its alleles. Dyes that `threshold` lacks get one
    from their baseline noise. `progress` is called with the share of the fit that is done.
    """
    seed = secrets.randbelow(2**31) if seed is None else seed
    given, blanks = _read_samples(samples), _read_samples(controls)
    people = list(load_references(references).values())
    kit = _one_kit(given + blanks, kit)
    unset = replace(load_profile("generic", kit), thresholds=dict.fromkeys(DYES, 0.0))
    chosen = {dye: height for dye, height in dye_thresholds(threshold, unset, kit).items() if height}
    runs, unused, warnings, baselines = _gather(given, blanks, people, kit, chosen)
    saturation, reached = find_saturation(runs)
    if not reached:
        warnings.append(f"No run shows saturation, so peaks over {saturation:g} RFU will count as saturated.")
    layout, pooled = choose_layout(runs, kit), pooled_frequencies(load_populations(as_list(frequencies)))
    order = np.random.default_rng(seed).permutation(len(runs))
    parts = np.array_split(order, math.ceil(len(runs) / _BATCH))
    batches = [tabulate([runs[index] for index in part], layout, pooled, saturation) for part in parts]
    model = Model(layout, law)
    with _one_thread():
        # Each run's own parameters need some dozens of moves, however many runs there are.
        total = max(steps, steps * len(batches) // 10)
        states = fit(model, batches, total, torch.Generator().manual_seed(seed), progress)
    profile = model.profile(name, kit.name, {dye: b.threshold for dye, b in baselines.items()}, saturation)
    donors = {run.donor for run in runs} - {None}
    about = f"Fitted to {len(runs) - len(blanks)} single-source runs of {len(donors)} donors"
    about += f" and {len(blanks)} negative controls." if blanks else "."
    files = [
        Path(x)
        for x in (*as_list(samples), *as_list(references), *as_list(controls))
        if isinstance(x, str | Path)
    ]
    record = provenance(files, {"seed": seed, "steps": steps, "threshold": chosen}, ["torch"])
    return Calibration(
        replace(profile, about=about), runs, unused, warnings, baselines, model, batches, states, record
    )


def pooled_frequencies(populations: Sequence[Population]) -> dict[str, dict[Allele, float]]:
    pooled: dict[str, dict[Allele, float]] = {}
    for population in populations:
        for locus, alleles in population.frequencies.items():
            sums = pooled.setdefault(locus, {})
            sums |= {a: sums.get(a, 0.0) + p / len(populations) for a, p in alleles.items()}
    return pooled


def _read_samples(sources: "Evidence | Sequence[Evidence]") -> list[Sample]:
    """A run that is given twice counts once."""
    samples = (s for x in as_list(sources) for s in ([x] if isinstance(x, Sample) else read_evidence(x)))
    return list({(sample.name, *map(tuple, sample.loci.values())): sample for sample in samples}.values())


def _one_kit(samples: Sequence[Sample], choice: KitChoice | None) -> Kit:
    if not FEWEST_RUNS <= len(samples) <= MOST_RUNS:
        wanted = f"A profile is fitted to between {FEWEST_RUNS} and {MOST_RUNS:,}"
        raise InputError("SAMPLES", f"there are {len(samples):,} runs. {wanted}.")
    choices = None if choice is None else load_kits(choice)
    strongest = {s.source: s for s in sorted(samples, key=lambda s: sum(map(len, s.loci.values())))}
    kits = {found.name: found for s in strongest.values() if (found := detect_kit(s, choices))}
    if len(kits) > 1:
        raise InputError("SAMPLES", f"the runs are of several kits: {', '.join(kits)}. Calibrate each alone.")
    return next(iter(kits.values()))


def _gather(
    samples: Sequence[Sample],
    controls: Sequence[Sample],
    references: Sequence[Reference],
    kit: Kit,
    chosen: Mapping[str, float],
) -> tuple[list[Run], list[Unused], list[str], dict[str, Baseline]]:
    """The runs to fit, at their thresholds; what is left out; and what the user should know of it."""

    def match(thresholds: Mapping[str, float]) -> tuple[list[Run], list[Unused], list[str]]:
        thresholds = dict.fromkeys(DYES, _MATCHING_THRESHOLD) | dict(thresholds)
        runs, unused, inferred = match_runs(samples, references, kit, thresholds)
        if len(runs) < FEWEST_RUNS:
            reasons = Counter(run.reason for run in unused if run.locus is None)
            causes = "".join(f"; {count}: {reason}" for reason, count in reasons.most_common())
            advice = (
                f"At least {FEWEST_RUNS} are needed: give single-source runs, and each donor's reference."
            )
            raise InputError("SAMPLES", f"{len(runs)} of {len(samples)} runs can be used{causes}. {advice}")
        return runs + [control_run(sample, kit, thresholds) for sample in controls], unused, inferred

    baselines, warnings = measure_baselines(match(chosen)[0]), []
    for dye, baseline in baselines.items():
        if not baseline.measured and chosen.get(dye, math.inf) < 0.8 * baseline.threshold:
            cause = f"the files hold no {DYES[dye]} peak under {baseline.threshold:g} RFU"
            raise InputError("--threshold", f"{cause}, so they were cut above {chosen[dye]:g}. Raise it.")
        if not baseline.measured and dye not in chosen:
            warnings.append(
                f"The files hold no baseline noise in {DYES[dye]}, so its threshold is set by its smallest "
                "peak. Give the one at which they were cut with --threshold."
            )
        baselines[dye] = baseline._replace(threshold=chosen.get(dye, baseline.threshold))
    runs, unused, inferred = match({dye: baseline.threshold for dye, baseline in baselines.items()})
    _refuse_filtered(runs)
    if inferred:
        warnings.append(
            f"Some references lack {', '.join(inferred)}. Those genotypes were read from the runs."
        )
    if absent := [
        x for x in kit.loci if kit.loci[x].ladder and is_autosomal(x) and not any(x in r.loci for r in runs)
    ]:
        warnings.append(f"No run has {', '.join(absent)}, so the figures there are typical, not measured.")
    if len(runs) < _ENOUGH_RUNS:
        warnings.append(f"With under {_ENOUGH_RUNS} runs, the profile leans on typical values. Add more.")
    return runs, unused, warnings, baselines


def _refuse_filtered(runs: Sequence[Run]) -> None:
    shown = [
        height > 0
        for run in runs
        for locus, parent, height in clear_stutters(run, -1, 0)
        if locus.peaks[parent] > 40 * locus.threshold
    ]
    if len(shown) >= 10 and sum(shown) < len(shown) / 4:
        cause = f"only {sum(shown)} of {len(shown)} tall alleles have a stutter peak, so stutter was filtered"
        raise InputError("SAMPLES", f"{cause}. Export the runs again with the stutter filters off.")


@contextmanager
def _one_thread() -> Iterator[None]:
    """A sum split over threads rounds differently, and the same seed must give the same profile."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
