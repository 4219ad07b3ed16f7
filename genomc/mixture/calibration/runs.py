"""Single-source runs of known genotype: whose each one is, told by its alleles and never by its name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from genomc.mixture.alleles import Allele
from genomc.mixture.case import Reference, TypedLocus
from genomc.mixture.evidence import Sample
from genomc.mixture.kits import Kit
from genomc.mixture.peaks import call_peaks

Genotypes = Mapping[str, tuple[Allele, ...]]

_FEWEST_PEAKS = 6
_LEAST_SIGNAL = 0.75  # the share of a run's RFU on its donor's alleles; stutter alone takes about a tenth
_LEAST_LEAD = 2  # alleles that the donor has and the next best reference lacks
_MOST_FOREIGN = 4  # more loci than this with a peak that is neither allele nor stutter mean a second person
_PULL_UP = 0.02  # of the tallest peak: smaller ones may be its artefacts
_SMALL_STUTTER = 0.06  # of a locus's tallest peak: few stutters but the back one exceed it
_TALL = 10  # thresholds: a peak whose partner would not have dropped out


@dataclass(frozen=True)
class Run:
    """A run whose genotype is known at each of `loci`. A negative control has no donor and no alleles."""

    sample: Sample
    donor: str | None
    genotypes: Genotypes
    loci: Mapping[str, TypedLocus]


class Unused(NamedTuple):
    """A run, or with `locus` one locus of it, that does not enter the fit."""

    file: str
    sample: str
    locus: str | None
    reason: str


class Matching(NamedTuple):
    runs: list[Run]
    unused: list[Unused]
    inferred: list[str]  # loci whose genotypes were read from the runs, because a reference lacks them


def match_runs(
    samples: Iterable[Sample], references: Sequence[Reference], kit: Kit, thresholds: Mapping[str, float]
) -> Matching:
    """Give each run the one reference that explains it, and list those that none does."""
    carriers: dict[tuple[str, Allele], list[int]] = defaultdict(list)
    for index, reference in enumerate(references):
        for locus, genotype in reference.genotypes.items():
            for allele in set(genotype):
                carriers[locus, allele].append(index)
    matched, unused = [], []
    for sample in samples:
        loci = call_peaks(sample, kit, thresholds)[0]
        donor = _donor(loci, references, carriers)
        if isinstance(donor, str):
            unused.append(Unused(sample.source, sample.name, None, donor))
        else:
            matched.append(Run(sample, donor.name, donor.genotypes, loci))
    consensus = _consensus(matched)
    runs = []
    for run in matched:
        run = replace(run, genotypes={**consensus.get(run.donor, {}), **run.genotypes})
        faults = {name: _locus_fault(locus, run.genotypes.get(name)) for name, locus in run.loci.items()}
        unused += [Unused(run.sample.source, run.sample.name, x, why) for x, why in faults.items() if why]
        runs.append(replace(run, loci={name: x for name, x in run.loci.items() if not faults[name]}))
    return Matching(runs, unused, sorted({locus for loci in consensus.values() for locus in loci}))


def control_run(sample: Sample, kit: Kit, thresholds: Mapping[str, float]) -> Run:
    loci = call_peaks(sample, kit, thresholds)[0]
    return Run(sample, None, dict.fromkeys(loci, ()), loci)


def is_foreign(allele: Allele, genotype: Sequence[Allele], repeat: int) -> bool:
    """Whether a peak here could be neither an allele of this genotype nor any usual stutter of one."""
    offsets = (0, -repeat, repeat, -2 * repeat, -2, 2)
    return all(allele.length(repeat) - own.length(repeat) not in offsets for own in genotype)


def _donor(
    loci: Mapping[str, TypedLocus],
    references: Sequence[Reference],
    carriers: Mapping[tuple[str, Allele], list[int]],
) -> Reference | str:
    """The run's donor, or the reason why it has none."""
    peaks = {(name, a): height for name, locus in loci.items() for a, height in locus.peaks.items()}
    if len(peaks) < _FEWEST_PEAKS:
        return "too few peaks to tell whose it is"
    signal: Counter[int] = Counter()
    for peak, height in peaks.items():
        for index in carriers.get(peak, ()):
            signal[index] += round(height)
    if not signal:
        return "no reference explains it"
    best, *others = (references[index] for index, _ in signal.most_common(4))
    typed = {peak: height for peak, height in peaks.items() if peak[0] in best.genotypes}
    own = {(locus, allele) for locus, allele in typed if allele in best.genotypes[locus]}
    if sum(typed[peak] for peak in own) < _LEAST_SIGNAL * sum(typed.values()):
        return "no reference explains it"
    for other in (other for other in others if other.genotypes != best.genotypes):
        if sum(allele not in other.genotypes.get(locus, ()) for locus, allele in own) < _LEAST_LEAD:
            return "two references explain it about as well"
    artefact = _PULL_UP * max(typed.values())
    foreign = {
        locus
        for (locus, allele), height in typed.items()
        if height > max(artefact, _SMALL_STUTTER * max(loci[locus].peaks.values()))
        and {allele, allele.shifted(1, 0, loci[locus].repeat_length)}.isdisjoint(best.genotypes[locus])
    }
    return "it seems to hold a second person" if len(foreign) > _MOST_FOREIGN else best


def _consensus(runs: Sequence[Run]) -> dict[str | None, dict[str, tuple[Allele, ...]]]:
    """Each donor's genotype at loci that their reference lacks, where their runs together leave no doubt."""
    pooled: dict[tuple[str | None, str], dict[Allele, float]] = defaultdict(lambda: defaultdict(float))
    for run in runs:
        for name, locus in run.loci.items():
            if name not in run.genotypes and max(locus.peaks.values(), default=0) >= _TALL * locus.threshold:
                for allele, height in locus.peaks.items():
                    pooled[run.donor, name][allele] += height
    genotypes: dict[str | None, dict[str, tuple[Allele, ...]]] = defaultdict(dict)
    for (donor, name), heights in pooled.items():
        tallest = max(heights.values())
        alleles = sorted(allele for allele, height in heights.items() if height > 0.2 * tallest)
        if len(alleles) <= 2 and all(heights[allele] > 0.35 * tallest for allele in alleles):
            genotypes[donor][name] = (alleles[0], alleles[-1])
    return genotypes


def _locus_fault(locus: TypedLocus, genotype: tuple[Allele, ...] | None) -> str | None:
    if genotype is None:
        return "the reference lacks this locus"
    if len(genotype) > 2:
        return "the reference has three alleles"
    floor = max(_TALL * locus.threshold, max(locus.peaks.values(), default=0) / 2)
    if any(height > floor and allele not in genotype for allele, height in locus.peaks.items()):
        return "a tall peak is not in the reference"
    return None
