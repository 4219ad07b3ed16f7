"""Lists of markers that a user names: `--markers` and `--framework`."""

import difflib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from genomc.errors import InputError, Problem
from genomc.linkage.read.text import numbered_lines
from genomc.linkage.wording import listed
from genomc.tables import find_tables, has_columns, source_name

MarkerList: TypeAlias = str | os.PathLike[str] | Sequence[str]
_HEADERS = ("marker", "markers", "marker name", "name", "locus", "snp")


def read_marker_list(markers: MarkerList) -> list[str]:
    """Names in order, from a list, `A,B,C`, a file of names, or a table with a marker column."""
    if not isinstance(markers, str | os.PathLike):
        return list(markers)
    if isinstance(markers, str) and not os.path.isfile(markers):  # noqa: PTH113 - a long list is no valid Path
        return [name.strip() for name in markers.split(",") if name.strip()]
    for table in find_tables(markers, has_columns(_HEADERS)):
        column = table.column(*_HEADERS) or 0
        return [cells[column] for _, cells in table.rows if cells[column]]
    lines = (line.strip() for _, line in numbered_lines(Path(markers)))
    names = [
        name.strip('"') for line in lines if line[0] != "#" for name in re.split(r"[,;\s]+", line) if name
    ]
    if not names:
        raise InputError(source_name(markers), "the file names no markers. Write one name on each line.")
    return names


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
