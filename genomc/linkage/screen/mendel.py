"""Genotypes that a child's recorded parents cannot give it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import MISSING, Dataset
from genomc.linkage.pedigree import MALE
from genomc.linkage.wording import listed

SIRE, DAM, BOTH = range(3)
_BLOCK_GENOTYPES = 2**19


class Conflicts(NamedTuple):
    """Arrays are (test, marker, trio), where the tests are against the SIRE, the DAM and BOTH together."""

    markers: NDArray[np.intp]
    found: NDArray[np.bool_]
    chance: NDArray[np.float32]
    """The probability that a stranger in the child's place would conflict."""


def recorded_trios(dataset: Dataset) -> NDArray[np.intp]:
    """(trio, 3): each child, its sire and its dam."""
    children = np.flatnonzero(~dataset.pedigree.is_founder)
    return np.column_stack([children, dataset.pedigree.parents[children]])


def conflicts(
    dataset: Dataset, trios: NDArray[np.intp], markers: NDArray[np.intp] | None = None
) -> Iterator[Conflicts]:
    """Test the trios a block of markers at a time, which bounds the memory."""
    markers = np.arange(len(dataset.markers)) if markers is None else markers
    on_x = np.array([marker.x_linked for marker in dataset.markers], dtype=bool)
    sons = dataset.pedigree.sex[trios[:, 0]] == MALE
    step = max(1, _BLOCK_GENOTYPES // max(len(trios), len(dataset.pedigree)))
    for start in range(0, markers.size, step):
        block = markers[start : start + step]
        yield Conflicts(block, *_test(dataset.genotypes[block], trios, np.outer(on_x[block], sons)))


def _test(
    genotypes: NDArray[np.int16], trios: NDArray[np.intp], hemizygous: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
    (first, second), sire, dam = (np.moveaxis(genotypes[:, people], 2, 0).copy() for people in trios.T)
    sire[:, hemizygous] = MISSING

    def gives(parent: NDArray[np.int16], allele: NDArray[np.int16]) -> NDArray[np.bool_]:
        return (parent[1] == MISSING) | (allele == MISSING) | (parent[0] == allele) | (parent[1] == allele)

    sire_first, sire_second, dam_first, dam_second = (
        gives(p, a) for p in (sire, dam) for a in (first, second)
    )
    fits = [
        sire_first | sire_second,
        dam_first | dam_second,
        (sire_first & dam_second) | (sire_second & dam_first),
    ]

    # The last column counts missing alleles, which the index -1 then finds.
    width = int(genotypes.max(initial=0)) + 2
    offsets = np.arange(len(genotypes))[:, None] * width
    counts = np.bincount(
        (genotypes.reshape(len(genotypes), -1) % width + offsets).ravel(), minlength=offsets.size * width
    )
    counts = counts.reshape(-1, width)
    frequency = (counts / np.maximum(counts[:, :-1].sum(axis=1, keepdims=True), 1)).astype(np.float32).ravel()

    def share(parent: NDArray[np.int16], mate: NDArray[np.int16] | None = None) -> NDArray[np.float32]:
        """The frequency of the alleles that this parent, and its mate if given, can pass on."""
        weights = frequency[parent % width + offsets] * (True if mate is None else gives(mate, parent))
        return weights[0] + weights[1] * (parent[0] != parent[1])

    one = np.float32(1)
    from_sire, from_dam = (np.where(parent[1] == MISSING, one, share(parent)) for parent in (sire, dam))
    common = np.where(sire[1] == MISSING, from_dam, share(sire, dam))
    against_dam = np.where(hemizygous, 1 - from_dam, (1 - from_dam) ** 2)
    against_both = np.where(hemizygous, against_dam, 1 - 2 * from_sire * from_dam + common**2)
    chance = np.stack([(1 - from_sire) ** 2, against_dam, against_both]) * (second != MISSING)
    return ~np.stack(fits), np.clip(chance, 0, 0.99)


def conflicting_markers(dataset: Dataset) -> NDArray[np.intp]:
    """The markers with an impossible call. Likelihoods allow every genotype, so they are never among them."""
    called = np.flatnonzero([table is None for table in dataset.likelihoods])
    blocks = conflicts(dataset, recorded_trios(dataset), called)
    return np.concatenate([called[:0], *(block.markers[block.found[BOTH].any(axis=1)] for block in blocks)])


def mendelian_error(dataset: Dataset, markers: Sequence[int] | NDArray[np.intp]) -> InputError:
    """The error for markers that no inheritance explains, naming the trios where one trio shows it."""
    pedigree, trios = dataset.pedigree, recorded_trios(dataset)
    # A person's line is in the genotype file only when that file holds the pedigree too.
    lines = None if dataset.format in ("VCF", "PLINK binary") else pedigree.lines
    problems, deeper = [], []
    for block in conflicts(dataset, trios, np.asarray(markers, dtype=np.intp)[:200]):
        for marker, found in zip(block.markers, block.found[BOTH], strict=True):
            name, alleles = dataset.markers[marker].name, (*dataset.markers[marker].alleles, "?")
            deeper += [] if found.any() else [name]
            for trio in trios[found][:20]:
                child, sire, dam = (
                    f"'{pedigree.labels[person]}' "
                    f"({'/'.join(alleles[a] for a in dataset.genotypes[marker, person])})"
                    for person in trio
                )
                line = None if lines is None else int(lines[trio[0]]) or None
                problems.append(
                    Problem(f"at '{name}', {child} cannot be the child of {sire} and {dam}.", line)
                )
    if deeper:
        problems.append(
            Problem(f"at {listed(deeper)}, no genotypes of the untyped people fit all their relatives.")
        )
    remedy = (
        "Mendelian inconsistencies need an error rate above 0. Correct them, or leave out --error-rate 0."
    )
    source = dataset.sources[0].name if dataset.sources else "the genotypes"
    return InputError(source, [Problem(remedy), *problems])
