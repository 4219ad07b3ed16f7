"""The one driver: chains, seeds, stopping, progress and checkpoints."""

import math
import os
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.errors import InputError
from genomc.mcmc.checkpoint import Checkpoint

State = TypeVar("State")
Result = TypeVar("Result")
Draws = Mapping[str, NDArray[Any]]  # each shaped (chain, draw, ...)


class Assessment(NamedTuple):
    """The worst R-hat and the worst Monte Carlo error among the quantities that a model cares about."""

    rhat: float
    mcse: float


class Model(Protocol[State]):
    """What the driver runs. A stream is one chain, or one batch of chains, with a generator of its own.

    Streams run on threads, so all that changes belongs in the state. For checkpoints the state is a
    NamedTuple of arrays and numbers, and the model names that class in an attribute `state_type`.
    """

    def start(self, stream: int, rng: Generator) -> State:
        """Initialise and warm up."""

    def advance(self, state: State, n_draws: int, rng: Generator) -> tuple[State, Draws]: ...

    def assess(self, draws: Draws) -> Assessment: ...


@dataclass(frozen=True)
class Stopping:
    """Sampling stops when R-hat and Monte Carlo error are both small enough, or at a limit."""

    precision: float
    rhat: float = 1.01
    min_draws: int = 200  # these three count draws of one chain
    max_draws: int = 20_000
    slice_draws: int = 50  # between looks at the clock
    max_time: float | None = None
    growth: float = 2.0  # the most that the draws grow between assessments

    def __post_init__(self) -> None:
        if not self.precision > 0:
            raise InputError(
                "--precision", f"{self.precision} is not above 0. Give the error that you accept."
            )

    def met(self, assessment: Assessment) -> bool:
        return assessment.rhat <= self.rhat and assessment.mcse <= self.precision

    def draws_needed(self, draws: int, assessment: Assessment) -> float:
        """R-hat − 1 and the squared error both fall as 1 / draws."""
        factors = [(assessment.rhat - 1) / (self.rhat - 1), (assessment.mcse / self.precision) ** 2]
        return draws * float(np.nan_to_num(np.max(factors), nan=2.0, posinf=2.0))


class Progress(NamedTuple):
    label: str
    draws: int
    assessment: Assessment | None
    seconds_left: float | None

    def __str__(self) -> str:
        parts = [f"{self.draws:,} draws" if self.draws else "warming up"]
        if self.assessment:
            parts.append(f"R-hat {self.assessment.rhat:.3f}")
        if self.seconds_left is not None:
            parts.append(f"about {self.seconds_left:.0f} s left")
        return f"{self.label}: {', '.join(parts)}"


class Run(NamedTuple, Generic[State]):
    draws: Draws
    states: Sequence[State]
    assessment: Assessment
    converged: bool
    seed: int


def draw_seed() -> int:
    return secrets.randbelow(2**31)


def choose_seed(wanted: int | None, resumed: int | None) -> int:
    if resumed is None:
        return draw_seed() if wanted is None else wanted
    if wanted not in (None, resumed):
        raise InputError("--seed", f"the run being resumed has seed {resumed}. Give that, or none.")
    return resumed


