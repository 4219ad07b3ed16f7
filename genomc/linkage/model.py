"""One linkage group as a model for the MCMC driver: how chains start, warm up and advance."""

import time

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.errors import InputError
from genomc.linkage import convergence, start
from genomc.linkage.problem import Problem
from genomc.linkage.sampler.jit import unpack
from genomc.linkage.sampler.peeled_moves import Hints
from genomc.linkage.sampler.state import Chain, Target, Work, new_work
from genomc.linkage.sampler.sweep import Record, Schedule, run
from genomc.linkage.settings import FEW_MARKERS
from genomc.linkage.twopoint import Matrix
from genomc.linkage.wording import listed
from genomc.mcmc import Assessment, Draws, Stopping

HIGHEST_ERROR_RATE = 0.15
_PARTNERS = 16
_WORTH_DOUBTING = 0.02


class MapModel:
    state_type = Chain

    def __init__(self, problem: Problem, theta: Matrix, lod: Matrix, deadline: float = np.inf) -> None:
        """`theta` and `lod` are two-point matrices. `deadline` is on the monotonic clock."""
        self.problem, self._deadline = problem, deadline
        markers = problem.markers
        self.few = markers <= FEW_MARKERS
        strength = np.where(np.eye(markers, dtype=bool), np.inf, -lod)
        partners = np.argsort(strength, axis=1, kind="stable")[:, : min(_PARTNERS, max(1, markers // 3))]
        self.hints = Hints(theta, np.ascontiguousarray(partners))
        self._guess = None if self.few else start.two_point_order(theta, lod)
        self.schedule, self.warm_schedule = _schedules(problem)
        self.sweeps = 1
        self._compiled: dict[int, tuple[NDArray[np.bool_], Target, Work]] = {}

    def start(self, stream: int, rng: Generator) -> Chain:
        problem, prior = self.problem, self.problem.target.prior
        order = rng.permutation(problem.markers) if self._guess is None else self._guess
        if prior.physical_log_odds and stream % 2:
            order = start.respecting(order, prior.physical_rank)
        order = start.respecting(start.jittered(order, rng), prior.known_rank)
        chain = problem.imputed(stream, order, 0.3 if self.few else 0.05, rng)
        self._warm_up(chain, rng)
        self._check_error_rate(chain)
        _forget(chain)
        return chain

    def advance(self, chain: Chain, n_draws: int, rng: Generator) -> tuple[Chain, Draws]:
        record = self.run(chain, self.schedule, n_draws, self.sweeps, rng)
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

    def run(self, chain: Chain, schedule: Schedule, draws: int, sweeps: int, rng: Generator) -> Record:
        record, (target, work) = Record.of(chain, draws), self.target_of(chain)
        run(target, chain, work, self.problem.flips, self.hints, schedule, record, sweeps, rng)
        return record

    def target_of(self, chain: Chain) -> tuple[Target, Work]:
        """The target with circuits for the calls that this chain doubts, less any that cost too much."""
        doubted, target, work = self._compiled.get(chain.stream, (None, self.problem.target, None))
        if doubted is None or work is None or not np.array_equal(doubted, chain.doubted):
            known = None if doubted is None else (doubted, target.circuits)
            doubted, circuits = self.problem.library.with_doubts(chain.doubted, known)
            chain.doubted[:] = doubted
            target = target._replace(circuits=circuits)
            work = new_work(target)
            self._compiled[chain.stream] = doubted, target, work
        return target, work

    def _warm_up(self, chain: Chain, rng: Generator) -> None:
        """Settle the order, then find the calls worth doubting, then the markers worth moving."""
        sweeps = 30 if self.few else 20
        for stage in range(12):
            if stage and time.monotonic() > self._deadline:
                break
            _forget(chain)
            self.run(chain, self.warm_schedule, 1, sweeps, rng)
            if stage >= 2 and self.problem.settings.error_rate != 0:
                often = chain.misfits > _WORTH_DOUBTING * chain.tallied
                chain.doubted[:] = often | (self._suspects(chain, often) if stage < 10 else False)
        if self.few and time.monotonic() < self._deadline:
            self.run(chain, self.schedule, 1, 10 * sweeps, rng)
            restless = np.sqrt(chain.moves[:, 1] / (chain.moves[:, 0] + 1)) + 0.03
            chain.effort[:] = np.cumsum(restless) / restless.sum()

    def _suspects(self, chain: Chain, misfits: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Parents whose mistyping would explain a child's, or two children's double crossovers."""
        families = self.problem.target.families
        bits = chain.bits[chain.order]
        crossed = bits[1:] ^ bits[:-1]
        # At an end of the map a single crossover is all that a mistyping would leave.
        doubles = np.concatenate([crossed[:1], crossed[1:] & crossed[:-1], crossed[-1:]])
        blame = np.zeros(misfits.shape, dtype=np.int16)
        rank, meiosis = np.nonzero(unpack(doubles, families.gene.size))
        np.add.at(blame, (chain.order[rank], families.parent[families.gene[meiosis]]), 1)
        marker, gene = np.nonzero(np.repeat(misfits, 2, axis=1) & (families.parent >= 0))
        np.add.at(blame, (marker, families.parent[gene]), 2)
        return blame >= 2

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


def _forget(chain: Chain) -> None:
    for tally in (chain.misfits, chain.crossovers, chain.tallied, chain.moves):
        tally[:] = 0


def _schedules(problem: Problem) -> tuple[Schedule, Schedule]:
    """For sampling and for warm-up."""
    markers = float(problem.markers)
    if markers <= FEW_MARKERS:
        sampling = Schedule(0.5, 0.1, 0.02, 0.3, 0.2, 3.0, 2 * markers, 2 * markers, markers, 0.5, 2.0, 2)
        return sampling, Schedule(
            1.0, 0.5, 0.1, 1.0, 1.0, 10.0, 2 * markers, 5 * markers, markers, markers, markers, 3
        )
    reach = int(np.clip(markers // 30, 4, 40))
    sampling = Schedule(
        0.2,
        0.7,
        0.02,
        0.3,
        0.2,
        2.0,
        15 * markers,
        3 * markers,
        0.3 * markers,
        0.01 * markers,
        0.1 * markers,
        reach,
    )
    return sampling, Schedule(
        0.5,
        1.0,
        0.05,
        1.0,
        0.5,
        4.0,
        15 * markers,
        10 * markers,
        0.5 * markers,
        0.2 * markers,
        0.2 * markers,
        2 * reach,
    )
