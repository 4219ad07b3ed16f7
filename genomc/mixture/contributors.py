"""Who can have contributed: the known contributors' loci, and the fewest people that the peaks allow."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from genomc.errors import InputError
from genomc.mixture.case import Case, LeftOut, Reference
from genomc.mixture.loci import Lane, Locus
from genomc.mixture.settings import MOST_CONTRIBUTORS

UNBELIEVABLE_DROP_IN = 3e-5  # a locus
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
    """From the peaks that are too tall for stutter and drop-in."""
    fewest = Minimum(max(len(known), 1), loci[0].name, ())
    for locus in loci:
        carried = {allele for person in known for allele in person.genotypes[locus.name]}
        certain = set()
        for lane in locus.lanes:
            peaks, tallest = lane.typed.peaks, _tallest_drop_in(lane)
            sources = lane.stutter_sources(list(peaks))
            for allele, height in peaks.items():
                stutter = sum(source.ratio * peaks[source.parent] for source in sources.get(allele, ()))
                if allele not in carried and height > tallest + STUTTER_ALLOWANCE * stutter:
                    certain.add(allele)
        third = any(len(person.genotypes.get(locus.name, ())) > 2 for person in case.references.values())
        needed = len(known) + math.ceil((len(certain) - third) / 2)
        if needed > fewest.contributors:
            fewest = Minimum(needed, locus.name, tuple(map(str, sorted(certain))))
    return fewest


def _tallest_drop_in(lane: Lane) -> float:
    drop_in, threshold = lane.replicate.profile.drop_in, lane.typed.threshold
    rarity = math.log(max(drop_in.rate / UNBELIEVABLE_DROP_IN, 1))
    excess = rarity if drop_in.tail is None else drop_in.tail * math.expm1(min(rarity / drop_in.tail, 50))
    return drop_in.cap * threshold if drop_in.cap else threshold + excess / drop_in.decay


def numbers_to_try(contributors: int | Sequence[int], known: int) -> list[int]:
    numbers = [contributors] if isinstance(contributors, int) else sorted(set(contributors))
    if not numbers or numbers[0] < 1 or numbers[-1] > MOST_CONTRIBUTORS:
        raise InputError(
            "--contributors", f"give a number from 1 to {MOST_CONTRIBUTORS}, or a range within those."
        )
    if numbers[-1] < known:
        raise InputError("--contributors", f"{known} people are known, which is more than {numbers[-1]}.")
    return numbers
