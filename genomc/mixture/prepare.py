"""From files and options to a `Case`: samples chosen, kits found, thresholds applied, loci matched."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from genomc.errors import InputError
from genomc.mixture.case import Case, InputFile, LeftOut, Population, Reference, Replicate
from genomc.mixture.evidence import Sample, choose_samples, read_evidence
from genomc.mixture.kits import Kit, bundled_kits, detect_kit, find_kit
from genomc.mixture.panels import bins_beside, read_kits
from genomc.mixture.peaks import OFF_LADDER, apply_filters, call_peaks, sized_peaks
from genomc.mixture.populations import PopulationChoice, load_populations, split_choice
from genomc.mixture.profile import Profile
from genomc.mixture.profiles import load_profile
from genomc.mixture.references import read_references
from genomc.mixture.thresholds import (
    Threshold,
    above_filter_floor,
    dye_thresholds,
    evidently_cut,
    looks_stutter_filtered,
)
from genomc.provenance import file_hash
from genomc.tables import TableSource, name_key

Evidence: TypeAlias = "TableSource | Sample"
References: TypeAlias = "TableSource | Reference"
KitChoice: TypeAlias = str | os.PathLike[str] | Kit
ProfileChoice: TypeAlias = str | os.PathLike[str] | Profile
MAX_REPLICATES = 8


@dataclass
class _Remarks:
    left_out: list[LeftOut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def prepare_case(
    evidence: "Evidence | Sequence[Evidence]",
    *,
    references: "References | Sequence[References]" = (),
    sample: str | Sequence[str] | None = None,
    kit: KitChoice | Sequence[KitChoice] | None = None,
    profile: ProfileChoice | Sequence[ProfileChoice] | None = None,
    frequencies: "PopulationChoice | Sequence[PopulationChoice] | None" = None,
    threshold: Threshold | None = None,
    stutter_filtered: bool | None = None,
) -> Case:
    """Read and check a case. Each source is a path, a DataFrame, an object already read, or a list of these.

    Args:
        evidence: Peak tables.
        references: Tables of typed people.
        sample: Whole names or unique prefixes; several are replicates of one mixture.
        kit: Bundled names or GeneMapper panels files. Without it, the bundled kit that each sample fits.
        profile: A bundled name or a laboratory's file; for replicates across kits, one for each kit.
        frequencies: Bundled names or tables. Without it, the four NIST populations.
        threshold: RFU, as `50`, `"B=35,G=65"` or a mapping of dyes. Without it, the profile's.
        stutter_filtered: Whether stutter was removed before export. Without it, the peaks decide.

    Raises:
        InputError: With the file or option at fault, the cause and a way forward.
    """
    samples = [s for source in _distinct(evidence) for s in _samples(source)]
    if not samples:
        raise InputError("evidence", "none was given. Name a peak table.")
    chosen = choose_samples(samples, as_list(sample))
    if len(chosen) > MAX_REPLICATES:
        raise InputError("--sample", f"{len(chosen)} replicates are over the limit of {MAX_REPLICATES}.")
    kits = [found for choice in as_list(kit) for found in load_kits(choice)] or bundled_kits()
    people = load_references(references)
    populations = load_populations(as_list(frequencies))
    remarks = _Remarks(notes=[f"{p.name}: {note}." for p in populations for note in p.notes])
    replicates = []
    for run in _named_apart(chosen):
        run_kit = detect_kit(run, kits)
        run_profile, is_own = _profile(as_list(profile), run_kit)
        same_file = [
            run,
            *(other for other in samples if other.source == run.source and other.loci is not run.loci),
        ]
        thresholds = dye_thresholds(threshold, run_profile, run_kit)
        _check_cut(same_file, run_kit, thresholds, remarks, trusted=is_own or threshold is not None)
        filtered = stutter_filtered
        if filtered is None:
            filtered = looks_stutter_filtered(run, same_file, run_kit, run_profile, thresholds)
        replicates.append(_replicate(run, run_kit, run_profile, thresholds, remarks, filtered=filtered))
    return Case(
        _with_frequencies(replicates, populations, remarks),
        people,
        tuple(populations),
        tuple(remarks.left_out),
        tuple(dict.fromkeys(remarks.warnings)),
        tuple(dict.fromkeys(remarks.notes)),
        input_files(
            evidence=evidence, references=references, kit=kit, profile=profile, frequencies=frequencies
        ),
    )


def load_references(references: "References | Sequence[References]") -> dict[str, Reference]:
    """People by name, from tables or as they are."""
    sources = as_list(references)
    people = {p.name: p for p in read_references(*(s for s in sources if not isinstance(s, Reference)))}
    for person in sources:
        if isinstance(person, Reference) and people.setdefault(person.name, person) != person:
            raise InputError("--references", f"two people are both called '{person.name}'. Rename one.")
    return people


def input_files(**roles: object) -> tuple[InputFile, ...]:
    """The name and hash of each file among these options."""
    paths = []
    for role, choices in roles.items():
        for path in (path for choice in as_list(choices) if (path := _file_of(choice))):
            paths.append((role, path))
            if role == "kit":
                paths.append(("bins", bins_beside(path)))
    return tuple(
        dict.fromkeys(
            InputFile(role, path.name, file_hash(path), path.resolve().parent) for role, path in paths
        )
    )


def as_list(value: Any) -> list[Any]:
    """An option that takes one thing or several, as a list."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _distinct(sources: Any) -> list[Any]:
    """A file named twice, once for each of its replicates, is read once."""
    return list({_file_of(source) or id(source): source for source in as_list(sources)}.values())


