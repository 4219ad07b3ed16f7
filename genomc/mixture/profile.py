"""The laboratory profile: all that a laboratory measures about one kit on its instrument, as data."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from genomc.mixture.alleles import Allele


class Range(NamedTuple):
    """The values that a profile's file may give a number."""

    low: float
    high: float


Positive = Annotated[float, Range(1e-6, 1e6)]
Share = Annotated[float, Range(0, 1)]
Height = Annotated[float, Range(1, 1e7)]


@dataclass(frozen=True)
class Gamma:
    """A prior with mean shape × scale."""

    shape: Positive
    scale: Positive

    @property
    def mean(self) -> float:
        return self.shape * self.scale


@dataclass(frozen=True)
class PeakLaw:
    """The law of a peak's height O about its expected height x, given a relative spread σ.

    ((O / x)^power − 1) / (power σ) is Student's t, or normal where `degrees` is None. Power 0 means
    ln(O / x) / σ; power ½ is close to the counting noise of template molecules.
    """

    power: Share = 0.0
    degrees: Annotated[int, Range(2, 40)] | None = None  # even: the distribution function is a polynomial


@dataclass(frozen=True)
class AlleleVariance:
    """An allele of expected height x has σ² = c² / (low_template / (x + 1) + x) + floor²."""

    prior: Gamma  # of c²
    floor: Share = 0.0
    low_template: Annotated[float, Range(0, 1e7)] = 1000.0


@dataclass(frozen=True)
class StutterRatio:
    """Stutter over parent height at one locus: measured for some alleles, a line in repeats for the rest."""

    intercept: Annotated[float, Range(-1, 1)]
    slope: Annotated[float, Range(-0.1, 0.1)] = 0.0
    least: Annotated[float, Range(1e-6, 1)] = 0.001
    alleles: Mapping[Allele, Annotated[float, Range(1e-6, 1)]] = field(default_factory=dict)

    def at(self, parent: Allele) -> float:
        return self.alleles.get(parent, max(self.intercept + self.slope * parent.repeats, self.least))


@dataclass(frozen=True)
class Stutter:
    """One kind of stutter, `repeats` and `bases` longer than its parent, at the loci in `ratios`."""

    name: str
    repeats: Annotated[int, Range(-3, 3)]
    bases: Annotated[int, Range(-5, 5)]
    ratios: Mapping[str, StutterRatio]
    variance: str  # a key of Profile.stutter_variances; kinds may share one
    floor: Share = 0.0
    max_ratio: Share = 1.0  # with expected parents: a taller peak is not this stutter
    filter_margin: Share = 0.03  # in a filtered file, peaks up to (ratio + this) × parent were removed


@dataclass(frozen=True)
class Filter:
    """An artefact that is removed, not modelled: `bases` from its parent, and up to `max_ratio` of it."""

    name: str
    loci: tuple[str, ...]
    bases: Annotated[int, Range(-30, 30)]
    max_ratio: Annotated[float, Range(0, 0.5)]

    def removes(self, locus: str, peaks: Mapping[Allele, float], repeat_length: int) -> list[Allele]:
        return [
            allele
            for allele, height in peaks.items()
            if locus in self.loci
            and height <= self.max_ratio * peaks.get(allele.shifted(0, -self.bases, repeat_length), 0)
        ]


@dataclass(frozen=True)
class DropIn:
    """Peaks that belong to no contributor.

    One falls on allele a with probability rate × ((1 − artefacts) p_a + artefacts / ARTEFACT_POSITIONS), and
    tall peaks spawn further artefacts in their locus. Its height over the threshold is exponential with rate
    `decay`, or Lomax with shape `tail` and the same density at the threshold.
    """

    rate: Annotated[float, Range(0, 0.99)]
    decay: Positive
    tail: Positive | None = None
    artefacts: Share = 0.0
    # With expected parents: at most so many in a locus of one replicate.
    per_locus: Annotated[int, Range(0, 100)] | None = None
    cap: Annotated[float, Range(1, 1e6)] | None = None  # none is taller than this × threshold
    spawn: Share = 0.0  # the artefacts that a peak of 1,000 RFU adds to its locus


def spawning_signal(heights: Iterable[float]) -> float:
    """How many peaks of 1,000 RFU would spawn as many artefacts as these do."""
    return sum(math.pow(height / 1000, SPAWN_POWER) for height in heights)


@dataclass(frozen=True)
class LocusEfficiency:
    """ln α is normal about the locus's mean, with a variance i² that has this prior."""

    variance: Gamma
    means: Mapping[str, Annotated[float, Range(-5, 5)]] = field(default_factory=dict)


@dataclass(frozen=True)
class Degradation:
    """ln δ is normal, with this correlation between contributors."""

    median: Annotated[float, Range(0.01, 20)] = 1.5
    spread: Annotated[float, Range(0.01, 5)] = 1.1
    correlation: Annotated[float, Range(0, 0.99)] = 0.0


@dataclass(frozen=True)
class Profile:
    """`stutter_parent` says which height of its parent a stutter follows.

    "expected" is the model of Susik et al. (2022): standard deviations add, and a stutter's is c / √χ of its
    parent. With "observed", a stutter of expected height s = ratio × parent has σ² = c² / s + floor², and
    variances add.
    """

    name: str
    kit: str
    thresholds: Mapping[str, Height]  # RFU by dye letter
    stutter_parent: Literal["expected", "observed"]
    law: PeakLaw
    allele_variance: AlleleVariance
    stutters: tuple[Stutter, ...]
    stutter_variances: Mapping[str, Gamma]
    drop_in: DropIn
    efficiency: LocusEfficiency
    degradation: Degradation = Degradation()
    concentration: Annotated[float, Range(0.5, 10)] = 1.0  # of the Dirichlet prior on proportions
    saturation: Height | None = None  # RFU; a peak this tall says only that it is at least so tall
    shoulder: Share = 0.0  # one base from a peak, another may be missed up to this × its height
    filter_floor: Share = 0.03  # in a filtered file, so were peaks under this × the locus's tallest
    filters: tuple[Filter, ...] = ()
    about: str = ""  # where the figures come from
    calibrated: bool = True  # False where they were not measured on this kit: `about` is then a warning


ARTEFACT_POSITIONS = 30
SPAWN_POWER = 1.5  # single-source runs of three kits gave 1.2 to 1.6
BASELINE = 1.0  # RFU: with observed parents, what every expected height and its variance start from
# In known mixtures, an allele one base from a taller one was often missed up to this share of its height.
SHOULDER = 0.3
# Laboratories filter back stutter at about its mean ratio plus three standard deviations.
BACK_FILTER_MARGIN = 0.055
# Donors of one stain share much of its history. Single-source runs cannot measure this: it is a choice.
DEGRADATION_CORRELATION = 0.7
# A contributor is counted because something of them shows, so a share near nothing is unlikely beforehand.
CONCENTRATION = 2.0
