"""From a data set and settings to the arrays that the sampler takes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from genomc.errors import InputError
from genomc.linkage.dataset import Dataset
from genomc.linkage.sampler.evidence import fit_of, gather
from genomc.linkage.sampler.families import DAM, SIRE, lay_out
from genomc.linkage.sampler.flips import Flips, list_flips
from genomc.linkage.sampler.jit import Ints
from genomc.linkage.sampler.library import Flags, Library
from genomc.linkage.sampler.prior import Prior, tabulate
from genomc.linkage.sampler.schedule import Schedule
from genomc.linkage.sampler.state import Chain, Focus, Target, new_chain, new_work
from genomc.linkage.sampler.sweep import Record, run
from genomc.linkage.sampler.tilt import Tilt, new_tilt
from genomc.linkage.settings import MapSettings
from genomc.linkage.wording import listed

_FIRST_ERROR_RATES = (0.01, 0.001)


@dataclass(frozen=True, eq=False)
class Problem:
    dataset: Dataset
    settings: MapSettings
    target: Target
    library: Library
    doubted: Flags
    """(marker, person): the calls that the target's circuits allow to be wrong."""
    flips: Flips
    allele_labels: Ints
    """(marker, allele): the data set's index of each of the sampler's alleles."""

    @property
    def markers(self) -> int:
        return len(self.dataset.markers)

    @property
    def x_linked(self) -> bool:
        return bool(self.target.evidence.x_linked.any())

    def select(self, markers: Ints) -> "Problem":
        """Some of the markers, with the same families and circuits."""
        _, evidence, circuits, prior = self.target
        by_marker = {name: array[markers] for name, array in evidence._asdict().items() if name != "fallible"}
        target = self.target._replace(
            evidence=evidence._replace(**by_marker),
            circuits=circuits._replace(span=np.ascontiguousarray(circuits.span[:, markers])),
            prior=prior._replace(
                known_rank=prior.known_rank[markers], physical_rank=prior.physical_rank[markers]
            ),
        )
        return replace(
            self, dataset=self.dataset.select(markers), target=target, doubted=self.doubted[markers]
        )

    def new_chain(self, stream: int, order: Ints, theta: float) -> Chain:
        rates = _FIRST_ERROR_RATES if self.settings.error_rate is None else (self.settings.error_rate, 0)
        return new_chain(self.target, stream, order, theta, rates, self.doubted.copy(), self.flips.listed)

    def imputed(self, stream: int, order: Ints, theta: float, rng: Generator) -> Chain:
        """A new chain, its indicators drawn marker by marker along `order`: sequential imputation."""
        chain = self.new_chain(stream, order, theta)
        self.impute(chain, rng)
        return chain

    def inconsistent_markers(self) -> Ints:
        """Those that no inheritance explains without a typing error. The error rate must be 0."""
        evidence, doubted = self.target.evidence, self.library.doubted.any(axis=1)
        if len(self.library.plans) > 1:
            return np.flatnonzero(doubted)
        chain = self.imputed(0, np.arange(self.markers), 0.5, np.random.default_rng(0))
        a, b = chain.allele[:, 0::2], chain.allele[:, 1::2]
        shown = np.where(np.outer(evidence.x_linked, self.target.families.male), b, a)
        fit = fit_of(evidence.dense, evidence.calls, evidence.likelihood, shown, b)
        return np.flatnonzero(doubted | (fit == 0).any(axis=1) | (chain.allele < 0).any(axis=1))

    def tilt(self, chain: Chain, *, active: bool = True) -> Tilt:
        settings = self.settings
        known = (settings.framework_cm or {}) if active else {}
        positions = np.full(self.markers, np.nan)
        if known:
            positions[:] = [known.get(name, np.nan) / 100 for name in self.dataset.names]
        kosambi, first_sex = settings.map_function == "kosambi", DAM if self.x_linked else SIRE
        return new_tilt(
            chain, settings.interference * active, positions, float(settings.framework_sd), kosambi, first_sex
        )

    def impute(self, chain: Chain, rng: Generator) -> None:
        none = np.zeros((0, 0), dtype=np.int64)
        self.run(chain, Schedule(), Focus(np.zeros(0), none, none.ravel()), 1, 0, rng, tilted=False)

    def run(
        self,
        chain: Chain,
        schedule: Schedule,
        focus: Focus,
        draws: int,
        sweeps: int,
        rng: Generator,
        *,
        tilted: bool = True,
    ) -> Record:
        record, work, tilt = Record.of(chain, draws), new_work(self.target), self.tilt(chain, active=tilted)
        run(self.target, chain, work, tilt, self.flips, focus, schedule, record, sweeps, rng)
        return record

    def doubting(self, doubted: Flags) -> "Problem":
        """With circuits that let these calls be wrong. They must come from `library.affordable`."""
        target = self.target._replace(circuits=self.library.circuits_for(doubted))
        return replace(self, target=target, doubted=doubted.copy())


def prepare(dataset: Dataset, settings: MapSettings) -> Problem:
    """`settings.framework` must be spelt as the data set spells it."""
    if settings.fixed_frequencies or settings.frequency_weight:
        _require_frequencies(
            dataset, "--fixed-frequencies" if settings.fixed_frequencies else "--frequency-weight"
        )
    x_linked = np.array([marker.x_linked for marker in dataset.markers])
    by_sex = settings.sex_specific or settings.no_crossovers is not None or bool(x_linked.any())
    families = lay_out(dataset.pedigree, np.asarray(dataset.typed.any(axis=0)), x_linked, by_sex)
    evidence, labels = gather(dataset, families, settings.frequency_weight)
    achiasmate = SIRE if x_linked.all() else {None: -1, "male": SIRE, "female": DAM}[settings.no_crossovers]
    place = {name: rank for rank, name in enumerate(settings.framework)}
    prior = Prior(
        *tabulate(families.sex_total, settings.theta_prior == "adaptive", achiasmate),
        achiasmate=achiasmate,
        known_rank=np.array([place.get(name, -1) for name in dataset.names], dtype=np.int64),
        physical_rank=physical_ranks(dataset),
        physical_log_odds=math.log(settings.physical_prior),
        learn_error_rate=settings.error_rate is None,
        learn_frequencies=not settings.fixed_frequencies,
    )
    library = Library(families, evidence)
    target = Target(families, evidence, library.circuits, prior)
    return Problem(
        dataset, settings, target, library, library.doubted, list_flips(families, evidence), labels
    )


def physical_ranks(dataset: Dataset) -> Ints:
    """Consecutive numbers along each sequence of the file's map, by base pairs or else by cM. Markers with
    no position get negative numbers, none of them consecutive."""
    by_bases = any(marker.bp is not None for marker in dataset.markers)
    places = sorted(
        (marker.chromosome or "", position, index)
        for index, marker in enumerate(dataset.markers)
        if (position := marker.bp if by_bases else marker.cm) is not None
    )
    ranks = -2 * np.arange(1, len(dataset.markers) + 1, dtype=np.int64)
    sequences = np.unique([place[0] for place in places], return_inverse=True)[1]
    ranks[[place[2] for place in places]] = np.arange(len(places)) + sequences
    return ranks


def _require_frequencies(dataset: Dataset, option: str) -> None:
    if lacking := [marker.name for marker in dataset.markers if marker.frequencies is None]:
        raise InputError(
            option,
            f"the input has no allele frequencies for {listed(lacking)}. Leave the option out to learn them.",
        )
