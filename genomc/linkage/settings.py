"""What a user can choose about a map run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from genomc.errors import InputError

ThetaPrior = Literal["adaptive", "uniform"]
MapFunction = Literal["haldane", "kosambi"]
Sex = Literal["female", "male"]

MAX_INTERFERENCE = 10
FEW_MARKERS = 20
"""Up to this many markers a group, whole orders have probabilities worth estimating closely."""


@dataclass(frozen=True, kw_only=True)
class MapSettings:
    one_group: bool = False
    """Take all markers as linked, as the paper does, and form no linkage groups."""
    min_lod: float | None = None
    """The two-point LOD that joins two markers in a group. None scales it with the number of pairs."""
    theta_prior: ThetaPrior = "adaptive"
    error_rate: float | None = None
    """None learns it. At 0 a Mendelian inconsistency is an input error."""
    fixed_frequencies: bool = False
    frequency_weight: float = 0.0
    """Centre the prior of allele frequencies on the file's, as if they came from this many gene copies."""
    sex_specific: bool = False
    no_crossovers: Sex | None = None
    """The sex in which chromosomes do not cross over, as in Drosophila males. Implies sex-specific maps."""
    interference: int = 0
    """The chi-square model's m: 0 is no interference, and about 4 suits humans."""
    framework: tuple[str, ...] = ()
    """Markers whose relative order is known. Those in different linkage groups are not compared."""
    framework_cm: Mapping[str, float] | None = None
    """Known sex-averaged positions of framework markers, in cM of `map_function`."""
    framework_sd: float = 0.05
    """The relative standard deviation of each known distance."""
    physical_prior: float = 1.0
    """Prior odds in favour of each adjacency of the file's physical map. 1 ignores that map."""
    map_function: MapFunction = "haldane"
    precision: float | None = None
    """The Monte Carlo standard error to reach. None is 0.005 up to 20 markers a group and 0.05 above."""
    max_time: float | None = None
    seed: int | None = None
    chains: int = 4
    threads: int | None = None

    def __post_init__(self) -> None:
        choices = {"theta_prior": ThetaPrior, "map_function": MapFunction, "no_crossovers": Sex}
        for name, kind in choices.items():
            value = getattr(self, name)
            if value not in get_args(kind) and (value, name) != (None, "no_crossovers"):
                raise InputError(_option(name), f"{value!r} is not {' or '.join(get_args(kind))}.")
        ranges = {
            "min_lod": (lambda x: x > 0, "above 0"),
            "error_rate": (lambda x: 0 <= x < 0.5, "at least 0 and below 0.5"),
            "frequency_weight": (lambda x: 0 <= x <= 1e9, "between 0 and 1e9"),
            "interference": (lambda x: x in range(MAX_INTERFERENCE + 1), "a whole number from 0 to 10"),
            "framework_sd": (lambda x: 0.01 <= x <= 1, "between 0.01 and 1"),
            "physical_prior": (lambda x: 1 <= x <= 1e9, "between 1 and 1e9"),
            "precision": (lambda x: 0 < x < 0.5, "above 0 and below 0.5"),
            "max_time": (lambda x: x > 0, "above 0"),
            "seed": (lambda x: x >= 0, "0 or more"),
            "chains": (lambda x: x >= 2, "2 or more, since convergence is judged between chains"),
            "threads": (lambda x: x >= 1, "1 or more"),
        }
        for name, (holds, wanted) in ranges.items():
            value = getattr(self, name)
            if value is not None and not holds(value):
                raise InputError(_option(name), f"{value} is out of range. It must be {wanted}.")

    def precision_for(self, markers: int) -> float:
        return self.precision or (0.005 if markers <= FEW_MARKERS else 0.05)


def _option(field: str) -> str:
    return "--" + field.replace("_", "-")
