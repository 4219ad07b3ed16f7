"""Analytical thresholds, and what a file's peaks show of the filters that it has already been through."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from genomc.errors import InputError
from genomc.mixture.case import TypedLocus
from genomc.mixture.evidence import DYES, Sample, dye_letter
from genomc.mixture.kits import Kit
from genomc.mixture.profile import Profile
from genomc.mixture.spelling import is_autosomal
from genomc.tables import parse_number

Threshold: TypeAlias = float | str | Mapping[str, float]
_SAMPLES_LOOKED_AT = 100


class _Peak(NamedTuple):
    height: float
    threshold: float
    dye: str
    place: str


def dye_thresholds(threshold: Threshold | None, profile: Profile, kit: Kit) -> dict[str, float]:
    """RFU for each of the kit's dyes: `50`, or `B=35,G=65`, over the profile's own."""
    dyes = list(dict.fromkeys(locus.dye for name, locus in kit.loci.items() if is_autosomal(name)))
    given: dict[str, object] = {}
    if isinstance(threshold, Mapping):
        given = dict(threshold)
    elif isinstance(threshold, str) and "=" in threshold:
        pairs = [part.partition("=") for part in re.split("[,;]", threshold) if part.strip()]
        given = {dye.strip(): value for dye, _, value in pairs}
        if len({dye_letter(dye) or dye for dye in given}) < len(pairs):
            raise InputError("--threshold", f"'{threshold}' names a dye twice.")
    elif threshold is not None:
        given = dict.fromkeys(dyes, threshold)
    thresholds = dict(profile.thresholds)
    for name, value in given.items():
        dye, height = dye_letter(name), parse_number(str(value).strip())
        if dye is None or height is None or height < 1:
            example = "Write a height of 1 RFU or more, as 50 or B=35,G=65,Y=45,R=50,P=60."
            raise InputError("--threshold", f"cannot read '{threshold}'. {example}")
        thresholds[dye] = height
    if lacking := [DYES[dye] for dye in dyes if dye not in thresholds]:
        raise InputError(
            "--threshold", f"profile '{profile.name}' has none for {', '.join(lacking)}. Give it."
        )
    return {dye: float(thresholds[dye]) for dye in dyes}


def evidently_cut(
    samples: Sequence[Sample], kit: Kit, thresholds: Mapping[str, float], *, each_dye: bool = True
) -> str | None:
    """How these samples show that their file was cut above the thresholds, or None if they do not.

    Without `each_dye`, one dye that has peaks down to its threshold vouches for the others.
    """
    peaks = sorted(
        _Peak(call.height, thresholds[dye], dye, f"{name} {call.label}")
        for sample in samples[:_SAMPLES_LOOKED_AT]
        for name in filter(is_autosomal, sample.loci)
        if name in kit.loci and (dye := kit.loci[name].dye)
        for call in sorted(sample.loci[name], key=lambda call: call.height)[:10]
    )
    by_dye = {dye: [peak for peak in peaks if peak.dye == dye] for dye in thresholds}
    cut = _gap_below([peak.height / peak.threshold for peak in peaks], chance=4)
    if each_dye:
        cut = cut or any(
            _gap_below([p.height / p.threshold for p in group], chance=9) for group in by_dye.values()
        )
    if each_dye and any(peak.height < peak.threshold for peak in peaks):
        # Not cut at these thresholds, then, but perhaps at one height that is above the lowest of them.
        cut = cut or _gap_below([peak.height / min(thresholds.values()) for peak in peaks], chance=4)
    if not cut:
        return None
    least = [group[0] for group in by_dye.values() if group]
    smallest = ", ".join(f"{peak.dye}={peak.height:g}" for peak in least)
    wanted = ", ".join(f"{peak.dye}={peak.threshold:g}" for peak in least)
    return (
        f"its smallest peak is {peaks[0].height:g} RFU ({peaks[0].place}; by dye {smallest}), "
        f"so it was evidently cut above the thresholds {wanted}"
    )


def _gap_below(ratios: list[float], chance: int) -> bool:
    """Whether heights, as multiples of a threshold, stop short of it by more than luck would leave.

    Small peaks are spread about evenly in log height, or thicken downwards. So k peaks in the span just above
    the smallest, and none in the equal span below it, has a probability of about 2^-k.
    """
    least = min(ratios, default=1.0)
    if least <= 1.05:  # heights are whole numbers, and some programs cut at "over" and not "at least"
        return False
    above = sum(ratio <= least**2 for ratio in ratios) - 1
    return above >= (chance if least > 1.25 else 3 * chance)


def looks_stutter_filtered(
    sample: Sample, others: Sequence[Sample], kit: Kit, profile: Profile, thresholds: Mapping[str, float]
) -> bool:
    """Whether back stutter that should stand well above the threshold is missing.

    A weak sample has too few tall peaks to tell, so the other samples of its file then speak for it.
    """
    missing = present = 0
    for looked_at in itertools.islice([sample, *(s for s in others if s is not sample)], _SAMPLES_LOOKED_AT):
        counts = _back_stutters(looked_at, kit, profile, thresholds)
        missing, present = missing + counts[0], present + counts[1]
        if missing + present >= 20:
            break
    return missing >= 3 and missing >= present / 2


def above_filter_floor(locus: TypedLocus, profile: Profile) -> TypedLocus:
    """The locus with the threshold that a filter's blanket cut, a share of the tallest peak, left it."""
    heights = locus.peaks.values()
    floor = min(profile.filter_floor * max(heights, default=0), min(heights, default=0))
    return replace(locus, threshold=max(locus.threshold, floor))


def _back_stutters(
    sample: Sample, kit: Kit, profile: Profile, thresholds: Mapping[str, float]
) -> tuple[int, int]:
    """How many tall peaks lack a stutter, and how many have one."""
    ratios = next((kind.ratios for kind in profile.stutters if (kind.repeats, kind.bases) == (-1, 0)), {})
    missing = present = 0
    for name in sample.loci.keys() & kit.loci.keys() & ratios.keys():
        locus = kit.loci[name]
        heights = {call.allele: call.height for call in sample.loci[name] if call.allele}
        for allele, height in heights.items():
            expected = ratios[name].at(allele) * height
            if expected >= 1.5 * thresholds.get(locus.dye, math.inf):
                below = heights.get(allele.shifted(-1, 0, locus.repeat))
                missing += below is None
                present += below is not None and below < 1.6 * expected
    return missing, present
