"""Linkage groups: markers joined by a chain of significant two-point LODs."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from genomc.linkage.problem import Problem
from genomc.linkage.sampler.jit import Floats, Ints
from genomc.linkage.twopoint import TwoPoint, peeled_lods

_PAIRS_AT_ONCE, _PAIRS_REVISITED = 4_000_000, 20_000_000
_PAIRS_A_GROUP = 12


def lod_threshold(pairs: float) -> float:
    """An unlinked pair reaches LOD x with probability about 10^-(x + 1), so at this threshold about one in a
    hundred sets of this many pairs has a false join."""
    return max(3.0, math.log10(max(pairs, 1)) + 1)


def linkage_groups(problem: Problem, pairs: TwoPoint, rng: Generator) -> tuple[list[NDArray[np.intp]], float]:
    """The groups, largest first, and the LOD that each group of one fell short of.

    Quick LODs make the groups, and then the best pairs between groups are tested with all the pedigree's
    power. A marker left alone has only its own pairs to be falsely joined by, so by default it may join its
    best partner at a lower threshold.
    """
    count, chosen = len(pairs), problem.settings.min_lod
    strict, lenient = chosen or lod_threshold(count * (count - 1) / 2), chosen or lod_threshold(count)
    label, rows = np.arange(count), max(1, _PAIRS_AT_ONCE // count)
    for start in range(0, count, rows):
        a, b = np.nonzero(pairs.rows(start, min(start + rows, count))[1] >= strict)
        label = _joined(label, start + a, b)
    candidates, lod = _best_pairs_between(pairs, label)
    if len(candidates):
        lod = np.maximum(lod, peeled_lods(problem, candidates, rng))
        label = _joined(label, *candidates[lod >= strict].T)
    for a, b in candidates[np.argsort(-lod, kind="stable")[: np.count_nonzero(lod >= lenient)]]:
        sizes = sorted(np.count_nonzero(label == label[marker]) for marker in (a, b))
        if sizes[0] == 1 < sizes[1]:
            label[label == label[a]] = label[b]
    markers = np.argsort(label, kind="stable")
    groups = np.split(markers, np.flatnonzero(np.diff(label[markers])) + 1)
    return sorted(groups, key=lambda group: (-group.size, group[0])), lenient


def _best_pairs_between(pairs: TwoPoint, label: NDArray[np.intp]) -> tuple[Ints, Floats]:
    """A few pairs from each of the smaller groups to the larger ones, with their quick LODs."""
    count = label.size
    order = np.lexsort((label, -np.bincount(label)[label]))
    first = max(int(np.bincount(label).max()), count - _PAIRS_REVISITED // count)
    lod, label = pairs.select(order).rows(first, count)[1], label[order]
    lod[label[first:, None] == label] = -1
    found = []
    for group in np.unique(label[first:]):
        members = np.flatnonzero(label[first:] == group)
        block = lod[members].ravel()
        for cell in np.argsort(-block, kind="stable")[:_PAIRS_A_GROUP]:
            if block[cell] > 0:
                found.append((order[first + members[cell // count]], order[cell % count], block[cell]))
    table = np.array(found).reshape(-1, 3)
    return table[:, :2].astype(np.int64), table[:, 2]


def _joined(label: NDArray[np.intp], a: NDArray[np.intp], b: NDArray[np.intp]) -> NDArray[np.intp]:
    links = coo_array((np.ones(a.size, dtype=bool), (label[a], label[b])), shape=(label.size, label.size))
    return connected_components(links, directed=False)[1][label]
