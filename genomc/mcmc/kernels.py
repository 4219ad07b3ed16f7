"""Metropolis–Hastings and Gibbs kernels, and their composition.

A kernel steps from one immutable state to the next. Its only side effect is to advance the generator.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from numpy.random import Generator

State = TypeVar("State")


def accepts(log_ratio: Any, exponential: Any) -> Any:
    """The accept/reject step of every kernel, given a standard exponential draw. A NaN rejects.

    It is plain arithmetic, so it serves floats, arrays and tensors, and compiles with Numba.
    """
    return -exponential < log_ratio


class MoveInfo(NamedTuple):
    accepted: float  # the share of this step's proposals


class Kernel(Protocol[State]):
    def step(self, state: State, rng: Generator) -> tuple[State, MoveInfo]: ...


@dataclass(frozen=True)
class MetropolisHastings(Generic[State]):
    """`propose` returns a new state and ln q(back) − ln q(forth).

    The density is evaluated afresh at both states, so it cannot go stale when another kernel has moved.
    """

    log_density: Callable[[State], float]
    propose: Callable[[State, Generator], tuple[State, float]]

    def step(self, state: State, rng: Generator) -> tuple[State, MoveInfo]:
        proposal, log_hastings = self.propose(state, rng)
        log_ratio = self.log_density(proposal) - self.log_density(state) + log_hastings
        accepted = bool(accepts(log_ratio, rng.exponential()))
        return (proposal if accepted else state), MoveInfo(float(accepted))


@dataclass(frozen=True)
class Gibbs(Generic[State]):
    """`draw` redraws part of the state from its conditional distribution given the rest."""

    draw: Callable[[State, Generator], State]

    def step(self, state: State, rng: Generator) -> tuple[State, MoveInfo]:
        return self.draw(state, rng), MoveInfo(1.0)


@dataclass(frozen=True)
class Cycle(Generic[State]):
    """Each kernel in turn. Each keeps the target, so the cycle does."""

    kernels: Sequence[Kernel[State]]

    def step(self, state: State, rng: Generator) -> tuple[State, MoveInfo]:
        accepted = 0.0
        for kernel in self.kernels:
            state, info = kernel.step(state, rng)
            accepted += info.accepted
        return state, MoveInfo(accepted / len(self.kernels))


@dataclass(frozen=True)
class Choice(Generic[State]):
    """One kernel at random. It keeps the target because the probabilities do not depend on the state."""

    kernels: Sequence[Kernel[State]]
    probabilities: Sequence[float] | None = None

    def step(self, state: State, rng: Generator) -> tuple[State, MoveInfo]:
        return self.kernels[rng.choice(len(self.kernels), p=self.probabilities)].step(state, rng)
