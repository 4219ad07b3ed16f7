"""Faults that show only once there is a map: too many crossovers, or too many mistyped genotypes."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc

from genomc.linkage.dataset import Dataset, Finding
from genomc.linkage.result import LinkageGroup
from genomc.linkage.wording import listed

_FALSE_ALARM = 0.01


def total_crossovers(dataset: Dataset, groups: Sequence[LinkageGroup]) -> NDArray[np.float64]:
    """(person, side) over all groups; NaN for a meiosis that no group can show."""
    counts = np.array([group.crossovers for group in groups]).reshape(len(groups), len(dataset.pedigree), 2)
    return np.where(np.isfinite(counts).any(axis=0), np.nansum(counts, axis=0), np.nan)


def map_findings(dataset: Dataset, groups: Sequence[LinkageGroup]) -> list[Finding]:
    """The people and markers that stand far out from the rest."""
    markers = np.concatenate([group.markers for group in groups])
    errors = np.concatenate([group.error_probability for group in groups])
    typed = dataset.typed[markers] & ~dataset.certain
    rate = max(errors.sum() / max(typed.sum(), 1), 0.002)
    counts = np.array([group.crossovers for group in groups])
    seen = np.isfinite(counts)
    usual = np.nansum(counts, axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1)

    labels, findings = dataset.pedigree.labels, []
    crossing = _far_above(np.nansum(counts, axis=(0, 2)), (usual * seen).sum(axis=(0, 2)), times=1.5)
    mistyped = _far_above(errors.sum(axis=0), rate * typed.sum(axis=0), times=4)
    # Many children expose every error in a parent, so parents cannot be compared with the rest.
    mistyped &= ~np.isin(np.arange(len(labels)), dataset.pedigree.parents)
    for flags, kind in ((crossing, "crossovers"), (mistyped & ~crossing, "mistyped genotypes")):
        if people := tuple(compress(labels, flags)):
            message = (
                f"Far more {kind} than the others: {listed(people, 30)}. "
                "A poor or mixed sample or a wrong parent "
                "does that, and lengthens the map. Check them, and map again without them."
            )
            findings.append(Finding(f"too many {kind}", message, people=people))
    noisy = _far_above(errors.sum(axis=1), rate * typed.sum(axis=1), times=4)
    if names := tuple(dataset.markers[index].name for index in markers[noisy]):
        message = f"These markers have far more mistyped genotypes than the others: {listed(names, 30)}."
        findings.append(Finding("error-prone marker", message, markers=names))
    return findings


def _far_above(
    observed: NDArray[np.floating], expected: NDArray[np.floating], times: float
) -> NDArray[np.bool_]:
    """Beyond a Poisson count's reach, and by a margin that matters."""
    tail = gammainc(np.maximum(observed, 1), expected)
    return (observed >= 3) & (observed > times * expected) & (tail * observed.size < _FALSE_ALARM)
