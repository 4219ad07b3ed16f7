"""From a file's rows of id, sire and dam to a checked pedigree."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import Finding
from genomc.linkage.limits import check_size
from genomc.linkage.pedigree import FEMALE, MALE, NO_PARENT, UNKNOWN_SEX, Pedigree
from genomc.linkage.read.text import plain_number
from genomc.linkage.wording import counted, listed

_NO_PARENT_LABELS = frozenset(
    {"", "0", ".", "*", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
)
SEX_CODES = {
    **dict.fromkeys(("1", "m", "male"), MALE),
    **dict.fromkeys(("2", "f", "female"), FEMALE),
    **dict.fromkeys((*_NO_PARENT_LABELS, "-9", "x", "u", "h", "both", "hermaphrodite"), UNKNOWN_SEX),
}
_ROLES = (("sire", MALE, "female"), ("dam", FEMALE, "male"))


class PersonRow(NamedTuple):
    """One person as a file gives them. An unknown parent is the empty string."""

    line: int
    family: str
    id: str
    sire: str
    dam: str
    sex: int

    @property
    def name(self) -> str:
        return f"'{self.id}' of family '{self.family}'" if self.family else f"'{self.id}'"


class People(NamedTuple):
    pedigree: Pedigree
    place: NDArray[np.intp]
    """Where each of the file's rows stands in the pedigree."""
    notes: tuple[str, ...]
    findings: tuple[Finding, ...]


def parent_label(text: str) -> str:
    return "" if plain_number(text).casefold() in _NO_PARENT_LABELS else text


def standard_row(line: int, fields: Sequence[str], problems: list[Problem]) -> PersonRow:
    """Family, id, sire, dam and sex, as LINKAGE, MERLIN and PLINK all write them."""
    family, person, sire, dam, sex = fields
    if sex.casefold() not in SEX_CODES:
        message = f"the sex of '{person}' is '{sex}'. Write 1 for male, 2 for female or 0 for unknown."
        problems.append(Problem(message, line))
    return PersonRow(
        line,
        family,
        person,
        parent_label(sire),
        parent_label(dam),
        SEX_CODES.get(sex.casefold(), UNKNOWN_SEX),
    )


def build_pedigree(
    source: str,
    rows: Sequence[PersonRow],
    problems: Sequence[Problem] = (),
    *,
    rowless: Collection[str] = (),
    shared_parents: bool = False,
) -> People:
    """Check the rows, complete lone parents with an untyped mate, and put parents before children.

    The reader's own `problems` are raised together with those found here. `rowless` names the parents that
    may lack a row, and with `shared_parents` a parent may belong to another family than its child.
    """
    check_size(source, people=len(rows))
    problems = list(problems)
    if not rows and not problems:
        raise InputError(source, "the file lists no people.")
    people = list(rows)
    parents = _link_parents(people, problems, rowless, shared_parents)
    implied = [person.id for person in people[len(rows) :]]
    sex, findings = _settle_sex(people, parents, problems)
    lone = _add_mates(people, parents, sex)
    order = _parents_first(people, parents, problems)
    if problems:
        raise InputError(source, sorted(problems, key=lambda problem: problem.line or 0))

    place = np.argsort(order)
    links = np.array(parents, dtype=np.intp)[order]
    sire, dam = np.where(links == NO_PARENT, NO_PARENT, place[links]).astype(np.int32).T
    pedigree = Pedigree(
        ids=tuple(people[index].id for index in order),
        families=tuple(people[index].family for index in order),
        sire=sire.copy(),
        dam=dam.copy(),
        sex=np.array(sex, dtype=np.int8)[order],
        added=order >= len(rows),
        lines=np.array([person.line for person in people], dtype=np.int32)[order],
    )
    notes = []
    if lone:
        names = listed(pedigree.labels[place[child]] for child in lone)
        notes.append(
            f"Only one parent is known for {names}. Each other parent is a separate untyped founder."
        )
    if implied:
        message = (
            f"{counted(len(implied), 'parent')} without a row, taken as untyped and unrelated: "
            f"{listed(implied)}."
        )
        findings.append(Finding("parent without a row", message, people=tuple(implied)))
    return People(pedigree, place[: len(rows)], tuple(notes), tuple(findings))


