"""The usual faults of a cross between inbred lines: switched allele codes, distortion and sparse typing."""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree
from scipy.special import chdtrc

from genomc.linkage.dataset import MISSING, Dataset, Finding
from genomc.linkage.wording import counted, listed

_SPARSE = 0.7
_DISTORTED, _GROSSLY_DISTORTED = 0.01, 1e-10
_LINKED_Z = 6.0
_MOST_ANCHORS = 2000


def screen_cross(dataset: Dataset) -> Dataset:
    return _unswitch_alleles(_screen_distortion(_name_sparse(dataset)))


def _name_sparse(dataset: Dataset) -> Dataset:
    typed = dataset.typed[:, ~dataset.certain]
    if not typed.size:
        return dataset
    by_person, by_marker = (typed.sum(axis=axis) for axis in range(2))
    message = "Far fewer genotypes than the rest, but kept: {} {}."
    if names := tuple(
        compress(
            compress(dataset.pedigree.labels, ~dataset.certain), by_person < _SPARSE * np.median(by_person)
        )
    ):
        dataset = dataset.with_findings(
            Finding("sparse individual", message.format("the individuals", listed(names, 30)), people=names)
        )
    if names := tuple(compress(dataset.names, by_marker < _SPARSE * np.median(by_marker))):
        dataset = dataset.with_findings(
            Finding("sparse marker", message.format("the markers", listed(names, 30)), markers=names)
        )
    return dataset


def _dosages(dataset: Dataset) -> NDArray[np.float32]:
    """(marker, offspring) copies of B, centred and scaled so that a product of rows is a correlation."""
    calls = dataset.genotypes[:, ~dataset.certain]
    typed = calls[..., 0] != MISSING
    copies = np.where(calls[..., 1] == MISSING, (2 + 2 * calls[..., 0]) / 3, calls.sum(axis=2)) * typed
    centred = (
        copies - copies.sum(axis=1, keepdims=True) / np.maximum(typed.sum(axis=1, keepdims=True), 1)
    ) * typed
    return (centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)).astype(np.float32)


def _screen_distortion(dataset: Dataset) -> Dataset:
    """Selection distorts a whole region, which maps well. A marker distorted alone is miscalled."""
    calls = dataset.genotypes[:, ~dataset.certain]
    child = np.flatnonzero(~dataset.certain)[0]
    sire, dam = (dataset.genotypes[:, parent].mean(axis=1) for parent in dataset.pedigree.parents[child])
    ratios = np.stack([(1 - sire) * (1 - dam), sire + dam - 2 * sire * dam, sire * dam], axis=1)
    full = calls[..., 1] != MISSING
    counts = np.stack([(full & (calls.sum(axis=2) == copies)).sum(axis=1) for copies in range(3)], axis=1)
    expected = ratios * counts.sum(axis=1, keepdims=True)
    statistic = ((counts - expected) ** 2 / np.where(expected > 0, expected, np.inf)).sum(axis=1)
    # Dominant codes and the X chromosome have other ratios.
    testable = ~(~full & (calls[..., 0] != MISSING)).any(axis=1) & ~np.array(
        [m.x_linked for m in dataset.markers], dtype=bool
    )
    p = np.where(testable, chdtrc((ratios > 0).sum(axis=1) - 1, statistic), 1)
    distorted = p * len(p) < _DISTORTED

    dosages = _dosages(dataset)
    alone = np.zeros_like(distorted)
    for marker in np.flatnonzero(p < _GROSSLY_DISTORTED):
        neighbours = np.abs(dosages @ dosages[marker]) > 0.7
        alone[marker] = (neighbours & (p < 1e-5)).sum() <= 1
    if names := tuple(compress(dataset.names, distorted & ~alone)):
        message = (
            f"Distorted segregation at {counted(len(names), 'marker')}, which stay in the map: "
            f"{listed(names, 30)}."
        )
        dataset = dataset.with_findings(Finding("distortion", message, markers=names))
    if names := tuple(compress(dataset.names, alone)):
        message = (
            f"Left out {counted(len(names), 'marker')} with grossly distorted segregation that no neighbour "
            f"shares: {listed(names, 30)}."
        )
        dataset = dataset.with_findings(Finding("distortion", message, markers=names))
    return dataset.set_aside(alone, "grossly distorted segregation")


def _unswitch_alleles(dataset: Dataset) -> Dataset:
    """A marker whose codes are switched correlates negatively with the markers that it is linked to."""
    if not dataset.markers:
        return dataset
    dosages = _dosages(dataset)
    anchors = dosages[:: 1 + len(dosages) // _MOST_ANCHORS]
    linked = _LINKED_Z / np.sqrt(dosages.shape[1])
    correlation = anchors @ anchors.T
    tree = minimum_spanning_tree(np.where(np.abs(correlation) > linked, 2 - np.abs(correlation), 0))
    group = connected_components(tree, directed=False)[1]
    sign = np.ones(len(anchors), dtype=np.float32)
    for root in np.unique(group, return_index=True)[1]:
        order, parent = breadth_first_order(tree, root, directed=False)
        for marker in order[1:]:
            sign[marker] = sign[parent[marker]] * np.sign(correlation[marker, parent[marker]])
        sign[order] *= -1 if sign[order].sum() < 0 else 1
    switched = np.zeros(len(dosages), dtype=bool)
    for start in range(0, len(dosages), _MOST_ANCHORS):
        block = dosages[start : start + _MOST_ANCHORS] @ anchors.T * sign
        switched[start : start + _MOST_ANCHORS] = -block.min(axis=1) > np.maximum(
            block.max(axis=1), min(linked, 0.99)
        )
    switched &= ~np.array([marker.x_linked for marker in dataset.markers], dtype=bool)
    if not switched.any():
        return dataset

    genotypes = dataset.genotypes.copy()
    cells = np.ix_(switched, ~dataset.certain)
    calls = genotypes[cells]
    sire = dataset.genotypes[switched, dataset.pedigree.sire[np.flatnonzero(~dataset.certain)[0]]]
    # A backcross has two classes, the recurrent homozygote and the heterozygote, and those are what swap.
    recurrent, is_f2 = sire[:, :1], (sire[:, 0] != sire[:, 1])[:, None]
    copies = np.where(is_f2, 2 - calls.sum(axis=2), np.where(calls.sum(axis=2) == 1, 2 * recurrent, 1))
    flipped = np.stack([copies // 2, (copies + 1) // 2], axis=2)
    half = np.where(calls == MISSING, MISSING, 1 - calls)
    genotypes[cells] = np.where(calls[..., 1:] == MISSING, half, flipped)
    names = tuple(compress(dataset.names, switched))
    message = (
        f"The allele codes of {counted(len(names), 'marker')} are switched relative to their neighbours, "
        f"and were switched back: {listed(names, 30)}."
    )
    return replace(dataset, genotypes=genotypes).with_findings(
        Finding("switched alleles", message, markers=names)
    )
