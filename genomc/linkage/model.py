"""One linkage group as a model for the MCMC driver: how chains start, warm up and advance."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from genomc.errors import InputError
from genomc.linkage import convergence, focus, pooling, start, tuning, warmup
from genomc.linkage.problem import Problem
from genomc.linkage.sampler.schedule import Schedule
from genomc.linkage.sampler.state import Chain
from genomc.linkage.sampler.sweep import Record
from genomc.linkage.settings import FEW_MARKERS
from genomc.linkage.twopoint import Matrix
from genomc.linkage.wording import listed
from genomc.mcmc import Assessment, Draws, Run, Sampler, Stopping

HIGHEST_ERROR_RATE = 0.15
# Warm-up: sweeps in a stage, then how many stages each part takes.
_STAGE, _DOUBTING = 10, 6
_MOST_RESTARTS = 4
# Chains that are this far apart at two late doublings in a row will not agree in any bearable time.
_HOPELESS_RHAT, _LATE = 2.0, 32
_WORTH_DOUBTING, _FEWEST_TALLIES = 0.005, 400


class NoisyMarkersError(InputError):
    """A group's error rate is too high to be typing error."""


class MapModel:
    state_type = Chain

    def __init__(self, problem: Problem, theta: Matrix, lod: Matrix, deadline: float = np.inf) -> None:
        """`theta` and `lod` are two-point matrices. `deadline` is on the monotonic clock."""
        self.problem, self._deadline = problem, deadline
        self.few = problem.markers <= FEW_MARKERS
        self._lod, self._difficulty = lod, np.zeros(problem.markers)
        self._first_focus = self._focus = focus.from_two_point(lod)
        self._guess = None if self.few else start.two_point_order(theta, lod)
        self.warm_schedule, self.schedule = tuning.warm_schedule(problem), tuning.sampling_schedule(problem)
        self._doubting: dict[int, Problem] = {}
        self._births: dict[int, int] = {}
        """For each chain that was lost, the draw at which it starts again."""
        self._restarts = [0]

    def sample(self, sampler: Sampler[Chain], *, patient: bool = True) -> Run[Chain]:
        """Run until converged, and return the draws that count. Each time that the draws double, the
        proposals learn from all chains, and any chain that is lost starts again."""
        markers, (goal, fewest) = self.problem.markers, (100, 1000) if self.few else (20, 250)
        most = 400_000 if self.few else max(4000, 16_000_000 // markers)
        stopping = Stopping(
            self.problem.settings.precision_for(markers),
            slice_draws=500 if self.few else 20 + 20_000 // markers,
            # The worst of many R-hats is too erratic to say how many more draws are needed.
            growth=1.2,
        )
        late, hopeless = _LATE * goal, 0
        most = most if patient else 2 * late
        while True:
            left = None if self._deadline == np.inf else max(self._deadline - time.monotonic(), 0)
            limits = {"min_draws": fewest + self._restarts[-1], "max_draws": min(goal, most)}
            run = sampler.run(replace(stopping, max_time=left, **limits))
            hopeless = (hopeless + 1) * (goal >= late and run.assessment.rhat > _HOPELESS_RHAT)
            if run.converged or goal >= most or hopeless == 2 or time.monotonic() >= self._deadline:
                draws = self._kept(run.draws)
                self._check_error_rate(run.states[0], draws["error_rate"].mean())
                return run._replace(draws=draws)
            self._learn(
                {name: values[:, goal // 2 :] for name, values in run.draws.items()}, run.states, goal
            )
            goal *= 2

    def _learn(self, recent: Draws, chains: Sequence[Chain], made: int) -> None:
        lost = convergence.lost_chains(recent)
        sound = np.delete(recent["order"], lost, axis=0)
        orders = convergence.read_orders(sound, self.problem.target.prior.known_rank)
        self._difficulty = np.maximum(focus.difficulty_of(orders, self._focus), self._difficulty / 2)
        self._focus = focus.from_draws(orders, self._first_focus, self._difficulty)
        # A resumed run passes here again, with chains that have already learnt this.
        if chains[0].born[0] + chains[0].age[0] == made:
            theta, sound_chains = (
                np.delete(recent["theta"], lost, axis=0),
                [c for c in chains if c.stream not in lost],
            )
            pooling.pool(self.problem, sound_chains, orders, theta, self._difficulty)
        if lost.size and len(self._restarts) <= _MOST_RESTARTS:
            self._restarts.append(made)
            self._births |= dict.fromkeys(lost.tolist(), made)
            self._guess = None if self.few else orders.best

    def _kept(self, draws: Draws) -> Draws:
        """Without the early draws, whose proposals knew least, or any from before a chain started again."""
        made = draws["order"].shape[1]
        first = max(made // (16 if self.few else 10), *(draw for draw in self._restarts if draw < made))
        return {name: values[:, first:] for name, values in draws.items()}

    def start(self, stream: int, rng: Generator) -> Chain:
        problem, prior = self.problem, self.problem.target.prior
        if self._guess is None:
            chain = warmup.from_random_order(problem, self._lod, stream, rng)
        else:
            physical = prior.physical_log_odds and stream % 2
            guess = start.respecting(self._guess, prior.physical_rank) if physical else self._guess
            grow = warmup.grown if self._births else warmup.regrown
            chain = grow(problem, guess, self._lod, stream, rng)
        if self.problem.settings.error_rate != 0 and not self.problem.target.evidence.dense.all():
            self._find_doubts(chain, rng)
        self.run(chain, warmup.rephasing(problem), 1, 1, rng, tilted=False)
        self._warm(chain, rng)
        self._check_error_rate(chain, self.run(chain, Schedule(), 1, 1, rng, tilted=False).error_rate[0])
        chain.passes[:] = chain.flips[:] = 0
        if chain.passes.size:
            chain.pass_effort[:] = focus.cumulative(pooling.nearby_passes(chain.order).ravel())
        tuning.forget(chain)
        return chain

    def advance(self, chain: Chain, n_draws: int, rng: Generator) -> tuple[Chain, Draws]:
        if chain.born[0] < self._births.get(chain.stream, 0):
            chain = self.start(chain.stream, rng)
            chain.born[0] = self._births[chain.stream]
        record = self.run(chain, self.schedule, n_draws, 1 if self.few else 2, rng)
        # Doubts are only ever added here, so the kernels change finitely often.
        often = chain.misfits > _WORTH_DOUBTING * max(chain.tallied[0], _FEWEST_TALLIES)
        if (often & ~chain.doubted & ~self.problem.target.evidence.dense[:, None]).any():
            chain.doubted[:] = self.problem.library.affordable([chain.doubted | often, chain.doubted])
        return chain, {name: values[None] for name, values in record._asdict().items()}

    def assess(self, draws: Draws) -> Assessment:
        precision = self.problem.settings.precision_for(self.problem.markers)
        return convergence.assess(self._kept(draws), self.problem.target.prior.known_rank, precision)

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
        return problem.run(chain, schedule, self._focus, draws, sweeps, rng, tilted=tilted)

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
            if wider:
                self.run(
                    chain, warmup.rephasing(self.problem)._replace(circuits=1.0), 1, 1, rng, tilted=False
                )
            self._warm(chain, rng, 3 if self.few and wider else 1)
            often = (often & (stage >= _DOUBTING // 2)) | (chain.misfits > 0)
        # Where it costs little, all but the parents of sibships stay in doubt, and suspects among those.
        likely, cheap = often | library.rivals, library.is_cheap()
        suspects = cheap & tuning.suspect_parents(self.problem, chain, often)
        choices = [
            likely | suspects | cheap & (np.diff(families.first_child) < 2),
            likely | suspects,
            likely,
            often,
        ]
        chain.doubted[:] = library.affordable([*choices, chain.misfits > 0.5 * chain.tallied])

    def _check_error_rate(self, chain: Chain, rate: float) -> None:
        problem = self.problem
        if problem.settings.error_rate is not None or rate <= HIGHEST_ERROR_RATE:
            return
        labels = np.array(problem.dataset.pedigree.labels)[problem.target.families.person]
        markers = np.array(problem.dataset.names)[np.argsort(-chain.misfits.sum(axis=1))[:5]]
        people = labels[np.argsort(-chain.misfits.sum(axis=0))[:5]]
        raise NoisyMarkersError(
            "the genotypes",
            f"an error rate of {rate:.0%} is too high to be typing error. The worst markers "
            f"are {listed(markers.tolist())}, and the worst people {listed(people.tolist())}. Check their "
            "coding and parentage, or set --error-rate to map the data as they are.",
        )
