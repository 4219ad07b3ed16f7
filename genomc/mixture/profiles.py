"""Choosing a laboratory profile: a user's file, a bundled one, the 2022 paper's, or a generic one."""

import statistics
from functools import cache
from importlib import resources
from pathlib import Path

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.kits import Kit
from genomc.mixture.profile import (
    BACK_FILTER_MARGIN,
    CONCENTRATION,
    DEGRADATION_CORRELATION,
    SHOULDER,
    AlleleVariance,
    Degradation,
    DropIn,
    Filter,
    Gamma,
    LocusEfficiency,
    PeakLaw,
    Profile,
    Stutter,
    StutterRatio,
)
from genomc.mixture.profile_file import parse_profile, read_profile
from genomc.mixture.spelling import is_autosomal
from genomc.tables import name_key

ProfileSource = Profile | Path | str | None

PAPER_THRESHOLDS = {"B": 35.0, "G": 65.0, "Y": 45.0, "R": 50.0, "P": 60.0}
_TWO_BASE_LOCI = ("SE33", "D1S1656")
_PAPER_MAX_RATIOS = {-1: 0.3, 1: 0.15, -2: 0.05}


def load_profile(source: ProfileSource, kit: Kit) -> Profile:
    """The profile for a kit. `source` is a TOML file, a bundled profile's name, or None for the default.

    A kit that has no bundled profile gets a generic one, with `calibrated` False.
    """
    key = "default" if source is None else name_key(source) if isinstance(source, str) else None
    named = {name_key(profile.name): profile for profile in bundled_profiles()}
    if key == "default":
        return next((profile for profile in named.values() if _is_for(profile, kit)), None) or _generic(kit)
    if key == "generic":
        return _generic(kit)
    if key == "paper":
        return _paper(load_profile(None, kit), kit)
    if isinstance(source, Profile):
        profile = source
    elif key in named:
        profile = named[key]
    elif source is not None and Path(source).exists():
        profile = read_profile(source)
    else:
        names = ", ".join(["default", "paper", "generic", *(profile.name for profile in named.values())])
        raise InputError("--profile", f"'{source}' is neither a file nor one of: {names}.")
    if not _is_for(profile, kit):
        advice = "Give a profile of that kit, or make one with `genomc calibrate`."
        raise InputError("--profile", f"'{profile.name}' is for {profile.kit}, not {kit.name}. {advice}")
    return profile


@cache
def bundled_profiles() -> tuple[Profile, ...]:
    folder = resources.files("genomc.mixture") / "data" / "profiles"
    files = sorted(folder.iterdir(), key=lambda file: file.name) if folder.is_dir() else []
    return tuple(parse_profile(file.read_text(encoding="utf-8"), file.name) for file in files)


def _is_for(profile: Profile, kit: Kit) -> bool:
    return name_key(profile.kit) in map(name_key, (kit.name, *kit.aliases))


def _generic(kit: Kit) -> Profile:
    loci = list(filter(is_autosomal, kit.loci))
    halves = [locus for locus in loci if locus in _TWO_BASE_LOCI]
    return Profile(
        name="generic",
        kit=kit.name,
        thresholds=dict.fromkeys("BGYRP", 50.0),
        stutter_parent="observed",
        law=PeakLaw(0.5, 8),
        allele_variance=AlleleVariance(Gamma(2.0, 30.0), floor=0.06, low_template=200.0),
        stutters=(
            Stutter(
                "back",
                -1,
                0,
                dict.fromkeys(loci, StutterRatio(0.07)),
                "back",
                0.2,
                filter_margin=BACK_FILTER_MARGIN,
            ),
            Stutter("forward", 1, 0, dict.fromkeys(loci, StutterRatio(0.007)), "forward", 0.4),
            Stutter("half back", 0, -2, dict.fromkeys(halves, StutterRatio(0.02)), "forward", 0.4),
        ),
        stutter_variances={"back": Gamma(2.0, 4.0), "forward": Gamma(2.0, 4.0)},
        drop_in=DropIn(0.015, 0.04, tail=2.0, artefacts=0.5, spawn=0.005),
        efficiency=LocusEfficiency(Gamma(2.0, 0.03)),
        degradation=Degradation(2.5, 1.25, DEGRADATION_CORRELATION),
        concentration=CONCENTRATION,
        shoulder=SHOULDER,
        about=(
            f"No profile has been calibrated for {kit.name}, so a generic one is used. "
            "Make your laboratory's own with `genomc calibrate`."
        ),
        calibrated=False,
    )


def _paper(fitted: Profile, kit: Kit) -> Profile:
    """Table 3 of Susik, Schönborn & Sbalzarini (2022), with the stutter ratios of `fitted`."""
    ratios = {s.repeats: s.ratios for s in fitted.stutters if s.bases == 0}
    ratios[-2] = {
        locus: _double_back(back, ratios.get(-2, {}).get(locus), list(kit.loci[locus].ladder))
        for locus, back in ratios[-1].items()
    }
    names = {-1: "back", 1: "forward", -2: "double back"}
    return Profile(
        name="paper",
        kit=kit.name,
        thresholds=PAPER_THRESHOLDS,
        stutter_parent="expected",
        law=PeakLaw(),
        allele_variance=AlleleVariance(Gamma(5.653, 15.7)),
        stutters=tuple(
            Stutter(names[repeats], repeats, 0, ratios[repeats], "stutter", max_ratio=most)
            for repeats, most in _PAPER_MAX_RATIOS.items()
        ),
        stutter_variances={"stutter": Gamma(1.501, 148.462)},
        drop_in=DropIn(0.0015, 0.032, per_locus=1, cap=3.0),
        efficiency=LocusEfficiency(Gamma(1.0, 1 / 32.258)),
        # The paper read exports from which these had been filtered, and its model has no place for them.
        filters=tuple(Filter("two-base stutter", _TWO_BASE_LOCI, bases, 0.1) for bases in (-2, 2)),
        about="Table 3 of Susik, Schönborn & Sbalzarini (2022)." if fitted.calibrated else fitted.about,
        calibrated=fitted.calibrated,
    )


def _double_back(back: StutterRatio, direct: StutterRatio | None, ladder: list[Allele]) -> StutterRatio:
    """In the paper only alleles stutter, so its double-back ratio includes the stutter of the stutter."""
    alleles = {
        allele: back.at(allele) * back.at(Allele(allele.repeats - 1, allele.bases))
        + (direct.at(allele) if direct else 0.0)
        for allele in sorted({*ladder, *back.alleles})
    }
    slope, intercept = statistics.linear_regression([a.repeats for a in alleles], list(alleles.values()))
    return StutterRatio(intercept, slope, min(alleles.values()), alleles)
