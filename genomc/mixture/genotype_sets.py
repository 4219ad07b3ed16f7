"""The genotype sets of a locus that the 2022 paper's rules keep."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from genomc.errors import InputError
from genomc.mixture.genotypes import copies_of
from genomc.mixture.likelihood import Scene

MOST_LISTED_ALLELES = 16
MOST_LISTED_SETS = 6_000_000  # at one locus


def explanations(scene: Scene, index: int) -> Iterator[tuple[int, int, list[int], bool]]:
    """For each peak: its lane, its position, the positions whose alleles would explain it, and whether it
    could be drop-in.
    """
    locus = scene.loci[index]
    for number, lane in enumerate(locus.lanes):
        peaks = lane.typed.peaks
        sources = lane.stutter_sources(list(peaks))
        for allele, height in peaks.items():
            parents = [
                s.parent for s in sources.get(allele, ()) if height <= s.kind.max_ratio * peaks[s.parent]
            ]
            origins = [locus.alleles.index(origin) for origin in (allele, *parents)]
            yield number, origins[0], origins, bool(np.isfinite(lane.log_drop_in(height, 1.0)))


def list_sets(scene: Scene, index: int) -> NDArray[np.int16]:
    """Sets as (set, position), each entry the pattern of unknowns who carry that position's allele."""
    locus, unknowns = scene.loci[index], scene.unknowns
    if locus.q > MOST_LISTED_ALLELES:
        raise _too_many(scene, index)
    masks = np.arange(2**locus.q)
    unexplained = np.zeros((len(locus.lanes), len(masks)))
    for lane, _, origins, can_drop_in in explanations(scene, index):
        unexplained[lane] += np.where(masks & sum(1 << i for i in set(origins)), 0, 1 if can_drop_in else 1e9)
    allowed = [lane.replicate.profile.drop_in.per_locus for lane in locus.lanes]
    most = np.array([[locus.q if count is None else count] for count in allowed])

    copies = copies_of(tuple(locus.genotypes()), locus.q).T
    adds = (copies[:, :-1] > 0) @ (1 << np.arange(locus.q))
    # ways[k][mask]: how many ways k more contributors can complete the alleles in mask.
    ways = [np.where((unexplained <= most).all(0), 1.0, 0.0)]
    for _ in range(unknowns):
        ways.append(ways[-1][masks | adds[:, None]].sum(0))
    given = scene.given_copies(index)
    present = np.array([sum(1 << i for i, allele in enumerate(locus.alleles) if given[allele].any())])
    if ways[-1][present[0]] > MOST_LISTED_SETS:
        raise _too_many(scene, index)
    sets = np.zeros((int(ways[-1][present[0]] > 0), locus.q + 1), dtype=np.int16)
    for left in reversed(range(unknowns)):
        row, genotype = np.nonzero(ways[left][present[:, None] | adds])
        present, sets = present[row] | adds[genotype], sets[row] * 3 + copies[genotype].astype(np.int16)
    return sets


def _too_many(scene: Scene, index: int) -> InputError:
    locus = scene.loci[index]
    return InputError(
        "--profile",
        f"{locus.name}, with {locus.q} alleles and {scene.unknowns} unknown contributors, has more genotype "
        f"sets than the {MOST_LISTED_SETS:,} that can be listed for a profile whose stutter follows the "
        "expected parent. Use the default profile, which needs no list, or name a known contributor.",
    )