def _link_parents(
    people: list[PersonRow], problems: list[Problem], rowless: Collection[str], shared_parents: bool
) -> list[list[int]]:
    """The index of each person's sire and dam. Parents that may lack a row are appended to `people`."""
    index: dict[tuple[str, str], int] = {}
    namesakes = defaultdict(list)
    for number, person in enumerate(people):
        first = index.setdefault((person.family, person.id), number)
        if first == number:
            namesakes[person.id].append(number)
        else:
            message = (
                f"the id {person.name} is already used on line {people[first].line}. "
                "Give each person one row."
            )
            problems.append(Problem(message, person.line))
    ids_are_global = shared_parents and len(namesakes) == len(index)

    def find(child: PersonRow, role: str, parent: str) -> int:
        if not parent:
            return NO_PARENT
        if (child.family, parent) in index:
            return index[child.family, parent]
        if (
            shared_parents
            and len(namesakes[parent]) == 1
            and (ids_are_global or not people[namesakes[parent][0]].family)
        ):
            return namesakes[parent][0]
        if parent not in rowless:
            message = (
                f"{role} '{parent}' of {child.name} has no row. Add one, or write 0 for an unknown parent."
            )
            problems.append(Problem(message, child.line))
            return NO_PARENT
        index[child.family, parent] = len(people)
        namesakes[parent].append(len(people))
        people.append(PersonRow(child.line, child.family, parent, "", "", UNKNOWN_SEX))
        return len(people) - 1

    return [[find(child, "sire", child.sire), find(child, "dam", child.dam)] for child in people]


def _settle_sex(
    people: Sequence[PersonRow], parents: Sequence[list[int]], problems: list[Problem]
) -> tuple[list[int], list[Finding]]:
    """Hold each recorded sex to the person's role as a parent, and take an unrecorded one from that role."""
    selfed = {sire for sire, dam in parents if sire == dam != NO_PARENT}
    sires, dams = ({pair[side] for pair in parents} for side in range(2))
    sex = [person.sex for person in people]
    for side, (role, expected, other) in enumerate(_ROLES):
        children = defaultdict(list)
        for child, pair in zip(people, parents, strict=True):
            children[pair[side]].append(child)
        for parent in children.keys() - selfed - {NO_PARENT}:
            both = parent in sires and parent in dams
            if people[parent].sex == UNKNOWN_SEX:
                sex[parent] = UNKNOWN_SEX if both else expected
            elif people[parent].sex != expected:
                first, *others = children[parent]
                message = (
                    f"{role} '{people[parent].id}' of {first.name}"
                    + (f" (and of {listed(child.id for child in others)})" if others else "")
                    + f" is recorded as {other} on line {people[parent].line}. "
                    "Are the sire and dam columns swapped?"
                    + (" A plant that is both sire and dam has sex 0." if both else "")
                )
                problems.append(Problem(message, first.line))
    sexed = tuple(people[parent].id for parent in sorted(selfed) if sex[parent] != UNKNOWN_SEX)
    for parent in selfed:
        sex[parent] = UNKNOWN_SEX
    message = f"Read as selfed, although a sex is recorded: {listed(sexed)}."
    return sex, [Finding("selfing", message, people=sexed)] if sexed else []


def _add_mates(people: list[PersonRow], parents: list[list[int]], sex: list[int]) -> list[int]:
    """Give each child of a lone parent its own second parent: sharing one would invent full siblings."""
    lone = [child for child, pair in enumerate(parents) if pair.count(NO_PARENT) == 1]
    taken = Counter((person.family, person.id) for person in people)
    for child in lone:
        side = parents[child].index(NO_PARENT)
        role, mate_sex, _ = _ROLES[side]
        label = f"{role} of {people[child].id}"
        while taken[people[child].family, label]:
            label += "'"
        parents[child][side] = len(people)
        people.append(PersonRow(people[child].line, people[child].family, label, "", "", mate_sex))
        parents.append([NO_PARENT, NO_PARENT])
        sex.append(mate_sex)
    return lone


def _parents_first(
    people: Sequence[PersonRow], parents: Sequence[list[int]], problems: list[Problem]
) -> NDArray[np.intp]:
    """The file's order where that already does; otherwise by family and generation."""
    if all(max(pair) < child for child, pair in enumerate(parents)):
        return np.arange(len(people))
    graph = {child: set(pair) - {NO_PARENT} for child, pair in enumerate(parents)}
    for _ in range(20):
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1]
            descent = " → ".join(f"'{people[person].id}'" for person in cycle)
            message = (
                f"{people[cycle[0]].name} is their own ancestor (parent → child: {descent}). "
                "Correct one of these rows."
            )
            problems.append(Problem(message, people[cycle[0]].line))
            graph[cycle[1]].discard(cycle[0])
        else:
            depth, family = [0] * len(people), [0] * len(people)
            first_row: dict[str, int] = {}
            for person in people:
                first_row.setdefault(person.family, len(first_row))
            for child in order:
                depth[child] = max((depth[parent] + 1 for parent in graph[child]), default=0)
                family[child] = max([first_row[people[child].family], *(family[p] for p in graph[child])])
            return np.lexsort((depth, family))
    return np.arange(len(people))
