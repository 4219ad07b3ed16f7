"""A laboratory's own kit, from GeneMapper's panels and bins files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from genomc.errors import InputError, Problem
from genomc.mixture.alleles import Allele
from genomc.mixture.evidence import dye_letter
from genomc.mixture.kits import Kit, KitLocus
from genomc.mixture.spelling import is_autosomal, locus_name, read_allele
from genomc.tables import Row, name_key, open_text, parse_number

MAX_KIT_CHARACTERS = 16 * 2**20


def read_kits(panels: str | os.PathLike[str], bins: str | os.PathLike[str] | None = None) -> list[Kit]:
    """A kit for each panel in a panels file. Without `bins`, that file is found beside it by name."""
    path = Path(panels)
    ladders = read_bins(bins_beside(path) if bins is None else Path(bins))
    kits: dict[str, dict[str, KitLocus]] = {}
    problems = []
    panel = None
    for line, cells in _rows(path):
        if name_key(cells[0]) == "panel":
            panel = cells[1]
        elif panel is not None:
            # The columns: marker, dye, least and greatest size, control alleles, repeat length.
            locus, dye, repeat = locus_name(cells[0]), dye_letter(cells[1]), parse_number(cells[5])
            ladder = ladders.get((panel, locus), {})
            if dye is None:
                problems.append(Problem(f"'{cells[1]}' is not a dye. Write its colour, such as blue.", line))
            elif is_autosomal(locus) and repeat not in (2, 3, 4, 5, 6):
                problems.append(
                    Problem(f"{locus}: the repeat length '{cells[5]}' must be 2 to 6 bases.", line)
                )
            elif is_autosomal(locus) and not ladder:
                message = (
                    f"the bins file has no alleles for {locus} of panel '{panel}'. Export both files again."
                )
                problems.append(Problem(message, line))
            else:
                kits.setdefault(panel, {})[locus] = KitLocus(dye, int(repeat or 0), ladder)
    if problems or not kits:
        raise InputError(
            path.name, problems or "no line starts with 'Panel'. Is this a GeneMapper panels file?"
        )
    return [Kit(name, loci) for name, loci in kits.items()]


def kit_file_kind(path: Path) -> str | None:
    """`panels` or `bins` for GeneMapper's files of that kind, and None for any other text."""
    with open_text(path) as file:
        head = file.read(2**14)
    kinds = {"bins": r"^Marker Name\t[^\t\n]+\t*$", "panels": r"^Panel\t[^\t\n]+(\t[^\t\n]*)?\t*$"}
    return next((kind for kind, line in kinds.items() if re.search(line, head, re.M | re.I)), None)


def bins_beside(panels: Path) -> Path:
    wanted = name_key(panels.name).replace("panels", "panel").replace("panel", "bin")
    for path in sorted(panels.parent.iterdir()):
        if path != panels and name_key(path.name).replace("bins", "bin") == wanted:
            return path
    raise InputError(panels.name, "no bins file lies beside it. Name it as this file, with Bins for Panels.")


def read_bins(path: Path) -> dict[tuple[str, str], dict[Allele, float]]:
    ladders: dict[tuple[str, str], dict[Allele, float]] = {}
    problems = []
    panel, locus = "", None
    for line, (first, second, *_) in _rows(path):
        if name_key(first) == "panelname":
            panel, locus = second, None
        elif name_key(first) == "markername":
            locus = locus_name(second)
        elif locus is not None and (allele := read_allele(first)):
            size = parse_number(second)
            if size is None or not 0 < size < 2000:
                problems.append(Problem(f"{locus} {first}: '{second}' is not a size in bases.", line))
            else:
                ladders.setdefault((panel, locus), {})[allele] = size
    if problems:
        raise InputError(path.name, problems)
    return ladders


def _rows(path: Path) -> Iterator[Row]:
    """These files are not tables: each line's first cell says what the line is."""
    with open_text(path) as file:
        text = file.read(MAX_KIT_CHARACTERS + 1)
    if len(text) > MAX_KIT_CHARACTERS:
        raise InputError(path.name, f"the file is over the limit of {MAX_KIT_CHARACTERS // 2**20} MiB.")
    for number, line in enumerate(text.split("\n"), start=1):
        cells = [cell.strip(' "') for cell in line.split("\t")] + [""] * 5
        if any(cells) and not cells[0].startswith("#"):
            yield Row(number, cells)
