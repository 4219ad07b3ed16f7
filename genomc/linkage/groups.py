"""Linkage groups: markers joined by a chain of significant two-point LODs."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from genomc.linkage.twopoint import TwoPoint

_PAIRS_AT_ONCE = 4_000_000


def lod_threshold(markers: int) -> float:
    """An unlinked pair reaches LOD x with probability about 10^-(x + 1), so about one data set in a hundred
    has a false join at this threshold."""
    return max(3.0, math.log10(max(markers * (markers - 1) / 2, 1)) + 1)


def linkage_groups(pairs: TwoPoint, min_lod: float) -> list[NDArray[np.intp]]:
    """Largest first. A marker linked to no other is a group of one."""
    count = len(pairs)
    label, rows = np.arange(count), max(1, _PAIRS_AT_ONCE // count)
    for start in range(0, count, rows):
        a, b = np.nonzero(pairs.rows(start, min(start + rows, count))[1] >= min_lod)
        links = coo_array((np.ones(a.size, dtype=bool), (label[start + a], label[b])), shape=(count, count))
        label = connected_components(links, directed=False)[1][label]
    markers = np.argsort(label, kind="stable")
    groups = np.split(markers, np.flatnonzero(np.diff(label[markers])) + 1)
    return sorted(groups, key=lambda group: (-group.size, group[0]))
