"""From a sample's raw calls to the peaks that the model sees, with a reason for each one that it does not."""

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
_SIZING_REACH = 30  # bases; measured sizes drift from true lengths by about 1%


def call_peaks(
    sample: Sample, kit: Kit, thresholds: Mapping[str, float]
) -> tuple[dict[str, TypedLocus], list[LeftOut]]:
    """The autosomal loci in the kit's order, and every locus or peak above threshold that is not in them."""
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
            allele = _size_into_allele(sample, kit, name, call)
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


def _size_into_allele(sample: Sample, kit: Kit, name: str, call: Call) -> Allele | str:
    """The allele of an off-ladder peak, or the reason that it has none."""
    if call.size is None or call.label.upper() == "OMR":
        return OFF_LADDER
    if parent := _pull_up_parent(sample, kit, name, call.size, _PULL_UP_RATIO * call.height):
        return f"{OFF_LADDER}: pull-up from {parent}"
    for other in sample.loci[name]:
        if other.size and abs(other.size - call.size) < 1.5 and call.height < _SHOULDER_RATIO * other.height:
            return f"{OFF_LADDER}: a shoulder of peak {other.label}"
    repeat = kit.loci[name].repeat
    flank = _measured_flank(sample, kit, name, call.size, call.height)
    if flank is None:
        return OFF_LADDER
    length = call.size - flank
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


def _measured_flank(sample: Sample, kit: Kit, name: str, size: float, height: float) -> float | None:
    """Size less repeat region in this run: from a named peak near by, or the kit's if the run agrees."""
    repeat = kit.loci[name].repeat
    anchors = [
        (call.height < height / 2, abs(call.size - size), call.size - call.allele.length(repeat))
        for call in sample.loci[name]
        if call.allele and call.size and abs(call.size - size) <= _SIZING_REACH
    ]
    if anchors:
        return min(anchors)[2]  # baseline noise lies anywhere in a bin, so it anchors only as a last resort
    errors = [
        abs(call.size - kit.loci[locus].size(call.allele))
        for locus in filter(is_autosomal, sample.loci)
        for call in sample.loci[locus]
        if call.allele and call.size
    ]
    return kit.loci[name].flank if errors and statistics.median(errors) <= _SIZING_BASES else None
