"""From a sample's raw calls to the peaks that the model sees, with a reason for each one that it does not."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import replace

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.case import LeftOut, TypedLocus
from genomc.mixture.evidence import DYES, Call, Sample
from genomc.mixture.kits import Kit
from genomc.mixture.profile import Profile
from genomc.mixture.spelling import is_autosomal

MAX_PEAKS = 40
OFF_LADDER = "off ladder"
# In 579 known GlobalFiler mixtures, 77% of off-ladder peaks lay this close under a peak so much taller in
# another dye, against 0.1% of the donors' alleles.
_PULL_UP_BASES = 0.4
_PULL_UP_RATIO = 15
# A named peak needs more: beyond this ratio lay 78% of the named peaks that were neither allele
# nor stutter, against 1 of 45,278 alleles.
_NAMED_PULL_UP_RATIO = 50
_SHOULDER_RATIO = 0.15
_SIZING_BASES = 0.35  # a little inside the usual bin of ±0.5, since two peaks' errors add
_SIZING_REACH = 20  # bases


def call_peaks(
    sample: Sample, kit: Kit, thresholds: Mapping[str, float]
) -> tuple[dict[str, TypedLocus], list[LeftOut]]:
    """The autosomal loci in the kit's order, and every locus or peak above threshold that is not in them."""
    _check_sizing(sample, kit, thresholds)
    loci = {}
    left_out = [
        LeftOut(name, None, None, "not an autosomal locus", sample.name)
        for name in sample.loci
        if not is_autosomal(name)
    ]
    for name, locus in kit.loci.items():
        if is_autosomal(name) and name not in sample.loci:
            left_out.append(LeftOut(name, None, None, "untyped: the file has no row for it", sample.name))
        elif is_autosomal(name):
            threshold = thresholds[locus.dye]
            peaks, omitted = _locus_peaks(sample, kit, name, threshold)
            loci[name] = TypedLocus(
                name, locus.dye, locus.repeat, locus.flank, locus.middle, threshold, peaks
            )
            left_out += omitted
    return loci, left_out


def apply_filters(locus: TypedLocus, profile: Profile, sample: str) -> tuple[TypedLocus, list[LeftOut]]:
    """The locus less the artefacts that the profile's model has no place for, and a list of those."""
    peaks, left_out = dict(locus.peaks), []
    for rule in profile.filters:
        for allele in list(rule.removes(locus.name, peaks, locus.repeat_length)):
            reason = f"filtered by the profile: {rule.name}"
            left_out.append(
                LeftOut(locus.name, str(allele), peaks.pop(allele), reason, sample, locus.size(allele))
            )
    return replace(locus, peaks=peaks), left_out


def sized_peaks(sample: Sample, locus: TypedLocus) -> list[Allele]:
    """The peaks of a locus that were off the ladder in the file, and took their allele from their size."""
    called = {call.allele for call in sample.loci[locus.name] if call.height >= locus.threshold}
    return [allele for allele in locus.peaks if allele not in called]


def _locus_peaks(
    sample: Sample, kit: Kit, name: str, threshold: float
) -> tuple[dict[Allele, float], list[LeftOut]]:
    calls = [call for call in sample.loci[name] if call.height >= threshold]
    if len(calls) > MAX_PEAKS:
        message = f"{name} of '{sample.name}' has {len(calls)} peaks of {threshold:g} RFU or more"
        raise InputError(sample.source, f"{message}; the limit is {MAX_PEAKS}. Is --threshold in the noise?")
    peaks: dict[Allele, float] = {}
    left_out = []
    # Named peaks go first and tall ones before short, so that each allele keeps its best claimant.
    for call in sorted(calls, key=lambda call: (call.allele is None, -call.height)):
        if call.allele:
            allele = _named_pull_up(sample, kit, name, call, peaks) or call.allele
        else:
            allele = _size_into_allele(sample, kit, name, call, threshold)
        if isinstance(allele, str):
            reason = allele
        elif allele in peaks:
            reason = f"a second call of allele {allele}; the peak of {peaks[allele]:g} RFU is used"
        else:
            peaks[allele] = call.height
            continue
        left_out.append(LeftOut(name, call.label, call.height, reason, sample.name, call.size))
    return dict(sorted(peaks.items())), left_out


