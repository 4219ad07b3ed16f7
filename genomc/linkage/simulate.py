"""Genotypes of known truth, by dropping genes through a pedigree."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import pdtr

from genomc.errors import InputError
from genomc.linkage import families
from genomc.linkage.dataset import MISSING, Dataset, Marker
from genomc.linkage.limits import check_size
from genomc.linkage.output.formats import write_linkage
from genomc.linkage.pedigree import MALE, Pedigree
from genomc.output import result_folder

PEDIGREES = {
    "extended": families.extended_families,
    "three-generation": families.three_generation_families,
    "full-sib": families.full_sib_families,
}


@dataclass(frozen=True)
class Design:
    """What to simulate. Start from one of `DESIGNS` and change it with `dataclasses.replace`."""

    pedigree: str = "extended"
    families: int = 11
    children: int = 18
    markers: int = 8
    """In all, shared evenly among the chromosomes and placed at random along each."""
    chromosomes: int = 1
    length_cm: float = 100.0
    """The sex-averaged length of each chromosome."""
    theta: tuple[float, ...] | None = None
    """The recombination fractions of one chromosome, in place of `markers` and `length_cm`."""
    female_ratio: float = 1.0
    """Female over male map length."""
    alleles: tuple[int, int] = (6, 13)
    """The fewest and the most alleles of a marker."""
    untyped: tuple[float, ...] = (0.0,)
    """The chance that a person has no sample, by generation from the youngest; the last figure repeats."""
    missing_rate: float = 0.0
    error_rate: float = 0.0
    """The chance that a recorded genotype is a random one from the population."""
    interference: int = 0
    """The m of the chi-square model; 0 is none."""
    x_linked: bool = False
    shuffle: bool = True
    """Store and name the markers in a random order, so that the file gives nothing away."""


# George (2005): the recombination fractions of Table 2 and the missing-data pattern of Table 1.
_WIDE = (0.15, 0.11, 0.12, 0.07, 0.09, 0.04, 0.11)
_TIGHT = (0.02, 0.01, 0.01, 0.01, 0.01, 0.005, 0.01)
_FRAMINGHAM = (0.0, 0.5, 0.9, 0.98, 1.0)

DESIGNS = {
    "8-F": Design(theta=_WIDE),
    "8-M": Design(theta=_WIDE, untyped=_FRAMINGHAM),
    "1-F": Design(theta=_TIGHT),
    "1-M": Design(theta=_TIGHT, untyped=_FRAMINGHAM),
    "12-M": Design(theta=(*_WIDE, 0.08, 0.05, 0.12, 0.2), untyped=_FRAMINGHAM),
    "str": Design(markers=100, length_cm=200, untyped=_FRAMINGHAM, missing_rate=0.02, error_rate=0.005),
    "snp": Design(
        "three-generation",
        20,
        10,
        1000,
        length_cm=120,
        alleles=(2, 2),
        untyped=(0, 0, 0.25),
        missing_rate=0.02,
        error_rate=0.005,
    ),
    "full-sib": Design(
        "full-sib", 1, 200, 2000, chromosomes=10, alleles=(2, 2), missing_rate=0.02, error_rate=0.005
    ),
}


@dataclass(frozen=True, eq=False)
class Simulation:
    """A data set and its truth. Arrays over markers are in the data set's order, not the true one."""

    dataset: Dataset
    seed: int
    true_order: tuple[str, ...]
    """Every chromosome, end to end."""
    chromosome: NDArray[np.intp]
    """The chromosome of each marker of `true_order`, from 1."""
    theta: NDArray[np.float64]
    """(side, interval) along `true_order`: male on side 0, female on side 1, and 0.5 between chromosomes."""
    inheritance: NDArray[np.int8]
    """(marker, person, side): 0 where the parent passed on its sire's allele, 1 its dam's."""
    haplotypes: NDArray[np.int16]
    """(marker, person, side): the true alleles."""
    mistyped: NDArray[np.bool_]
    """(marker, person): the recorded genotype differs from the true one."""

    @property
    def groups(self) -> list[tuple[str, ...]]:
        """The true order of each chromosome."""
        names = np.array(self.true_order, dtype=object)
        return [tuple(names[self.chromosome == number]) for number in np.unique(self.chromosome)]

    def truth(self) -> dict[str, Any]:
        names, labels = self.dataset.names, self.dataset.pedigree.labels
        return {
            "schema_version": 1,
            "seed": self.seed,
            "true_order": list(self.true_order),
            "chromosome": self.chromosome.tolist(),
            "theta_male": self.theta[0].tolist(),
            "theta_female": self.theta[1].tolist(),
            "mistyped": [[names[marker], labels[person]] for marker, person in np.argwhere(self.mistyped)],
        }

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write LINKAGE files, with the truth as `result.json`, and return the file to map."""
        with result_folder(Path(folder), self.truth(), overwrite=overwrite) as staging:
            write_linkage(self.dataset, staging / "simulated")
        return Path(folder) / "simulated.pre"


def simulate_map(
    design: str | Design = "8-M", *, seed: int | None = None, pedigree: Pedigree | None = None
) -> Simulation:
    """Simulate marker genotypes under a named or custom design, on its own families or on `pedigree`."""
    design = find_design(design) if isinstance(design, str) else design
    _check(design)
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    rng = np.random.default_rng(seed)
    if pedigree is None:
        check_size("the design", people=design.families * (design.children + 2))
        pedigree = PEDIGREES[design.pedigree](rng, design.families, design.children)
    check_size("the design", markers=design.markers, people=len(pedigree))

    chromosome, morgans = _draw_map(design, rng)
    count = chromosome.size
    frequencies = [_draw_frequencies(design, rng) for _ in range(count)]
    recombined = _draw_recombinations(morgans, len(pedigree), design.interference, rng)
    first = rng.integers(2, size=(1, len(pedigree), 2), dtype=np.int8)
    inheritance = np.bitwise_xor.accumulate(np.concatenate([first, recombined]), axis=0)
    hemizygous = (pedigree.sex == MALE) & design.x_linked
    haplotypes = drop_genes(
        pedigree, _random_genotypes(frequencies, hemizygous, rng), inheritance, hemizygous
    )
    recorded = _record(design, pedigree, haplotypes, _random_genotypes(frequencies, hemizygous, rng), rng)

    stored = rng.permutation(count) if design.shuffle else np.arange(count)
    names = [f"M{number:0{len(str(count))}d}" for number in range(1, count + 1)]
    markers = tuple(
        Marker(
            name,
            alleles=tuple(str(allele + 1) for allele in range(frequencies[place].size)),
            frequencies=tuple(frequencies[place].tolist()),
            x_linked=design.x_linked,
        )
        for name, place in zip(names, stored, strict=True)
    )
    mistyped = (recorded != np.sort(haplotypes, axis=2)).any(axis=2) & (recorded[:, :, 0] != MISSING)
    return Simulation(
        dataset=Dataset(
            pedigree,
            markers,
            recorded[stored],
            (None,) * count,
            np.zeros(len(pedigree), dtype=bool),
            format="simulated",
        ),
        seed=seed,
        true_order=tuple(names[index] for index in np.argsort(stored)),
        chromosome=chromosome,
        theta=_recombination_fraction(morgans, design.interference),
        inheritance=inheritance[stored],
        haplotypes=haplotypes[stored],
        mistyped=mistyped[stored],
    )


def find_design(name: str) -> Design:
    for known, design in DESIGNS.items():
        if known.casefold() == name.casefold():
            return design
    raise InputError("--design", f"there is no design '{name}'. Choose from {', '.join(DESIGNS)}.")


def drop_genes(
    pedigree: Pedigree,
    founders: NDArray[np.int16],
    inheritance: NDArray[np.int8],
    hemizygous: NDArray[np.bool_],
) -> NDArray[np.int16]:
    """Pass the founders' alleles down. Arrays are (marker, person, side); a male's one X fills both sides."""
    haplotypes = founders.copy()
    markers = np.arange(len(founders))
    for child in np.flatnonzero(~pedigree.is_founder):
        for side, parent in enumerate((pedigree.sire[child], pedigree.dam[child])):
            haplotypes[:, child, side] = haplotypes[markers, parent, inheritance[:, child, side]]
        if hemizygous[child]:
            haplotypes[:, child, 0] = haplotypes[:, child, 1]
    return haplotypes


def _check(design: Design) -> None:
    rates = (design.missing_rate, design.error_rate, *design.untyped)
    rules = {
        f"the pedigree must be one of {', '.join(PEDIGREES)}": design.pedigree in PEDIGREES,
        "families, children and chromosomes must be at least 1": min(
            design.families, design.children, design.chromosomes
        )
        >= 1,
        "each chromosome needs at least 2 markers": design.markers >= 2 * design.chromosomes,
        "the length and the female ratio must be positive": 0 < design.length_cm < 1e6
        and 0 < design.female_ratio < np.inf,
        "rates must lie between 0 and 1": all(0 <= rate <= 1 for rate in rates),
        "recombination fractions must lie between 0 and 0.5": all(
            0 <= theta <= 0.5 for theta in design.theta or ()
        ),
        "markers need at least 2 alleles": 2 <= design.alleles[0] <= design.alleles[1],
        "interference must lie between 0 and 100": 0 <= design.interference <= 100,
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise InputError("the design", f"{'; '.join(broken)}.")


# Far enough that the recombination fraction is 0.5 to double precision.
_UNLINKED_MORGANS = 50.0


def _draw_map(design: Design, rng: Generator) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The chromosome of each marker, and the (side, interval) distances between neighbours in Morgans."""
    if design.theta is not None:
        theta = np.array(design.theta)
        average = -0.5 * np.log(np.maximum(1 - 2 * theta, np.exp(-2 * _UNLINKED_MORGANS)))
        chromosome = np.ones(theta.size + 1, dtype=np.intp)
    else:
        chromosome = 1 + np.arange(design.markers) * design.chromosomes // design.markers
        average = rng.exponential(size=design.markers - 1)
        within = np.diff(chromosome) == 0
        totals = np.bincount(chromosome[1:], weights=average * within)
        average *= design.length_cm / 100 / totals[chromosome[1:]]
    morgans = np.outer(np.array([2, 2 * design.female_ratio]) / (1 + design.female_ratio), average)
    morgans[:, np.diff(chromosome) != 0] = _UNLINKED_MORGANS
    return chromosome, morgans


