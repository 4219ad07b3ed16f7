"""Who can have contributed: the known contributors' loci, and the fewest people that the peaks allow."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.case import Case, LeftOut, Reference
from genomc.mixture.loci import Lane, Locus
from genomc.mixture.settings import MOST_CONTRIBUTORS

UNBELIEVABLE = math.log(1000)  # the odds against a whole profile's tall peaks being drop-in
TALL = 0.1  # a peak counts only if fewer drop-ins than this are as tall
STUTTER_ALLOWANCE = 3.0  # times the expected stutter


class Minimum(NamedTuple):
    contributors: int
    locus: str
    alleles: tuple[str, ...]  # those that only an unknown contributor can explain


def find_reference(case: Case, person: str | Reference, option: str) -> Reference:
    if isinstance(person, Reference):
        return person
    alike = [name for name in case.references if name.casefold() == person.strip().casefold()]
    if person in case.references or len(alike) == 1:
        return case.references.get(person) or case.references[alike[0]]
    names = ", ".join(list(case.references)[:20]) + (", …" if len(case.references) > 20 else "")
    way_forward = f"The references are: {names}." if names else "Give a file with --references."
    raise InputError(option, f"no reference is named '{person}'. {way_forward}")


def without_loci_untyped_in(case: Case, known: Sequence[Reference]) -> Case:
    """Leave out, and list, the loci at which a known contributor has no genotype of two alleles."""
    gaps = {
        locus: f"known contributor {person.name} has no genotype of two alleles here"
        for person in known
        for locus in case.loci
        if len(person.genotypes.get(locus, ())) != 2
    }
    replicates = tuple(
        replace(run, loci={name: locus for name, locus in run.loci.items() if name not in gaps})
        for run in case.replicates
    )
    if not all(run.loci for run in replicates):
        raise InputError("--known", "no locus is typed in both the evidence and every known contributor.")
    listed = tuple(LeftOut(locus, None, None, reason) for locus, reason in gaps.items())
    return replace(case, replicates=replicates, left_out=case.left_out + listed)


def minimum_contributors(case: Case, loci: Sequence[Locus], known: Sequence[Reference]) -> Minimum:
    """The fewest people whose alleles leave no more to stutter and drop-in than can be believed."""
    tall = {locus.name: _tall_peaks(case, locus, known) for locus in loci}
    fewest, unknowns = Minimum(max(len(known), 1), "", ()), int(not known)
    while True:
        # Each locus is forgiven the surprise that the worst of so many would give by chance.
        surprise = {
            name: max(sum(sorted(peaks.values(), reverse=True)[2 * unknowns :]) - math.log(len(loci)), 0)
            for name, peaks in tall.items()
        }
        if sum(surprise.values()) < UNBELIEVABLE:
            return fewest
        worst, unknowns = max(surprise, key=surprise.__getitem__), unknowns + 1
        fewest = Minimum(len(known) + unknowns, worst, tuple(map(str, sorted(tall[worst]))))


def _tall_peaks(case: Case, locus: Locus, known: Sequence[Reference]) -> dict[Allele, float]:
    """The peaks that no known contributor explains, each with −ln of the chance of a drop-in so tall."""
    carried = {allele for person in known for allele in person.genotypes[locus.name]}
    surprise: dict[Allele, float] = {}
    for lane in locus.lanes:
        peaks = lane.typed.peaks
        sources = lane.stutter_sources(list(peaks))
        for allele in peaks.keys() - carried:
            stutter = sum(source.ratio * peaks[source.parent] for source in sources.get(allele, ()))
            rarity = _rarity(lane, peaks[allele] - STUTTER_ALLOWANCE * stutter)
            if rarity > -math.log(TALL):
                rate = min(max(lane.drop_in_rate, 1e-300), 1)
                surprise[allele] = max(surprise.get(allele, 0), rarity - math.log(rate))
    if surprise and any(len(person.genotypes.get(locus.name, ())) > 2 for person in case.references.values()):
        del surprise[min(surprise, key=surprise.__getitem__)]  # someone in this case has a third allele here
    return surprise


def _rarity(lane: Lane, height: float) -> float:
    """−ln of the share of drop-ins that are taller."""
    drop_in, threshold = lane.replicate.profile.drop_in, lane.typed.threshold
    if drop_in.cap:
        return math.inf if height > drop_in.cap * threshold else 0.0
    excess = max(height - threshold, 0) * drop_in.decay
    return excess if drop_in.tail is None else drop_in.tail * math.log1p(excess / drop_in.tail)


def numbers_to_try(contributors: int | Sequence[int], known: int) -> list[int]:
    numbers = [contributors] if isinstance(contributors, int) else sorted(set(contributors))
    if not numbers or numbers[0] < 1 or numbers[-1] > MOST_CONTRIBUTORS:
        raise InputError(
            "--contributors", f"give a number from 1 to {MOST_CONTRIBUTORS}, or a range within those."
        )
    if numbers[-1] < known:
        raise InputError("--contributors", f"{known} people are known, which is more than {numbers[-1]}.")
    return numbers
