"""Lists of markers that a user names: `--markers` and `--framework`."""

import difflib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from genomc.errors import InputError, Problem
from genomc.linkage.read.text import token_lines
from genomc.linkage.wording import listed
from genomc.tables import find_tables, has_columns, parse_number

MarkerList: TypeAlias = str | os.PathLike[str] | Sequence[str]
_HEADERS = ("marker", "markers", "marker name", "name", "locus", "snp")


def read_marker_list(markers: MarkerList) -> list[str]:
    """Names in order, from a list, `A,B,C`, a file of names, or a table with a marker column."""
    return [name for name, _, _ in _entries(markers)]


def read_framework(markers: MarkerList) -> tuple[tuple[str, ...], dict[str, float] | None]:
    """The names in map order, and their cM where a table, a `.map` file or lines of name and cM give them."""
    entries = _entries(markers)
    names = tuple(name for name, _, _ in entries)
    if not any(position for _, position, _ in entries):
        return names, None
    positions, problems = {}, []
    for name, position, line in entries:
        if (cm := parse_number(position)) is None:
            problems.append(
                Problem(
                    f"the position of '{name}' is '{position}'. Give cM for every marker, or for none.", line
                )
            )
        else:
            positions[name] = cm
    if problems:
        raise InputError("--framework", problems)
    if not any(positions.values()):
        return names, None
    # Only markers of one linkage group are ever compared, so sorting across groups does no harm.
    return tuple(sorted(names, key=positions.__getitem__)), positions


def _entries(markers: MarkerList) -> list[tuple[str, str, int]]:
    """Each marker's name, its position as written (or nothing), and its line."""
    if isinstance(markers, str) and not os.path.isfile(markers):  # noqa: PTH113 - a long list is no valid Path
        if "," not in markers:
            raise InputError(markers, "no such file. Give a file of marker names, or the names as A,B,C.")
        markers = [name.strip() for name in markers.split(",") if name.strip()]
    if not isinstance(markers, str | os.PathLike):
        return [(name, "", 0) for name in markers]
    path = Path(markers)
    for table in find_tables(path, has_columns(_HEADERS)):
        if not table.rows:
            raise InputError(path.name, "there are no markers under the header.")
        name, cm = table.column(*_HEADERS) or 0, table.column("cm", "position cm", "cm position")
        return [
            (cells[name], "" if cm is None else cells[cm], line) for line, cells in table.rows if cells[name]
        ]
    lines = [(line, [token.strip('"') for token in tokens]) for line, tokens in token_lines(path)]
    if not lines:
        raise InputError(path.name, "the file names no markers. Write one name on each line.")
    if path.suffix.lower() == ".map" and all(len(tokens) >= 3 for _, tokens in lines):
        return [(tokens[1], tokens[2], line) for line, tokens in lines]
    if all(len(tokens) == 2 and parse_number(tokens[1]) is not None for _, tokens in lines):
        return [(name, position, line) for line, (name, position) in lines]
    return [(name, "", line) for line, tokens in lines for name in tokens]


def find_markers(wanted: Sequence[str], names: Sequence[str], option: str) -> list[int]:
    """The index of each wanted name, ignoring case, spaces, underscores and a leading apostrophe."""
    exact = {name: index for index, name in enumerate(names)}
    loose = defaultdict(list)
    for index, name in enumerate(names):
        loose[_key(name)].append(index)
    found: list[int] = []
    problems: list[Problem] = []
    for name in wanted:
        matches = [exact[name]] if name in exact else loose.get(_key(name), [])
        if len(matches) == 1:
            found += matches
        elif len(problems) < 20:
            close = [names[index] for index in matches] or difflib.get_close_matches(name, names[:5000], n=3)
            hint = f"The nearest: {listed(close)}." if close else f"The data have {listed(names, 4)}."
            problems.append(Problem(f"there is no marker '{name}'. {hint}"))
    if twice := [names[index] for index, count in Counter(found).items() if count > 1]:
        problems.append(Problem(f"named more than once: {listed(twice)}."))
    if problems:
        raise InputError(option, problems)
    return found


def _key(name: str) -> str:
    return re.sub(r"^'|[\s_]", "", name).casefold()
