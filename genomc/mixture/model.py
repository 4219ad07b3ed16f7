"""A case with a number of contributors: its likelihoods, and how the work is cut for the device."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from genomc.errors import InputError
from genomc.mcmc.devices import Backend, spread
from genomc.mixture.case import Case, Reference
from genomc.mixture.factorised import FactorisedLikelihood
from genomc.mixture.genotypes import Query
from genomc.mixture.hypotheses import Hypothesis
from genomc.mixture.likelihood import Person, Scene
from genomc.mixture.listed import ListedLikelihood
from genomc.mixture.loci import Floats, build_loci
from genomc.mixture.parameters import Parameters
from genomc.mixture.settings import Settings

FEWEST_UNKNOWNS_ON_CUDA = 4  # below this a gradient is too small to fill a GPU
MEMORY_LIMIT = 4 * 2**30


class MixtureModel:
    def __init__(self, case: Case, contributors: int, known: Sequence[Reference], settings: Settings) -> None:
        self.case, self.settings, self.parameters = case, settings, Parameters(case, contributors)
        self.scenes = [
            Scene(
                self.parameters,
                build_loci(case, population),
                settings.fst,
                tuple(known),
                (),
                settings.method != "paper",
            )
            for population in case.populations
        ]
        self.loci, self.known, self.unknowns = self.scenes[0].loci, tuple(known), self.scenes[0].unknowns
        self.backend = Backend(_device(settings.device, self.unknowns))
        room = self._threads_that_fit()
        self.threads = min(torch.get_num_threads(), room) if self.backend.device == "cpu" else 1
        self.listed = case.replicates[0].profile.stutter_parent == "expected"
        self._likelihoods: dict[int, FactorisedLikelihood | ListedLikelihood] = {}
        self._known = tuple(self.code(person) for person in known)
        # The prior under which the deconvolution is sampled knows no suspect.
        self.base = Hypothesis(typed=None) if settings.method == "paper" else self.hypothesis()
        if len({(run.profile.stutter_parent, run.profile.law) for run in case.replicates}) > 1:
            raise InputError(
                "--profile",
                "the replicates' profiles differ in their law of peak heights. Calibrate both alike.",
            )

    def code(self, person: Reference) -> Person:
        return tuple(locus.genotype(person) for locus in self.loci)

    def hypothesis(self, population: int = 0, typed: Sequence[Person] = ()) -> Hypothesis:
        """Nobody but the known contributed, and these people were typed."""
        return Hypothesis(population, typed=(*self._known, *typed))

    def likelihood(
        self, population: int, suspects: tuple[Person, ...] = ()
    ) -> FactorisedLikelihood | ListedLikelihood:
        engine = ListedLikelihood if self.listed else FactorisedLikelihood
        if suspects:
            return engine(replace(self.scenes[population], suspects=suspects), self.backend)
        if population not in self._likelihoods:
            self._likelihoods[population] = engine(self.scenes[population], self.backend)
        return self._likelihoods[population]

    def impossible_locus(self) -> str | None:
        """A locus that no genotype set explains. Only a profile with hard rules on drop-in has any."""
        likelihood = self.likelihood(0)
        if isinstance(likelihood, ListedLikelihood):
            return next(
                (locus.name for locus, sets in zip(self.loci, likelihood.sets, strict=True) if not len(sets)),
                None,
            )
        return None

    def evaluate(self, population: int, queries: Sequence[Query], theta: Floats) -> Floats:
        """Exact log-likelihoods (query, draw) at θ (draw, parameter), less a term that no query changes."""
        return self.over_draws(self.likelihood(population).evaluator(queries), theta)

    def over_draws(self, function: Callable[[Tensor], Tensor], draws: Floats) -> Floats:
        """Apply a function with draws on its last axis to (draw, ...), a batch at a time."""
        width = 64 if self.listed else self._width(self.unknowns)

        def work(part: Tensor) -> Tensor:
            with torch.no_grad():
                return function(part.T.contiguous())

        parts = torch.as_tensor(draws, device=self.backend.device).split(width)
        return torch.cat(spread(work, parts, self.threads), -1).cpu().numpy()

    def rows(self, unknowns: int) -> int:
        """The size of the table of peak densities for one chain."""
        return 3**unknowns * sum((locus.q + 1) * len(locus.lanes) for locus in self.loci)

    def batches(self, unknowns: int) -> tuple[int, int]:
        """How many chains run, and how many of them go through the likelihood at once."""
        rows = self.rows(unknowns)
        if self.backend.device != "cpu":
            width = self._width(unknowns)
            return max(min(width, 64), 8), width
        # A small table costs mostly its calls, so chains come almost free. A large one is split for threads.
        if self.listed:
            return (16, 16) if unknowns < 3 else (8, 8)
        if rows < 6000:
            return 16, 16
        return (16, 8) if rows < 20_000 else (8, 4) if rows < 80_000 else (8, 2)

    def _width(self, unknowns: int) -> int:
        """How many draws fill the cache, or an eighth of a GPU's memory."""
        if self.backend.device == "cpu":
            return int(2 ** np.clip(np.round(np.log2(300_000 / self.rows(unknowns))), 1, 7))
        room = torch.cuda.get_device_properties().total_memory / 8
        return int(2 ** np.clip(np.floor(np.log2(room / self._bytes_a_chain(unknowns))), 0, 8))

    def _bytes_a_chain(self, unknowns: int) -> int:
        return 400 * self.rows(unknowns)

    def _threads_that_fit(self) -> int:
        """A thread holds two chains at least. A case with no room for two threads is refused."""
        a_thread = 2 * self._bytes_a_chain(self.unknowns)
        if (needed := 2 * a_thread) > MEMORY_LIMIT:
            locus = max(self.loci, key=lambda locus: locus.q)
            raise InputError(
                "--contributors",
                f"this case would need about {needed / 2**30:.0f} GiB, most of it for {locus.name} with its "
                f"{locus.q} alleles. Check the threshold, or name a known contributor.",
            )
        return MEMORY_LIMIT // a_thread


def _device(wanted: str, unknowns: int) -> str:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError("--device", "this installation of torch finds no CUDA device. Use --device cpu.")
    if wanted == "auto":
        return "cuda" if unknowns >= FEWEST_UNKNOWNS_ON_CUDA and torch.cuda.is_available() else "cpu"
    return wanted