class Sampler(Generic[State]):
    """A run that can be continued. Its digits depend on the seed and key, never on threads or the clock.

    `key` tells apart the runs that share a seed.
    """

    def __init__(
        self,
        model: Model[State],
        *,
        streams: int = 4,
        seed: int | None = None,
        key: Sequence[int] = (),
        threads: int | None = None,
        label: str = "Sampling",
        progress: Callable[[Progress], None] | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.model, self.label = model, label
        self._progress = progress or (lambda progress: None)
        self._threads = min(streams, threads or os.cpu_count() or 1)
        self._checkpoint, self._saved_at = checkpoint, time.monotonic()
        saved = checkpoint.read() if checkpoint else None
        self.seed = choose_seed(seed, saved[0]["seed"] if saved else None)
        self._rngs = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key)).spawn(streams)
        self.states: list[State] = []
        self._slices: list[Draws] = []
        # A resumed run takes the same decisions again on the draws that it had then, and skips the sampling.
        self._made = self.length = 0
        if checkpoint and saved:
            self._restore(checkpoint, *saved)

    @property
    def draws(self) -> Draws:
        self._slices = [_join(self._slices, axis=1)]
        return {name: values[:, : self.length] for name, values in self._slices[0].items()}

    def run(self, stopping: Stopping) -> Run[State]:
        """Sample until `stopping` is met, in rounds whose sizes follow from the draws alone."""
        deadline = time.monotonic() + (math.inf if stopping.max_time is None else stopping.max_time)
        goal, assessment = max(stopping.min_draws, self.length), None
        while True:
            self._extend(min(goal, stopping.max_draws), stopping.slice_draws, deadline, assessment)
            assessment = self.model.assess(self.draws)
            converged = self.length >= stopping.min_draws and stopping.met(assessment)
            if converged or self.length >= stopping.max_draws or time.monotonic() >= deadline:
                return Run(self.draws, tuple(self.states), assessment, converged, self.seed)
            needed = stopping.draws_needed(self.length, assessment)
            goal = math.ceil(np.clip(needed, 1.2 * self.length, stopping.growth * self.length))

    def _extend(self, goal: int, slice_draws: int, deadline: float, assessment: Assessment | None) -> None:
        if not self.states:
            self._progress(Progress(self.label, 0, None, None))
            self.states = self._on_streams(lambda i: self.model.start(i, self._rngs[i]))
        while self.length < goal and (self.length == 0 or time.monotonic() < deadline):
            began, count = time.monotonic(), min(slice_draws, goal - self.length)
            if self.length == self._made:
                self._advance(count)
            self.length += count
            left = (time.monotonic() - began) / count * (goal - self.length)
            self._progress(Progress(self.label, self.length, assessment, left))

    def _advance(self, count: int) -> None:
        results = self._on_streams(lambda i: self.model.advance(self.states[i], count, self._rngs[i]))
        self.states = [state for state, _ in results]
        self._slices.append(_join([draws for _, draws in results], axis=0))
        self._made += count
        if self._checkpoint and time.monotonic() - self._saved_at >= self._checkpoint.interval:
            self._save(self._checkpoint)

    def _on_streams(self, work: Callable[[int], Result]) -> list[Result]:
        streams = range(len(self._rngs))
        if self._threads == 1:
            return [work(stream) for stream in streams]
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(work, streams))

    def _save(self, checkpoint: Checkpoint) -> None:
        arrays = {f"draws.{name}": values for name, values in _join(self._slices, axis=1).items()}
        for stream, state in enumerate(self.states):
            for name, value in state._asdict().items():  # type: ignore[attr-defined]
                arrays[f"state{stream}.{name}"] = np.asarray(value)
        rngs = [rng.bit_generator.state for rng in self._rngs]
        checkpoint.write({"seed": self.seed, "draws": self._made, "generators": rngs}, arrays)
        self._saved_at = time.monotonic()

    def _restore(
        self, checkpoint: Checkpoint, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> None:
        def part(prefix: str) -> dict[str, Any]:
            named = {
                key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)
            }
            return {name: array if array.ndim else array.item() for name, array in named.items()}

        state_type = self.model.state_type  # type: ignore[attr-defined]
        if part("state0.").keys() != set(state_type._fields):
            raise checkpoint.mismatch()
        self._slices, self._made = [part("draws.")], facts["draws"]
        for stream, rng in enumerate(self._rngs):
            rng.bit_generator.state = facts["generators"][stream]
            self.states.append(state_type(**part(f"state{stream}.")))


def sample(
    model: Model[State],
    stopping: Stopping,
    *,
    streams: int = 4,
    seed: int | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Run[State]:
    """Run a model until it converges. `Sampler` adds checkpoints, and runs that go on."""
    return Sampler(model, streams=streams, seed=seed, progress=progress).run(stopping)


def _join(parts: Sequence[Draws], axis: int) -> Draws:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts], axis=axis) for name in parts[0]}
