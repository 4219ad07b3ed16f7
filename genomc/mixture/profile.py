"""The laboratory profile: all that a laboratory measures about one kit on its instrument, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from genomc.mixture.alleles import Allele


@dataclass(frozen=True)
class Gamma:
    """A prior with mean shape × scale."""

    shape: float
    scale: float

    @property
    def mean(self) -> float:
        return self.shape * self.scale


@dataclass(frozen=True)
class PeakLaw:
    """The law of a peak's height O about its expected height x, given a relative spread σ.

    ((O / x)^power − 1) / (power σ) is Student's t, or normal where `degrees` is None. Power 0 means
    ln(O / x) / σ; power ½ is close to the counting noise of template molecules.
    """

    power: float = 0.0
    degrees: int | None = None  # even, so that the distribution function is a polynomial


@dataclass(frozen=True)
class AlleleVariance:
    """An allele of expected height x has σ² = c² / (low_template / (x + 1) + x) + floor²."""

    prior: Gamma  # of c²
    floor: float = 0.0
    low_template: float = 1000.0


@dataclass(frozen=True)
class StutterRatio:
    """Stutter over parent height at one locus: measured for some alleles, a line in repeats for the rest."""

    intercept: float
    slope: float = 0.0
    least: float = 0.001
    alleles: Mapping[Allele, float] = field(default_factory=dict)

    def at(self, parent: Allele) -> float:
        return self.alleles.get(parent, max(self.intercept + self.slope * parent.repeats, self.least))


@dataclass(frozen=True)
class Stutter:
    """One kind of stutter, `repeats` and `bases` longer than its parent. It occurs at the loci in `ratios`."""

    name: str
    repeats: int
    bases: int
    ratios: Mapping[str, StutterRatio]
    variance: str  # a key of Profile.stutter_variances; kinds may share one
    floor: float = 0.0
    max_ratio: float = 1.0  # with expected parents: a taller peak is not this stutter
    filter_factor: float = 2.0  # in a filtered file, peaks up to this × ratio × parent were removed


@dataclass(frozen=True)
class DropIn:
    """Peaks that belong to no contributor.

    One falls on allele a with probability rate × ((1 − artefacts) p_a + artefacts / ARTEFACT_POSITIONS). Its
    height over the threshold is exponential with rate `decay`, or Lomax with shape `tail` and the same
    density at the threshold.
    """

    rate: float
    decay: float
    tail: float | None = None
    artefacts: float = 0.0
    per_locus: int | None = None  # with expected parents: at most so many in a locus of one replicate
    cap: float | None = None  # none is taller than this × threshold


@dataclass(frozen=True)
class LocusEfficiency:
    """ln α is normal about the locus's mean, with a variance i² that has this prior."""

    variance: Gamma
    means: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Degradation:
    """ln δ is normal, with this correlation between contributors."""

    median: float = 1.5
    spread: float = 1.1
    correlation: float = 0.0


@dataclass(frozen=True)
class Profile:
    """`stutter_parent` says which height of its parent a stutter follows.

    "expected" is the model of Susik et al. (2022): standard deviations add, and a stutter's is c / √χ of its
    parent. With "observed", a stutter of expected height s = ratio × parent has σ² = c² / s + floor², and
    variances add.
    """

    name: str
    kit: str
    thresholds: Mapping[str, float]  # RFU by dye letter
    stutter_parent: Literal["expected", "observed"]
    law: PeakLaw
    allele_variance: AlleleVariance
    stutters: tuple[Stutter, ...]
    stutter_variances: Mapping[str, Gamma]
    drop_in: DropIn
    efficiency: LocusEfficiency
    degradation: Degradation = Degradation()
    saturation: float | None = None  # RFU; a peak this tall says only that it is at least so tall


ARTEFACT_POSITIONS = 30
