"""Marker positions from `.map` files, and what a chromosome's name says about inheritance."""

from dataclasses import replace
from pathlib import Path

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import Dataset, Marker
from genomc.linkage.read.text import token_lines
from genomc.linkage.wording import counted, listed
from genomc.tables import parse_number


def chromosome_key(chromosome: str | None) -> str:
    return (chromosome or "").upper().removeprefix("CHR")


def locate(marker: Marker, chromosome: str, *, cm: float | None = None, bp: float | None = None) -> Marker:
    """The marker at this place. Chromosome 0 and base pair 0 are PLINK's way to say unknown."""
    return replace(
        marker,
        chromosome=None if chromosome in ("", "0", ".") else chromosome,
        cm=cm,
        bp=int(bp) if bp and 0 < bp < 2**62 else None,
        x_linked=marker.x_linked or chromosome_key(chromosome) == "X",
    )


def add_positions(dataset: Dataset, path: Path) -> Dataset:
    """Read chromosome, name and cM (MERLIN) or chromosome, cM and name (Mega2, SwiftLink).

    A fourth and last column is base pairs, as in PLINK; MERLIN's sex-specific maps have five columns.
    """
    index = {name: number for number, name in enumerate(dataset.names)}
    markers = list(dataset.markers)
    problems, unknown = [], []
    for number, (line, tokens) in enumerate(token_lines(path)):
        if len(tokens) < 3:
            problems.append(Problem("expected a chromosome, a marker name and a position.", line))
            continue
        chromosome, name, position = tokens[:3]
        if name not in index and position in index:
            name, position = position, name
        cm = parse_number(position)
        if name not in index:
            if number > 0 or cm is not None:
                unknown.append(name)
        elif cm is None:
            problems.append(
                Problem(f"the position of '{name}' is '{position}', which is not a number.", line)
            )
        else:
            bp = parse_number(tokens[3]) if len(tokens) == 4 else None
            markers[index[name]] = locate(markers[index[name]], chromosome, cm=cm, bp=bp)
    if problems:
        raise InputError(path.name, problems)
    note = f"{path.name} lists {counted(len(unknown), 'marker')} without genotypes: {listed(unknown)}."
    return replace(dataset, markers=tuple(markers), notes=dataset.notes + ((note,) if unknown else ()))
