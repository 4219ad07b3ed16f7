"""A case as the model sees it: checked, thresholded, and with one spelling for each locus."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from genomc.mixture.alleles import Allele
from genomc.mixture.profile import Profile


@dataclass(frozen=True)
class TypedLocus:
    """One autosomal locus in one replicate. With no peaks it is evidence that everything dropped out."""

    name: str
    dye: str
    repeat_length: int
    flank: float  # fragment size in bases, less the repeat region
    middle: float  # fragment size at the middle of the locus's range
    threshold: float
    peaks: Mapping[Allele, float]  # height in RFU, each at or above the threshold

    def size(self, allele: Allele) -> float:
        return self.flank + allele.length(self.repeat_length)


@dataclass(frozen=True)
class Replicate:
    """One electropherogram. A locus that it lacks is untyped."""

    name: str
    kit: str
    profile: Profile
    loci: Mapping[str, TypedLocus]
    stutter_filtered: bool = False


@dataclass(frozen=True)
class Reference:
    """A typed person: two alleles a locus, or three for a tri-allelic pattern. Loci may be missing."""

    name: str
    genotypes: Mapping[str, tuple[Allele, ...]]
    notes: Mapping[str, str] = field(default_factory=dict)  # by locus: a reading that the user is told of


@dataclass(frozen=True)
class Population:
    """Allele frequencies, and each locus's rare-allele floor.

    A locus sums to 1, or to less where the rest belongs to alleles that its table does not name.
    """

    name: str
    frequencies: Mapping[str, Mapping[Allele, float]]
    floors: Mapping[str, float]
    sample_sizes: Mapping[str, int]  # alleles counted at each locus, where the table says
    notes: tuple[str, ...] = ()  # readings of its file that the user is told of


@dataclass(frozen=True)
class LeftOut:
    """A peak, or with `peak` None a whole locus, that does not enter the LR."""

    locus: str
    peak: str | None
    height: float | None
    reason: str
    sample: str | None = None
    size: float | None = None


@dataclass(frozen=True)
class InputFile:
    """A file that a case was read from. It goes by its name alone, since a path can hold a user's name."""

    role: str
    file: str
    sha256: str
    folder: Path | None = field(default=None, compare=False, repr=False)  # never stored

    def to_dict(self) -> dict[str, str]:
        return {"role": self.role, "file": self.file, "sha256": self.sha256}


@dataclass(frozen=True)
class Case:
    """Every population has frequencies for every locus of every replicate."""

    replicates: tuple[Replicate, ...]
    references: Mapping[str, Reference]
    populations: tuple[Population, ...]
    left_out: tuple[LeftOut, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # readings of the input that are stated, but give no cause for concern
    inputs: tuple[InputFile, ...] = ()

    @property
    def loci(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for replicate in self.replicates for name in replicate.loci))
