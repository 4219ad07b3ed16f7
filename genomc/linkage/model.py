"""One linkage group as a model for the MCMC driver: how chains start, warm up and advance."""

import time

import numpy as np
from numpy.random import Generator

from genomc.errors import InputError
from genomc.linkage import convergence, start, tuning, warmup
from genomc.linkage.problem import Problem
from genomc.linkage.sampler.state import Chain
from genomc.linkage.sampler.sweep import Record, Schedule
from genomc.linkage.settings import FEW_MARKERS
from genomc.linkage.twopoint import Matrix
from genomc.linkage.wording import listed
from genomc.mcmc import Assessment, Draws, Stopping

HIGHEST_ERROR_RATE = 0.15
# Warm-up: sweeps in a stage, then how many stages each part takes.
_STAGE, _DOUBTING, _TUNING = 20, 6, 4
_WORTH_DOUBTING, _FEWEST_TALLIES = 0.005, 400


class MapModel:
    state_type = Chain

    def __init__(self, problem: Problem, theta: Matrix, lod: Matrix, deadline: float = np.inf) -> None:
        """`theta` and `lod` are two-point matrices. `deadline` is on the monotonic clock."""
        self.problem, self._deadline = problem, deadline
        self.few = problem.markers <= FEW_MARKERS
        self._lod, self._partners = lod, tuning.partners(lod)
        self._guess = None if self.few else start.two_point_order(theta, lod)
        self.warm_schedule, self.schedule = tuning.schedules(problem)
        self.sweeps = 1
        self._doubting: dict[int, Problem] = {}

    def start(self, stream: int, rng: Generator) -> Chain:
        problem, prior = self.problem, self.problem.target.prior
        if self._guess is None:
            chain = warmup.from_random_order(problem, self._lod, stream, rng)
        else:
            physical = prior.physical_log_odds and stream % 2
            guess = start.respecting(self._guess, prior.physical_rank) if physical else self._guess
            chain = warmup.grown(problem, guess, self._lod, stream, rng)
        if self.problem.settings.error_rate != 0 and not self.problem.target.evidence.dense.all():
            self._find_doubts(chain, rng)
        chain.passes[:] = chain.flips[:] = 0
        for _ in range(_TUNING):
            if time.monotonic() < self._deadline:
                tuning.spread_effort(chain)
                self.run(chain, self.schedule, 1, 2 * _STAGE, rng)
        self._check_error_rate(chain)
        tuning.forget(chain)
        return chain

    def advance(self, chain: Chain, n_draws: int, rng: Generator) -> tuple[Chain, Draws]:
        record = self.run(chain, self.schedule, n_draws, self.sweeps, rng)
        tuning.spread_effort(chain)
        # Doubts are only ever added here, so the kernels change finitely often.
        often = chain.misfits > _WORTH_DOUBTING * max(chain.tallied[0], _FEWEST_TALLIES)
        if (often & ~chain.doubted & ~self.problem.target.evidence.dense[:, None]).any():
            chain.doubted[:] = self.problem.library.affordable([chain.doubted | often, chain.doubted])
        return chain, {name: values[None] for name, values in record._asdict().items()}

    def assess(self, draws: Draws) -> Assessment:
        precision = self.problem.settings.precision_for(self.problem.markers)
        return convergence.assess(draws, self.problem.target.prior.known_rank, precision)

    def stopping(self) -> Stopping:
        markers = self.problem.markers
        left = max(self._deadline - time.monotonic(), 0)
        draws = (
            (1000, 400_000, 500)
            if self.few
            else (200, max(2000, 8_000_000 // markers), max(10, 10_000 // markers))
        )
        return Stopping(
            self.problem.settings.precision_for(markers),
            min_draws=draws[0],
            max_draws=draws[1],
            slice_draws=draws[2],
            max_time=left if left < np.inf else None,
        )

    def run(
        self,
        chain: Chain,
        schedule: Schedule,
        draws: int,
        sweeps: int,
        rng: Generator,
        *,
        tilted: bool = True,
    ) -> Record:
        problem = self._doubting.get(chain.stream, self.problem)
        if not np.array_equal(problem.doubted, chain.doubted):
            problem = self._doubting[chain.stream] = self.problem.doubting(chain.doubted)
        return problem.run(chain, schedule, self._partners, draws, sweeps, rng, tilted=tilted)

    def _warm(self, chain: Chain, rng: Generator, stages: int = 1) -> None:
        if time.monotonic() < self._deadline or not chain.tallied[0]:
            tuning.forget(chain)
            self.run(chain, self.warm_schedule, 1, stages * _STAGE, rng, tilted=False)
            tuning.note_positions(self.problem, chain)

    def _find_doubts(self, chain: Chain, rng: Generator) -> None:
        """Doubt widely for a while, and go on doubting the calls that were then found wrong.

        A parent's error shows only once all the children's indicators change with it, which takes peeling.
        """
        library, families = self.problem.library, self.problem.target.families
        parents = np.broadcast_to(np.diff(families.first_child) > 0, chain.doubted.shape)
        often = np.zeros_like(chain.doubted)
        for stage in range(_DOUBTING):
            likely = often | library.rivals
            wider = [likely | parents] if stage % 2 else []
            suspects = tuning.suspect_parents(self.problem, chain, often)
            chain.doubted[:] = library.affordable([*wider, likely | suspects, likely, often])
            self._warm(chain, rng, 3 if self.few and wider else 1)
            often = (often & (stage >= _DOUBTING // 2)) | (chain.misfits > 0)
        chain.doubted[:] = library.affordable(
            [often | library.rivals, often, chain.misfits > 0.5 * chain.tallied]
        )

    def _check_error_rate(self, chain: Chain) -> None:
        problem = self.problem
        if problem.settings.error_rate is not None or chain.error_rate[0] <= HIGHEST_ERROR_RATE:
            return
        labels = np.array(problem.dataset.pedigree.labels)[problem.target.families.person]
        markers = np.array(problem.dataset.names)[np.argsort(-chain.misfits.sum(axis=1))[:5]]
        people = labels[np.argsort(-chain.misfits.sum(axis=0))[:5]]
        raise InputError(
            "the genotypes",
            f"an error rate of {chain.error_rate[0]:.0%} is too high to be typing error. The worst markers "
            f"are {listed(markers.tolist())}, and the worst people {listed(people.tolist())}. Check their "
            "coding and parentage, or set --error-rate to map the data as they are.",
        )