def _file_of(choice: object) -> Path | None:
    if not isinstance(choice, str | os.PathLike):
        return None
    path, _ = split_choice(choice)
    return path if os.path.isfile(path) else None  # noqa: PTH113 (pathlib raises for an overlong name)


def _named_apart(runs: list[Sample]) -> list[Sample]:
    """Replicates from two files may share a name, and peaks are reported by the name of their run."""
    names = [run.name for run in runs]
    return [replace(r, name=f"{r.source}:{r.name}") if names.count(r.name) > 1 else r for r in runs]


def _samples(source: "Evidence") -> list[Sample]:
    return [source] if isinstance(source, Sample) else read_evidence(source)


def load_kits(choice: KitChoice) -> list[Kit]:
    """A bundled kit, the panels of a GeneMapper file, or with `FILE#PANEL` one of them."""
    if isinstance(choice, Kit):
        return [choice]
    if _file_of(choice) is None:
        return [find_kit(os.fspath(choice))]
    path, panel = split_choice(choice)
    kits = read_kits(path)
    if chosen := [kit for kit in kits if panel is None or name_key(kit.name) == name_key(panel)]:
        return chosen
    raise InputError(path.name, f"it has no panel '{panel}'. There are: {', '.join(k.name for k in kits)}.")


def _profile(choices: list[Any], kit: Kit) -> tuple[Profile, bool]:
    """The first profile that is for this kit, and whether it is the laboratory's own."""
    errors = []
    for choice in choices or [None]:
        try:
            return load_profile(choice, kit), isinstance(choice, Profile) or _file_of(choice) is not None
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _check_cut(
    same_file: list[Sample], kit: Kit, thresholds: dict[str, float], remarks: _Remarks, *, trusted: bool
) -> None:
    """Below the height at which a file was cut, the model would read a removed peak as one that never was."""
    if cut := evidently_cut(same_file, kit, thresholds, each_dye=not trusted):
        harm = "A threshold below the one at which a file was cut gives a wrong LR"
        if not trusted:
            advice = "Give the thresholds that the file was analysed at, with --threshold"
            raise InputError(same_file[0].source, f"{cut} of the bundled profile. {harm}. {advice}.")
        remarks.warnings.append(f"{same_file[0].source}: {cut.replace('evidently', 'perhaps')}. {harm}.")


def _replicate(
    run: Sample,
    kit: Kit,
    profile: Profile,
    thresholds: dict[str, float],
    remarks: _Remarks,
    *,
    filtered: bool,
) -> Replicate:
    loci, left_out = call_peaks(run, kit, thresholds)
    for name in loci:
        loci[name], removed = apply_filters(loci[name], profile, run.name)
        left_out += removed
    remarks.left_out += left_out
    if not profile.calibrated:
        remarks.warnings.append(profile.about)
    if filtered:
        loci = {name: above_filter_floor(locus, profile) for name, locus in loci.items()}
        floor = f"peaks under {profile.filter_floor:.0%} of their locus's tallest are allowed to be missing"
        remarks.notes.append(f"{run.name}: stutter was filtered before export, and is modelled so; {floor}.")
    for locus in loci.values():
        for allele in sized_peaks(run, locus):
            peak = f"the off-ladder peak of {locus.peaks[allele]:g} RFU at {locus.name}"
            remarks.notes.append(f"{run.name}: {peak} was sized as allele {allele}.")
    for entry in left_out:
        unexplained = entry.reason.startswith(OFF_LADDER) and "pull-up" not in entry.reason
        if unexplained and entry.height:
            locus = loci[entry.locus]
            if entry.height >= max(3 * locus.threshold, 0.2 * max(locus.peaks.values(), default=0)):
                peak = f"the off-ladder peak of {entry.height:g} RFU at {entry.locus}"
                advice = "Give it its allele in the file, or delete that locus's row"
                remarks.warnings.append(
                    f"{run.name}: {peak} is left out, but is as tall as an allele. {advice}."
                )
    return Replicate(run.name, kit.name, replace(profile, thresholds=thresholds), loci, filtered)


def _with_frequencies(
    replicates: list[Replicate], populations: list[Population], remarks: _Remarks
) -> tuple[Replicate, ...]:
    """Keep the loci that every population has, so that their LRs can be compared."""
    dropped = []
    for locus in dict.fromkeys(name for replicate in replicates for name in replicate.loci):
        if lacking := [p.name for p in populations if not p.frequencies.get(locus)]:
            dropped.append(locus)
            remarks.left_out.append(LeftOut(locus, None, None, f"no frequencies in {', '.join(lacking)}"))
    if dropped:
        remarks.warnings.append(f"Left out for want of allele frequencies: {', '.join(dropped)}.")
    kept = tuple(replace(r, loci={n: v for n, v in r.loci.items() if n not in dropped}) for r in replicates)
    for replicate in kept:
        if not replicate.loci:
            raise InputError(replicate.name, "none of its loci is autosomal and has allele frequencies.")
    if not any(locus.peaks for replicate in kept for locus in replicate.loci.values()):
        raise InputError(kept[0].name, "no peak reaches the threshold, so there is no evidence to weigh.")
    return kept
