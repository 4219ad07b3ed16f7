"""Draws from the posterior under one hypothesis, which can be lengthened."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc import mcmc
from genomc.mcmc.bridge import LogEvidence, log_evidence
from genomc.mcmc.hamiltonian import HamiltonianState
from genomc.mixture.hypotheses import log_sum
from genomc.mixture.loci import Floats
from genomc.mixture.target import MixtureTarget

FIRST_DRAWS = 120  # a chain
MOST_DRAWS = 12_000
CHECKPOINT_INTERVAL = 3.0  # seconds


@dataclass(frozen=True)
class Control:
    """What steers a run without changing its digits."""

    deadline: float = math.inf  # on `time.monotonic`
    progress: Callable[[mcmc.Progress], None] | None = None
    checkpoints: Path | None = None
    fingerprint: str = ""
    resume: bool = False

    @property
    def time_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    def checkpoint(self, name: str) -> mcmc.Checkpoint | None:
        if self.checkpoints is None:
            return None
        return mcmc.Checkpoint(
            self.checkpoints / f"{name}.npz", self.fingerprint, self.resume, CHECKPOINT_INTERVAL
        )

    def seed(self, wanted: int | None) -> int:
        """The seed asked for, or that of the run being resumed, or a new one."""
        checkpoint = self.checkpoint("seed")
        seed = mcmc.choose_seed(wanted, checkpoint.seed() if checkpoint else None)
        if checkpoint:
            if not self.resume:
                for stale in checkpoint.path.parent.glob("*.npz"):
                    stale.unlink()
            checkpoint.write({"seed": seed}, {})
        return seed


class Trace(NamedTuple):
    """Arrays shaped (chain, draw, ...)."""

    position: Floats
    log_density: Floats
    divergent: NDArray[np.bool_]
    log_weight: Floats  # exact over working likelihood


class Record(NamedTuple):
    """All that a run is: what it drew, and the state to go on from."""

    trace: Trace
    state: HamiltonianState
    rhat: float
    converged: bool


class Posterior:
    """A run. Given a record it goes on from there, with the same digits whether or not that was on disk."""

    record: Record
    theta: Floats  # (chain, draw, parameter), with all but the known contributors ranked by size
    _evidence: LogEvidence | None

    def __init__(
        self, target: MixtureTarget, control: Control, label: str, earlier: Record | None = None
    ) -> None:
        self.target, self.hypothesis = target, target.hypothesis
        self._control, self._label, self._earlier = control, label, earlier
        self._sampler: mcmc.Sampler[HamiltonianState] | None = None
        if earlier:
            self._keep(earlier)
        else:
            self.extend(FIRST_DRAWS)

    @property
    def length(self) -> int:
        return self.theta.shape[1]

    def extend(self, length: int) -> None:
        """Sample until each chain is at least this long and R-hat is met."""
        before = self._earlier.trace.position.shape[1] if self._earlier else 0
        kept = [self.record.trace] if self._earlier or self._sampler else []
        self._sampler = self._sampler or self._start(before)
        stopping = mcmc.Stopping(
            precision=1.0,
            min_draws=length - before,
            max_draws=MOST_DRAWS - before,
            slice_draws=25,
            max_time=self._control.time_left,
        )
        run = self._sampler.run(stopping)
        new = {name: values[:, self.length - before if kept else 0 :] for name, values in run.draws.items()}
        if new["position"].size:
            kept.append(Trace(**new, log_weight=self.target.log_weights(new["position"])))
        trace = Trace(*map(np.hstack, zip(*kept, strict=True)))
        self._keep(Record(trace, run.states[0], run.assessment.rhat, run.converged))

    def grow(self, factor: float) -> bool:
        """Lengthen the run, unless it has reached its limit."""
        if self.length >= MOST_DRAWS:
            return False
        self.extend(min(math.ceil(self.length * factor), MOST_DRAWS))
        return True

    def evidence(self) -> LogEvidence:
        """ln P(peaks | hypothesis)."""
        if self._evidence is None:
            trace, target = self.record.trace, self.target
            density = trace.log_density
            if target.model.listed:
                # A saved run's working set is drawn again, and differs on another device or release.
                density = target.log_density(np.vstack(list(trace.position))).reshape(density.shape)
            exact, to_exact = _normalised(trace.log_weight)
            present, to_present = _normalised(density - trace.log_density)
            rng = target.rng(1, self.length)
            working = log_evidence(trace.position, density, target.log_density, rng, to_present)
            error = float(mcmc.mcse(to_exact - to_present))
            self._evidence = LogEvidence(working.value + exact - present, math.hypot(working.mcse, error))
        return self._evidence

    def _keep(self, record: Record) -> None:
        model = self.target.model
        self.record, self._evidence = record, None
        self.theta = model.parameters.ranked(self.target.theta(record.trace.position), len(model.known))

    def _start(self, before: int) -> mcmc.Sampler[HamiltonianState]:
        target, control = self.target, self._control
        warmed = self._earlier.state if self._earlier else None
        return mcmc.Sampler(
            replace(target.hamiltonian(), judge=self._judge, deadline=control.deadline, warmed=warmed),
            streams=1,
            seed=target.model.settings.seed,
            key=(target.key, before),
            label=self._label,
            progress=control.progress,
            checkpoint=control.checkpoint(f"{target.key:012x}-{before}"),
        )

    def _judge(self, position: Floats) -> mcmc.Assessment:
        """R-hat is judged on ranked contributors. The LRs' errors are judged by whoever lengthens the run."""
        whole = np.hstack([self._earlier.trace.position, position]) if self._earlier else position
        ranked = self.target.model.parameters.ranked(self.target.theta(whole), self.target.first_free)
        return mcmc.Assessment(float(mcmc.rhat(ranked).max()), 0.0)


def _normalised(log_weight: Floats) -> tuple[float, Floats]:
    """ln of the mean weight, and the weights over their mean."""
    log_mean = float(log_sum(log_weight)) - math.log(log_weight.size)
    return log_mean, np.exp(log_weight - log_mean)
