"""The pedigree as flat arrays. Person `i` has gene copies `2i`, from the sire, and `2i + 1`, from the dam."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.linkage.pedigree import MALE, Pedigree
from genomc.linkage.sampler.jit import Bits, Ints, inlined, pack

SIRE, DAM = 0, 1


class Families(NamedTuple):
    """People who bear on the data, family by family, with parents before their children."""

    person: Ints
    """Each person's index in the pedigree."""
    male: NDArray[np.bool_]
    first_person: Ints
    first_meiosis: Ints
    """Like `first_person`, one entry for each family and one for the end."""
    parent: Ints
    """For each gene copy, the person who passed it on, or -1 in a founder."""
    meiosis: Ints
    """For each gene copy, its meiosis, or -1 where no crossover could ever be seen."""
    source: Ints
    """Which copy the parent passes on where that is not sampled: a sire's X goes to daughters alone."""
    gene: Ints
    """For each meiosis, the gene copy that it makes."""
    first_child: Ints
    child_gene: Ints
    """The copies that person `i` passes on are `child_gene[first_child[i] : first_child[i + 1]]`."""
    first_descent: Ints
    descent: NDArray[np.uint32]
    """Family by family, a row for each inherited copy: itself, the parent's copy that it is if its indicator
    is 0, its meiosis, and whether it has one."""
    sex: Ints
    """For each meiosis, the map that it follows: 0 for all, or 0 for sires and 1 for dams."""
    sex_mask: Bits
    sex_total: Ints
    family_mask: Bits
    family: Ints
    """For each person."""
    heirs: NDArray[np.uint32]
    """People who have a meiosis, as rows of the person and each parent's first gene copy."""
    childless: int
    """How many of them have no children. Those come first."""
    childless_mask: Bits
    """Their meioses: all of them, then only those that can cross over on the X."""
    parent_mask: Bits
    """Rows of a parent, a side, a word, and the bits of that word that are the parent's meioses."""


def lay_out(
    pedigree: Pedigree, typed: NDArray[np.bool_], x_linked: NDArray[np.bool_], by_sex: bool
) -> Families:
    """`typed` has an entry for each person and `x_linked` one for each marker."""
    needed = typed.copy()
    for child in np.flatnonzero(~pedigree.is_founder)[::-1]:
        if needed[child]:
            needed[[pedigree.sire[child], pedigree.dam[child]]] = True
    members = [people[needed[people]] for people in pedigree.components if needed[people].any()]
    person = np.concatenate(members).astype(np.int64)
    local = np.full(len(pedigree) + 1, -1)
    local[person] = np.arange(person.size)
    parent = local[pedigree.parents[person]].ravel()
    male = pedigree.sex[person] == MALE

    inherited = np.flatnonzero(parent >= 0)
    offspring = np.bincount(parent[inherited], minlength=person.size)
    # A founder's phase is free at every marker, so it absorbs all crossovers of an only child.
    counted = (parent >= 0) & ((parent[2 * parent] >= 0) | (offspring[parent] > 1))
    source = np.zeros_like(parent)
    if x_linked.any():
        source[SIRE::2] = ~male
        counted[SIRE::2] &= not x_linked.all()
    gene = np.flatnonzero(counted)
    meiosis = np.where(counted, np.cumsum(counted) - 1, -1)
    first_person = np.cumsum([0, *map(len, members)])
    first_meiosis = np.searchsorted(gene, 2 * first_person)
    sex = gene % 2 * by_sex
    in_sex = sex == np.arange(1 + by_sex)[:, None]
    numbers = np.arange(gene.size)
    heirs = np.flatnonzero(counted.reshape(-1, 2).any(axis=1))
    heirs = heirs[np.argsort(offspring[heirs] > 0, kind="stable")]
    of_leaf = offspring[gene // 2] == 0
    keys = np.stack([parent[gene], gene % 2, numbers >> 6], axis=1)
    keys, key = np.unique(keys, axis=0, return_inverse=True)
    masks = np.zeros(len(keys), dtype=np.int64)
    np.bitwise_or.at(masks, key.ravel(), 1 << (numbers & 63))
    return Families(
        person=person,
        male=male,
        first_person=first_person,
        first_meiosis=first_meiosis,
        parent=parent,
        meiosis=meiosis,
        source=source,
        gene=gene,
        first_child=np.cumsum([0, *offspring]),
        child_gene=inherited[np.argsort(parent[inherited], kind="stable")],
        first_descent=np.searchsorted(inherited, 2 * first_person),
        descent=np.column_stack(
            [np.arange(parent.size), 2 * parent + source * ~counted, meiosis * counted, counted]
        )[inherited].astype(np.uint32),
        sex=sex,
        sex_mask=pack(in_sex),
        sex_total=in_sex.sum(axis=1),
        family_mask=np.stack([pack((a <= numbers) & (numbers < b)) for a, b in pairwise(first_meiosis)]),
        family=np.repeat(np.arange(len(members)), np.diff(first_person)),
        heirs=np.column_stack([heirs, 2 * parent.reshape(-1, 2)[heirs]]).astype(np.uint32),
        childless=int(np.count_nonzero(offspring[heirs] == 0)),
        childless_mask=pack(np.stack([of_leaf, of_leaf & (gene % 2 == DAM)])),
        parent_mask=np.column_stack([keys, masks]),
    )


def children_of(families: Families, person: int) -> Ints:
    """The gene copies that a person passes on."""
    return families.child_gene[families.first_child[person] : families.first_child[person + 1]]


@inlined
def has_children(families: Families, person: int) -> bool:
    return families.first_child[person] < families.first_child[person + 1]
