"""Who descends from whom, as plain arrays under the user's own labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

NO_PARENT = -1
UNKNOWN_SEX, MALE, FEMALE = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Pedigree:
    """People in an order that puts parents before their children.

    A person has two parents or none. `sire == dam` is selfing, and a plant may be the sire of one child
    and the dam of another, so the sex of a meiosis is the parent's role and not `sex`.
    """

    ids: tuple[str, ...]
    families: tuple[str, ...]
    """The family label of each person; empty where the file has none."""
    sire: NDArray[np.int32]
    dam: NDArray[np.int32]
    sex: NDArray[np.int8]
    added: NDArray[np.bool_]
    """People with no row in the file: the missing mate of a lone parent, or the parents of a cross."""
    lines: NDArray[np.int32] | None = None
    """Each person's line in the pedigree's file, for messages."""

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """A unique name for each person: the id, as `family:id` where ids repeat between families."""
        if len(set(self.ids)) == len(self.ids):
            return self.ids
        return tuple(f"{family}:{person}" for family, person in zip(self.families, self.ids, strict=True))

    @property
    def is_founder(self) -> NDArray[np.bool_]:
        return self.sire == NO_PARENT

    @property
    def parents(self) -> NDArray[np.int32]:
        """(person, side): the sire on side 0 and the dam on side 1."""
        return np.stack([self.sire, self.dam], axis=1)

    @cached_property
    def components(self) -> tuple[NDArray[np.intp], ...]:
        """The people of each connected piece, in pedigree order. Pieces are independent given the map."""
        children = np.flatnonzero(~self.is_founder)
        links = coo_array(
            (np.ones(2 * children.size), (np.repeat(children, 2), self.parents[children].ravel())),
            shape=(len(self), len(self)),
        )
        piece = connected_components(links, directed=False)[1]
        people = np.argsort(piece, kind="stable")
        return tuple(np.split(people, np.flatnonzero(np.diff(piece[people])) + 1))

    @property
    def loops(self) -> int:
        """Independent cycles of the graph that joins each couple to its two members and its children."""
        couples = np.unique(self.parents[~self.is_founder], axis=0)
        edges = int((~self.is_founder).sum()) + len(couples) + int((couples[:, 0] != couples[:, 1]).sum())
        return edges - len(self) - len(couples) + len(self.components)
