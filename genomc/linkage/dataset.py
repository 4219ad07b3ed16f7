"""What every reader returns and the sampler takes: a pedigree, its markers and their genotypes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genomc.linkage.pedigree import Pedigree

MISSING = -1


@dataclass(frozen=True)
class Marker:
    name: str
    alleles: tuple[str, ...]
    """The file's labels. Genotypes index into these; an allele may have a frequency and no carrier."""
    frequencies: tuple[float, ...] | None = None
    """The file's allele frequencies, if it gives them: positive for every allele seen, summing to one."""
    chromosome: str | None = None
    bp: int | None = None
    cm: float | None = None
    x_linked: bool = False
    """Males carry one allele, from their dam. False for pseudoautosomal markers."""


@dataclass(frozen=True)
class Finding:
    """Something in the data that a map maker should know, and what was done about it."""

    kind: str
    message: str
    people: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Dataset:
    pedigree: Pedigree
    markers: tuple[Marker, ...]
    genotypes: NDArray[np.int16]
    """(marker, person, 2) allele indices, unphased.

    (MISSING, MISSING) is untyped, and (a, MISSING) says that at least one allele is a. A full call has
    its smaller index first. A male at an X-linked marker is written (a, a).
    """
    likelihoods: tuple[NDArray[np.float32] | None, ...]
    """For each marker, None or (person, genotype) P(data | genotype), indexed by `genotype_index`.

    Each row's maximum is 1, and an untyped person's row is all ones. Where present they are the evidence,
    and `genotypes` holds only the calls that they make near certain.
    """
    certain: NDArray[np.bool_]
    """People whose genotypes follow from the design of a cross, and so cannot be mistyped."""
    sources: tuple[Path, ...] = ()
    """Every file that was read, companions included."""
    format: str = ""
    notes: tuple[str, ...] = ()
    """How the input was read, where a user might have meant something else."""
    findings: tuple[Finding, ...] = ()
    unplaced: tuple[tuple[str, str], ...] = ()
    """(name, reason) for each marker of the input that is not in `markers` because it cannot be mapped."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(marker.name for marker in self.markers)

    @property
    def typed(self) -> NDArray[np.bool_]:
        """(marker, person): whether the data say anything about this genotype."""
        typed = self.genotypes[:, :, 0] != MISSING
        for index, table in enumerate(self.likelihoods):
            if table is not None:
                typed[index] = table.min(axis=1) < 1
        return typed

    def select(self, markers: Sequence[int] | NDArray[np.integer]) -> Self:
        """The same people at these markers, in this order."""
        return replace(
            self,
            markers=tuple(self.markers[index] for index in markers),
            genotypes=self.genotypes[np.asarray(markers, dtype=np.intp)],
            likelihoods=tuple(self.likelihoods[index] for index in markers),
        )

    def set_aside(self, markers: NDArray[np.bool_], reason: str) -> Self:
        """Move these markers to the list of unplaced ones."""
        if not markers.any():
            return self
        reasons = tuple((name, reason) for name in compress(self.names, markers))
        return replace(self.select(np.flatnonzero(~markers)), unplaced=self.unplaced + reasons)

    def untype(self, people: Sequence[int] | NDArray[np.integer]) -> Self:
        """Forget these people's genotypes. They stay in the pedigree."""
        chosen = np.isin(np.arange(len(self.pedigree)), people)[:, None]
        if not chosen.any():
            return self
        return replace(
            self,
            genotypes=np.where(chosen, MISSING, self.genotypes),
            likelihoods=tuple(
                None if table is None else np.where(chosen, 1, table) for table in self.likelihoods
            ),
        )

    def with_findings(self, *findings: Finding) -> Self:
        return replace(self, findings=self.findings + findings)

    def penetrance(self, marker: int) -> NDArray[np.float32]:
        """(person, genotype) P(data | genotype) before any typing error, however the marker was recorded."""
        table = self.likelihoods[marker]
        if table is not None:
            return table
        return call_likelihoods(self.genotypes[marker], len(self.markers[marker].alleles))


def heterozygous(genotypes: NDArray[np.int16]) -> NDArray[np.bool_]:
    return (genotypes[..., 1] != MISSING) & (genotypes[..., 0] != genotypes[..., 1])


def genotype_index(a: int, b: int) -> int:
    """The place of the unordered genotype a/b in a row of likelihoods: VCF's order 0/0, 0/1, 1/1, 0/2..."""
    low, high = sorted((a, b))
    return high * (high + 1) // 2 + low


def genotype_alleles(alleles: int) -> NDArray[np.int16]:
    """(genotype, 2): the two alleles of each genotype, in the order of `genotype_index`."""
    high, low = np.tril_indices(alleles)
    return np.stack([low, high], axis=1).astype(np.int16)


def call_likelihoods(calls: NDArray[np.int16], alleles: int) -> NDArray[np.float32]:
    """(person, genotype): 1 for each genotype that fits a full, half or missing call, else 0."""
    low, high = genotype_alleles(alleles).T
    first, second = calls[:, :1], calls[:, 1:]
    half = (first == MISSING) | (first == low) | (first == high)
    return np.where(second == MISSING, half, (first == low) & (second == high)).astype(np.float32)
