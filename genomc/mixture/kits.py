"""Typing kits: each locus's dye, repeat length and fragment sizes, and which kit a sample fits."""

import bisect
import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.evidence import DYES, Sample
from genomc.mixture.spelling import is_autosomal, read_allele
from genomc.tables import name_key

_SIZE_TOLERANCE = 10  # bases; instruments, polymers and size standards differ by up to about 5


@dataclass(frozen=True)
class KitLocus:
    """`dye` is a key of `DYES`. `ladder` gives fragment sizes in bases, and is empty for amelogenin."""

    dye: str
    repeat: int
    ladder: dict[Allele, float]

    @cached_property
    def flank(self) -> float:
        """Fragment size less the repeat region."""
        return statistics.median(size - rung.length(self.repeat) for rung, size in self.ladder.items())

    def length_at(self, size: float) -> float:
        """The length of repeat region that runs at this size: a repeat can measure 3% off its length."""
        rungs = sorted((rung_size, rung.length(self.repeat)) for rung, rung_size in self.ladder.items())
        above = min(max(bisect.bisect(rungs, (size,)), 1), len(rungs) - 1)
        (low, shorter), (high, longer) = rungs[above - 1], rungs[above]
        return shorter + (size - low) * ((longer - shorter) / (high - low) if high > low else 1)

    @property
    def middle(self) -> float:
        return (min(self.ladder.values()) + max(self.ladder.values())) / 2

    def size(self, allele: Allele) -> float:
        return self.flank + allele.length(self.repeat)


@dataclass(frozen=True)
class Kit:
    """`loci` are in the order of the electropherogram: by dye, then by size."""

    name: str
    loci: dict[str, KitLocus]
    aliases: tuple[str, ...] = ()


@cache
def bundled_kits() -> tuple[Kit, ...]:
    kits = json.loads((resources.files("genomc.mixture") / "data" / "kits.json").read_bytes())["kits"]
    return tuple(
        Kit(
            name,
            {locus: _kit_locus(**fields) for locus, fields in kit["loci"].items()},
            tuple(kit["aliases"]),
        )
        for name, kit in kits.items()
    )


def find_kit(name: str) -> Kit:
    """The bundled kit of this name, whatever its case, spaces and underscores."""
    for kit in bundled_kits():
        if name_key(name) in map(name_key, (kit.name, *kit.aliases)):
            return kit
    names = ", ".join(kit.name for kit in bundled_kits())
    raise InputError("--kit", f"'{name}' is neither a GeneMapper panels file nor a bundled kit: {names}.")


def detect_kit(sample: Sample, kits: Sequence[Kit] | None = None) -> Kit:
    """The one kit, of those given or bundled, that a sample's loci and dyes fit.

    Several kits type the same loci. They are told apart by fragment sizes, or else by the order of the rows,
    which an export takes from the kit. What remains in doubt is an InputError.
    """
    kits = bundled_kits() if kits is None else kits
    fitting = [kit for kit in kits if not _misfits(sample, kit)]
    if not fitting:
        nearest = min(kits, key=lambda kit: len(_misfits(sample, kit)))
        reasons = "; ".join(_misfits(sample, nearest)[:6])
        advice = "Check the marker names, or give the kit's GeneMapper panels file with --kit."
        which = "the nearest kit, " if len(kits) > 1 else ""
        raise InputError(
            sample.source, f"'{sample.name}' does not fit {which}{nearest.name}: {reasons}. {advice}"
        )
    tests: list[Callable[[Sample, Kit], bool]] = [_sizes_fit, _has_every_locus, _in_kit_order]
    for test in tests:
        fitting = [kit for kit in fitting if test(sample, kit)] or fitting
    if any(kit.loci != fitting[0].loci for kit in fitting):
        names = ", ".join(kit.name for kit in fitting)
        raise InputError(sample.source, f"'{sample.name}' fits several kits: {names}. Name one with --kit.")
    return fitting[0]


def _kit_locus(dye: str, repeat: int, ladder: dict[str, float]) -> KitLocus:
    return KitLocus(dye, repeat, {a: size for label, size in ladder.items() if (a := read_allele(label))})


def _misfits(sample: Sample, kit: Kit) -> list[str]:
    reasons = []
    for locus in filter(is_autosomal, sample.loci):
        if locus not in kit.loci:
            reasons.append(f"the kit has no locus {locus}")
        elif (dye := sample.dyes.get(locus, kit.loci[locus].dye)) != kit.loci[locus].dye:
            reasons.append(f"{locus} is {DYES[dye]} in the file and {DYES[kit.loci[locus].dye]} in the kit")
    return reasons


def _sizes_fit(sample: Sample, kit: Kit) -> bool:
    for locus in filter(is_autosomal, sample.loci):
        gaps = [c.size - kit.loci[locus].size(c.allele) for c in sample.loci[locus] if c.allele and c.size]
        if gaps and abs(statistics.median(gaps)) > _SIZE_TOLERANCE:
            return False
    return True


def _has_every_locus(sample: Sample, kit: Kit) -> bool:
    return all(locus in sample.loci for locus in kit.loci if is_autosomal(locus))


def _in_kit_order(sample: Sample, kit: Kit) -> bool:
    loci = list(filter(is_autosomal, sample.loci))
    return loci == [locus for locus in kit.loci if locus in loci]