def _draw_recombinations(
    morgans: NDArray[np.float64], people: int, interference: int, rng: Generator
) -> NDArray[np.int8]:
    """(interval, person, side). Every (m + 1)th point of a Poisson process is a chiasma, and an interval
    with any chiasma recombines with probability one half (Mather)."""
    period = interference + 1
    recombined = np.empty((morgans.shape[1], people, 2), dtype=np.int8)
    phase = rng.integers(period, size=(people, 2))
    for interval, distance in enumerate(morgans.T):
        chiasmata, phase = np.divmod(phase + rng.poisson(2 * period * distance, size=(people, 2)), period)
        recombined[interval] = (chiasmata > 0) & (rng.random((people, 2)) < 0.5)
    return recombined


def _recombination_fraction(morgans: NDArray[np.float64], interference: int) -> NDArray[np.float64]:
    period = interference + 1
    no_chiasma = np.mean([pdtr(points, 2 * period * morgans) for points in range(period)], axis=0)
    return np.round((1 - no_chiasma) / 2, 12)


def _draw_frequencies(design: Design, rng: Generator) -> NDArray[np.float64]:
    count = int(rng.integers(design.alleles[0], design.alleles[1] + 1))
    return rng.dirichlet(np.full(count, 4.0 if count == 2 else 3.0))


def _random_genotypes(
    frequencies: list[NDArray[np.float64]], hemizygous: NDArray[np.bool_], rng: Generator
) -> NDArray[np.int16]:
    genotypes = np.stack(
        [rng.choice(p.size, size=(hemizygous.size, 2), p=p).astype(np.int16) for p in frequencies]
    )
    genotypes[:, hemizygous, 0] = genotypes[:, hemizygous, 1]
    return genotypes


def _record(
    design: Design,
    pedigree: Pedigree,
    haplotypes: NDArray[np.int16],
    errors: NDArray[np.int16],
    rng: Generator,
) -> NDArray[np.int16]:
    """What the laboratory writes down: unphased, sometimes wrong and sometimes absent."""
    shape = haplotypes.shape[:2]
    recorded = np.sort(
        np.where((rng.random(shape) < design.error_rate)[..., None], errors, haplotypes), axis=2
    )
    recorded[rng.random(shape) < design.missing_rate] = MISSING
    untyped = np.take(design.untyped, families.generations_from_last(pedigree), mode="clip")
    recorded[:, rng.random(len(pedigree)) < untyped] = MISSING
    return recorded