def _named_pull_up(
    sample: Sample, kit: Kit, name: str, call: Call, taller: dict[Allele, float]
) -> str | None:
    """The reason to leave out a named peak as pull-up. One that may be back stutter stays."""
    if not call.allele or not call.size or call.allele.shifted(1, 0, kit.loci[name].repeat) in taller:
        return None
    parent = _pull_up_parent(sample, kit, name, call.size, _NAMED_PULL_UP_RATIO * call.height)
    return parent and f"pull-up from {parent}"


def _size_into_allele(sample: Sample, kit: Kit, name: str, call: Call, threshold: float) -> Allele | str:
    """The allele of an off-ladder peak, or the reason that it has none."""
    if call.size is None or call.label.upper() == "OMR":
        return OFF_LADDER
    if parent := _pull_up_parent(sample, kit, name, call.size, _PULL_UP_RATIO * call.height):
        return f"{OFF_LADDER}: pull-up from {parent}"
    for other in sample.loci[name]:
        if other.size and abs(other.size - call.size) < 1.5 and call.height < _SHOULDER_RATIO * other.height:
            return f"{OFF_LADDER}: a shoulder of peak {other.label}"
    repeat = kit.loci[name].repeat
    length = _measured_length(sample, kit, name, call.size, threshold)
    if length is None:
        return OFF_LADDER
    if abs(length - round(length)) > _SIZING_BASES or round(length) < repeat:
        return f"{OFF_LADDER}: its size fits no allele"
    return Allele(*divmod(round(length), repeat))


def _pull_up_parent(sample: Sample, kit: Kit, name: str, size: float, over: float) -> str | None:
    for other, calls in sample.loci.items():
        if other in kit.loci and kit.loci[other].dye != kit.loci[name].dye:
            for call in calls:
                if call.height > over and abs((call.size or 0) - size) <= _PULL_UP_BASES:
                    return f"{other} {call.label} in the {DYES[kit.loci[other].dye]} dye"
    return None


def _measured_length(sample: Sample, kit: Kit, name: str, size: float, threshold: float) -> float | None:
    """The length of repeat region at a size, corrected by this run's nearest named peak.

    With none near, its other loci serve if they all differ alike from the kit. Baseline noise never does,
    since it lies anywhere in a bin.
    """

    def errors(locus: str) -> list[tuple[float, float]]:
        ladder = kit.loci[locus]
        return [
            (abs(call.size - size), ladder.length_at(call.size) - call.allele.length(ladder.repeat))
            for call in sample.loci[locus]
            if call.allele and call.size and call.height >= threshold
        ]

    distance, error = min(errors(name), default=(math.inf, 0))
    if distance > _SIZING_REACH:
        others = [error for locus in filter(is_autosomal, sample.loci) for _, error in errors(locus)]
        error = statistics.median(others or [0])
        if len(others) < 10 or sum(abs(other - error) > _SIZING_BASES for other in others) > len(others) / 10:
            return None
    return kit.loci[name].length_at(size) - error


def _check_sizing(sample: Sample, kit: Kit, thresholds: Mapping[str, float]) -> None:
    """A run that was sized wrongly has tall peaks off the ladder, and wrong names on the rest."""
    tallest = {
        name: max(calls, key=lambda call: call.height)
        for name, calls in sample.loci.items()
        if calls and is_autosomal(name) and name in kit.loci
    }
    tall = [name for name, call in tallest.items() if call.height >= 3 * thresholds[kit.loci[name].dye]]
    off = [name for name in tall if tallest[name].allele is None]
    if len(off) >= max(5, len(tall) / 3):
        message = (
            f"the tallest peak of '{sample.name}' is off the ladder at {', '.join(off)}, so its sizing failed"
        )
        raise InputError(
            sample.source, f"{message}. Check its size standard and ladder, and export it again."
        )
