"""Markers that cannot be mapped: those that no parent segregates, and those that break Mendel's rules."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc

from genomc.linkage.dataset import MISSING, Dataset, Finding, heterozygous
from genomc.linkage.screen.mendel import BOTH, conflicts, recorded_trios
from genomc.linkage.wording import counted, listed

# One mistyped parent conflicts with many children, so a sibship counts at most this many times.
_MOST_PER_SIBSHIP = 2


def screen_markers(dataset: Dataset) -> Dataset:
    trios = recorded_trios(dataset)
    trios = trios[np.lexsort(trios[:, 1:].T)]
    sibships = np.flatnonzero(np.diff(trios[:, 1:], axis=0, prepend=-1).any(axis=1))
    total, capped, expected = np.zeros((3, len(dataset.markers)))
    for markers, found, chance in conflicts(dataset, trios) if trios.size else ():
        by_sibship = np.add.reduceat(found[BOTH], sibships, axis=1, dtype=np.intp)
        total[markers], capped[markers] = (
            by_sibship.sum(axis=1),
            by_sibship.clip(max=_MOST_PER_SIBSHIP).sum(axis=1),
        )
        expected[markers] = chance[BOTH].sum(axis=1)
    usual = max(capped.sum() / max(expected.sum(), 1), 0.01)
    faulty = (
        (capped >= 5) & (capped > 0.1 * expected) & (gammainc(np.maximum(capped, 1), usual * expected) < 1e-6)
    )
    # Children who segregate show that a parent called homozygous is not.
    silent = ~_can_segregate(dataset) & (total < 3)
    if names := tuple(compress(dataset.names, faulty)):
        message = (
            f"Left out {counted(len(names), 'marker')} with far more Mendelian conflicts than typing error "
            f"gives: {listed(names)}."
        )
        dataset = dataset.with_findings(Finding("faulty marker", message, markers=names))
    return dataset.set_aside(faulty, "too many Mendelian conflicts").set_aside(
        silent[~faulty], "no informative parent"
    )


def _can_segregate(dataset: Dataset) -> NDArray[np.bool_]:
    """Whether some parent with a typed descendant may be heterozygous."""
    pedigree, genotypes = dataset.pedigree, dataset.genotypes
    on_x = np.array([marker.x_linked for marker in dataset.markers], dtype=bool)
    may_differ = (heterozygous(genotypes) | (genotypes[..., 1] == MISSING)).T.copy()
    revealed = dataset.typed.T.copy()
    segregates = np.zeros(len(dataset.markers), dtype=bool)
    for child in np.flatnonzero(~pedigree.is_founder)[::-1]:
        sire, dam = pedigree.sire[child], pedigree.dam[child]
        segregates |= revealed[child] & (may_differ[dam] | (may_differ[sire] & ~on_x))
        revealed[sire] |= revealed[child]
        revealed[dam] |= revealed[child]
    alleles = genotypes.reshape(len(genotypes), 2 * len(pedigree))
    varies = ((alleles != MISSING) & (alleles != alleles.max(axis=1, keepdims=True))).any(axis=1)
    return segregates & (varies | np.array([table is not None for table in dataset.likelihoods], dtype=bool))
