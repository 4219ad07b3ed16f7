"""One sample entered twice, or identical twins: the same meioses would count double."""

import numpy as np
from numpy.typing import NDArray

from genomc.linkage.dataset import MISSING, Dataset, Finding
from genomc.linkage.wording import listed

_MOST_MARKERS = 1000
_FEWEST_MARKERS = 30
_MOST_PEOPLE = 1500  # beyond this, only siblings are compared
_ALIKE = 0.9
# Siblings can be identical along a chromosome or two, so a pair must also stand this many standard
# deviations above the pairs of its kind.
_SIBLING_SPREADS, _OTHER_SPREADS = 4.5, 6.0


def screen_duplicates(dataset: Dataset) -> Dataset:
    """Untype the less complete of two identical siblings, and name identical pairs across families."""
    pedigree = dataset.pedigree
    calls = dataset.genotypes[:: 1 + len(dataset.markers) // _MOST_MARKERS]
    # One integer for each full call, and 0 for the rest; person by marker.
    codes = np.where(
        calls[..., 1] == MISSING, 0, 1 + calls[..., 0] + calls[..., 1].astype(np.int32) * 256
    ).T.copy()
    typed = (codes > 0).sum(axis=1)
    people = np.flatnonzero((typed >= _FEWEST_MARKERS) & ~dataset.certain)
    sibship = np.unique(pedigree.parents, axis=0, return_inverse=True)[1].ravel()
    sibship = np.where(pedigree.is_founder, -1 - np.arange(len(pedigree)), sibship)
    if people.size <= _MOST_PEOPLE:
        batches = [people]
    else:
        ordered = people[np.argsort(sibship[people], kind="stable")]
        sibships = np.split(ordered, np.flatnonzero(np.diff(sibship[ordered])) + 1)
        batches = [
            batch for sibs in sibships for batch in np.array_split(sibs, 1 + sibs.size // _MOST_PEOPLE)
        ]
    compared = [_compare(codes, batch) for batch in batches]
    first, second, alike = (np.concatenate(column) for column in zip(*compared, strict=True))
    siblings = sibship[first] == sibship[second]

    labels, findings, dropped = pedigree.labels, [], []
    for pair in np.flatnonzero(_stands_out(alike, siblings, _SIBLING_SPREADS)):
        kept, copy = sorted((first[pair], second[pair]), key=lambda person: -typed[person])
        dropped.append(copy)
        message = (
            f"'{labels[kept]}' and '{labels[copy]}' agree at {alike[pair]:.0%} of markers: "
            "a duplicated sample "
            f"or identical twins. The genotypes of '{labels[copy]}' were left out."
        )
        findings.append(Finding("duplicate", message, people=(labels[kept], labels[copy])))
    # Within a family, the parentage checks find a sample that stands in a relative's place.
    family = np.empty(len(pedigree), dtype=np.intp)
    for number, members in enumerate(pedigree.components):
        family[members] = number
    others = _stands_out(alike, family[first] != family[second], _OTHER_SPREADS)
    if pairs := [(labels[a], labels[b]) for a, b in zip(first[others], second[others], strict=True)]:
        message = (
            "These pairs are unrelated but have the same genotypes: "
            f"{listed(' = '.join(pair) for pair in pairs)}. "
            "Each is one person in two places, or a duplicated sample. Both were kept."
        )
        findings.append(
            Finding("same genotypes", message, people=tuple(dict.fromkeys(p for pair in pairs for p in pair)))
        )
    return dataset.untype(dropped).with_findings(*findings)


def _compare(
    codes: NDArray[np.int32], people: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Each pair with enough markers in common, and the share of those at which it agrees."""
    codes = codes[people]
    typed = (codes > 0).astype(np.float32)
    unmatched = np.where(codes > 0, codes, -1)
    first, second = np.triu_indices(people.size, 1)
    same = np.concatenate(
        [[], *((codes[row + 1 :] == unmatched[row]).sum(axis=1) for row in range(people.size))]
    )
    common = (typed @ typed.T)[first, second]
    enough = common >= _FEWEST_MARKERS
    return people[first[enough]], people[second[enough]], same[enough] / common[enough]


def _stands_out(alike: NDArray[np.float64], kind: NDArray[np.bool_], spreads: float) -> NDArray[np.bool_]:
    if kind.sum() < 20:
        return np.zeros_like(kind)
    return kind & (alike > max(_ALIKE, alike[kind].mean() + spreads * alike[kind].std()))
