"""Choosing populations: the bundled NIST and FBI ones by name, or any in a user's file."""

import json
import os
from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TypeAlias

from genomc.errors import InputError
from genomc.mixture.case import Population
from genomc.mixture.frequencies import make_population, read_frequencies
from genomc.mixture.spelling import read_allele
from genomc.tables import TableSource, name_key

PopulationChoice: TypeAlias = "TableSource | Population"
MAX_POPULATIONS = 16


def load_populations(choices: Sequence[PopulationChoice] = ()) -> list[Population]:
    """The populations chosen, or with no choice the four of NIST.

    A choice is a bundled name, `nist` or `fbi` for all of those, a table, or `FILE#NAME` for one of a file's.
    """
    chosen: dict[str, Population] = {}
    for population in (population for choice in choices or ["nist"] for population in _load(choice)):
        if chosen.setdefault(population.name, population) != population:
            raise InputError("--frequencies", f"two tables are both called '{population.name}'. Rename one.")
    if len(chosen) > MAX_POPULATIONS:
        advice = f"The limit is {MAX_POPULATIONS}: choose from a file with FILE#NAME"
        raise InputError(
            "--frequencies", f"there are {len(chosen)} populations. {advice}: {', '.join(chosen)}."
        )
    return list(chosen.values())


def split_choice(choice: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file and the part of it that `FILE#PART` names. A file whose own name holds a `#` is left whole."""
    file, mark, part = os.fspath(choice).rpartition("#")
    # os.path, unlike pathlib, answers for a name too long to be a file's.
    return (Path(file), part) if mark and os.path.isfile(file) else (Path(choice), None)  # noqa: PTH113


def _load(choice: PopulationChoice) -> list[Population]:
    if isinstance(choice, Population):
        return [choice]
    if not isinstance(choice, str | os.PathLike):
        return read_frequencies(choice)
    key = name_key(os.fspath(choice))
    named = [name for name in _bundled_counts() if key in (name_key(name), name.partition("-")[0])]
    if named and isinstance(choice, str):
        return [_bundled(name) for name in named]
    path, part = split_choice(choice)
    if not path.suffix and not path.exists():
        names = ", ".join(_bundled_counts())
        raise InputError(
            "--frequencies", f"'{path.name}' is neither a file nor a bundled population: {names}."
        )
    populations = read_frequencies(path)
    matching = [p for p in populations if part is None or name_key(p.name) == name_key(part)]
    if not matching:
        names = ", ".join(population.name for population in populations)
        raise InputError(path.name, f"it has no population '{part}'. There are: {names}.")
    return matching


@cache
def _bundled_counts() -> dict[str, dict[str, dict[str, int]]]:
    file = resources.files("genomc.mixture") / "data" / "populations.json"
    return dict(json.loads(file.read_bytes())["counts"])


def _bundled(name: str) -> Population:
    loci = _bundled_counts()[name]
    typed = {locus: sum(counts.values()) for locus, counts in loci.items()}
    frequencies = {
        locus: {allele: n / typed[locus] for label, n in counts.items() if (allele := read_allele(label))}
        for locus, counts in loci.items()
    }
    return make_population(name, frequencies, typed)
