"""The posterior of a map, summarised."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genomc.linkage.dataset import Dataset
from genomc.linkage.settings import MapSettings

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class OrderProbability:
    order: tuple[str, ...]
    probability: float
    mcse: float


@dataclass(frozen=True)
class MapRow:
    """One marker of the best map. Fields that end in `_next` are None for the last marker."""

    marker: str
    cm: float
    cm_low: float
    cm_high: float
    """With `cm_low`, the 95% interval of the distance from the start of the group."""
    rank_low: int
    rank_high: int
    """With `rank_low`, the 95% interval of the marker's place in the order, counted from 1."""
    theta_next: float | None
    theta_next_low: float | None
    theta_next_high: float | None
    """With `theta_next_low`, the 95% interval of the recombination fraction to the next marker."""
    order_probability_next: float | None
    """The probability that this marker truly comes before the next one."""
    bin: int
    """Neighbours share a bin, counted from 1, where no crossover separates them: their order is arbitrary."""
    framework: bool
    cm_female: float | None = None
    cm_male: float | None = None


@dataclass(frozen=True)
class SuspectGenotype:
    marker: str
    person: str
    probability: float
    """The posterior probability that the true genotype is not the recorded one."""


@dataclass(frozen=True, eq=False)
class LinkageGroup:
    """One chromosome's map. Every array's marker axis follows `map`."""

    markers: NDArray[np.intp]
    """Indices into the result's dataset."""
    map: tuple[MapRow, ...]
    orders: tuple[OrderProbability, ...]
    framework_probability: float
    """The posterior probability of the order of the markers that `map` flags as framework."""
    error_rate: float
    """The chance that a call is mistyped, averaged over the calls."""
    x_linked: bool
    converged: bool
    max_rhat: float
    max_mcse: float
    suspects: tuple[SuspectGenotype, ...]
    rank_probability: NDArray[np.float32]
    """(marker, rank)."""
    two_point_theta: NDArray[np.float32]
    two_point_lod: NDArray[np.float32]
    """(marker, marker), like `two_point_theta`. Approximate where parents are untyped."""
    error_probability: NDArray[np.float32]
    """(marker, person): the probability that the true genotype is not the recorded one."""
    crossovers: NDArray[np.float64]
    """(person, side): posterior mean crossovers from the sire and the dam; NaN where none could be seen."""
    inheritance: NDArray[np.int8]
    """(marker, person, side), one posterior draw: which copy of the parent's was passed on, or -1."""
    haplotypes: NDArray[np.int16]
    """(marker, person, side), the same draw: alleles from the sire and the dam, or -1 where not modelled."""
    draws: dict[str, NDArray[Any]]
    """`order` (chain, draw, rank), as places in `map`; `theta` (chain, draw, interval, sex), where the sexes
    are male and female or one average; `error_rate` (chain, draw)."""

    @property
    def order(self) -> tuple[str, ...]:
        return tuple(row.marker for row in self.map)

    @property
    def framework(self) -> tuple[str, ...]:
        return tuple(row.marker for row in self.map if row.framework)

    @property
    def length_cm(self) -> float:
        return self.map[-1].cm

    @property
    def length_cm_female(self) -> float | None:
        return self.map[-1].cm_female

    @property
    def length_cm_male(self) -> float | None:
        return self.map[-1].cm_male

    def to_dict(self) -> dict[str, Any]:
        by_sex = self.length_cm_female is not None
        absent = () if by_sex else ("cm_female", "cm_male")
        lengths = {"length_cm_female": self.length_cm_female, "length_cm_male": self.length_cm_male}
        return {
            "converged": self.converged,
            "max_rhat": _finite(self.max_rhat),
            "max_mcse": _finite(self.max_mcse),
            "orders": [{**asdict(order), "order": list(order.order)} for order in self.orders],
            "map": [{k: v for k, v in asdict(row).items() if k not in absent} for row in self.map],
            "length_cm": self.length_cm,
            **(lengths if by_sex else {}),
            "framework": list(self.framework),
            "framework_probability": self.framework_probability,
            "x_linked": self.x_linked,
            "error_rate": self.error_rate,
            "suspect_genotypes": [asdict(suspect) for suspect in self.suspects],
        }


@dataclass(frozen=True, eq=False)
class MapResult:
    groups: tuple[LinkageGroup, ...]
    """Largest first."""
    unplaced: tuple[tuple[str, str], ...]
    """(marker, reason)."""
    warnings: tuple[str, ...]
    seed: int
    settings: MapSettings
    dataset: Dataset
    """The data as mapped, after screening."""

    @property
    def converged(self) -> bool:
        return all(group.converged for group in self.groups)

    @property
    def max_rhat(self) -> float:
        return max((group.max_rhat for group in self.groups), default=1.0)

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema_version": SCHEMA_VERSION,
            "converged": self.converged,
            "max_rhat": _finite(self.max_rhat),
            "seed": self.seed,
            "unplaced": [name for name, _ in self.unplaced],
            "unplaced_reasons": dict(self.unplaced),
            "warnings": list(self.warnings),
            "groups": [group.to_dict() for group in self.groups],
        }


def _finite(value: float) -> float | None:
    """Chains that never meet have an infinite R-hat, which strict JSON cannot hold."""
    return value if np.isfinite(value) else None
