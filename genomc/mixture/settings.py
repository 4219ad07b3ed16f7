"""The choices that a deconvolution's digits depend on, and the limits of a case."""

from dataclasses import dataclass

from genomc.errors import InputError

MOST_CONTRIBUTORS = 6
METHODS = ("joint", "paper")
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Settings:
    fst: float = 0.01
    method: str = "joint"
    device: str = "auto"
    seed: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.fst < 1:
            raise InputError("--fst", f"{self.fst} is not from 0 up to 1. Usual values are 0.01 to 0.03.")
        if self.seed is not None and self.seed < 0:
            raise InputError("--seed", f"{self.seed} is negative. Give a whole number from 0.")
        for option, value, valid in (("--method", self.method, METHODS), ("--device", self.device, DEVICES)):
            if value not in valid:
                raise InputError(option, f"there is no '{value}'. Choose from: {', '.join(valid)}.")
