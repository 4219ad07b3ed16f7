"""A model made of any kernel, for targets that need no gradient."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from genomc.mcmc.diagnostics import mcse, rhat
from genomc.mcmc.driver import Assessment, Draws
from genomc.mcmc.kernels import Kernel, State


def assess_all(draws: Draws) -> Assessment:
    """Judge a run by the R-hat and the error of the mean of everything in `draws`."""
    return Assessment(
        max(float(rhat(values).max()) for values in draws.values()),
        max(float(mcse(values).max()) for values in draws.values()),
    )


@dataclass(frozen=True)
class KernelModel(Generic[State]):
    """One chain a stream. `record` names what to keep of each state; all of it is watched for convergence."""

    initial: Callable[[Generator], State]
    kernel: Kernel[State]
    record: Callable[[State], Mapping[str, ArrayLike]]
    warmup: int = 200

    def start(self, stream: int, rng: Generator) -> State:
        state = self.initial(rng)
        for _ in range(self.warmup):
            state, _ = self.kernel.step(state, rng)
        return state

    def advance(self, state: State, n_draws: int, rng: Generator) -> tuple[State, Draws]:
        records = []
        for _ in range(n_draws):
            state, _ = self.kernel.step(state, rng)
            records.append(self.record(state))
        return state, {name: np.array([[record[name] for record in records]]) for name in records[0]}

    def assess(self, draws: Draws) -> Assessment:
        return assess_all(draws)
