"""A model for the driver, made of any differentiable log density."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.mcmc import diagnostics
from genomc.mcmc.adaptation import Floats, Transition, Tuning, WarmUp
from genomc.mcmc.chains import assess_all
from genomc.mcmc.driver import Assessment, Draws
from genomc.mcmc.hmc import Target, points_at
from genomc.mcmc.jumps import Jumps


class HamiltonianState(NamedTuple):
    """The chains' positions, then the fields of `Tuning` and of its `Jumps`, flat for saving."""

    position: Floats
    scale: Floats
    step_size: Floats
    mirrors: Floats
    slow: NDArray[np.int64]
    shares: Floats
    centres: Floats
    whiteners: Floats
    shear: Floats


@dataclass(frozen=True)
class HamiltonianModel:
    """A batch of HMC chains in one stream. Its draws are `position`, `log_density` and `divergent`.

    `initial` returns scattered starts (start, dimension), at least as many as there are chains. `judge`
    takes the positions (chain, draw, dimension); by default it watches every coordinate. `mirrors` are
    matrices, each its own inverse, whose images of a chain are worth proposing: swaps of labels, say.
    """

    target: Target
    initial: Callable[[Generator], Floats]
    chains: int = 16
    device: str = "cpu"
    mirrors: Floats | None = None
    slow: Sequence[int] | None = None  # the coordinates that may have several modes; by default, all
    judge: Callable[[Floats], Assessment] | None = None
    deadline: float = math.inf  # on `time.monotonic`: warm-up is cut short there
    warmed: HamiltonianState | None = None  # the end of an earlier run, to go on from

    state_type: ClassVar[type] = HamiltonianState

    def start(self, stream: int, rng: Generator) -> HamiltonianState:
        diagnostics.preload()
        if self.warmed:
            return self.warmed
        starts = torch.as_tensor(self.initial(rng), dtype=torch.float64, device=self.device)
        mirrors = np.empty(0) if self.mirrors is None else self.mirrors
        warm_up = WarmUp(self.target, starts, self.chains, mirrors, rng)
        warm_up.run(np.array(range(starts.shape[1]) if self.slow is None else self.slow), self.deadline)
        scale, step_size, mirrors, jumps = warm_up.tuning
        return HamiltonianState(warm_up.points.position.cpu().numpy(), scale, step_size, mirrors, *jumps)

    def advance(
        self, state: HamiltonianState, n_draws: int, rng: Generator
    ) -> tuple[HamiltonianState, Draws]:
        transition = Transition(
            self.target, Tuning(*state[1:4], Jumps(*state[4:])), torch.device(self.device)
        )
        points = points_at(self.target, torch.as_tensor(state.position, device=self.device))
        history = []
        for _ in range(n_draws):
            points, info = transition.step(points, state.step_size, rng)
            history.append((points.position, points.log_density, info.divergent))
        position, log_density, divergent = (
            torch.stack(part, 1).cpu().numpy() for part in zip(*history, strict=True)
        )
        draws = {"position": position, "log_density": log_density, "divergent": divergent}
        return state._replace(position=np.ascontiguousarray(position[:, -1])), draws

    def assess(self, draws: Draws) -> Assessment:
        return self.judge(draws["position"]) if self.judge else assess_all({"position": draws["position"]})
