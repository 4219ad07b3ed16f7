"""Reading allele frequencies: a table of alleles by loci, a list of them, or STRidER's CSV and XML."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from genomc.errors import InputError, Problem
from genomc.mixture.alleles import Allele
from genomc.mixture.case import Population
from genomc.mixture.evidence import LOCUS_COLUMNS
from genomc.mixture.spelling import is_autosomal, is_blank, is_locus, is_off_ladder, locus_name, read_allele
from genomc.tables import Row, Table, TableSource, name_key, open_text, parse_number, read_tables

EXPECTED = "a column Allele and a column for each locus, or the columns Marker, Allele and Frequency"
MAX_FREQUENCY_BYTES = 16 * 2**20
_ALLELE_COLUMNS = ("allele", "alleles", "allel")
_VALUE_COLUMNS = ("frequency", "freq", "count", "percent")
_SIZE_ROWS = {"n", "2n", "nalleles", "samplesize"}
# Tables whose rare alleles were raised to a minimum frequency sum to more than 1, most of all at SE33.
_MAX_SUM = 1.3
_ROUNDING = 0.01
_FLOOR_COUNT = 5  # the minimum of five copies that the National Research Council (1996) advises
_ASSUMED_ALLELES = 722  # for a table that gives no sample size: that of Susik et al. (2022)


@dataclass
class _Counts:
    """One population's numbers as written, which may be shares, percentages or counts."""

    name: str
    source: str
    values: dict[str, dict[Allele | str, float]] = field(default_factory=dict)
    typed: dict[str, int] = field(default_factory=dict)
    lines: dict[tuple[str, Allele | str], tuple[int | None, str]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    percent_signs: bool = False

    def add(self, locus: str, label: str, text: str, line: int | None) -> None:
        if not is_autosomal(locus) or not name_key(text):
            return
        value = parse_number(text.removesuffix("%").strip())
        self.percent_signs |= text.endswith("%")
        allele = read_allele(label) or (label if is_off_ladder(label) else None)
        if allele is None:
            self.fault(f"'{label}' is not an allele. Write it like 12 or 9.3, or delete the row.", line)
        elif value is None and name_key(text) == "na":  # R's way to write an empty cell
            return
        elif value is None or not 0 <= value < 1e9:
            self.fault(f"{locus} {label}: '{text}' is not a frequency. Write a number, or nothing.", line)
        elif self.is_new(locus, allele, label, line) and value > 0:
            self.values.setdefault(locus, {})[allele] = value

    def is_new(self, locus: str, allele: Allele | str, label: str, line: int | None) -> bool:
        if (locus, allele) in self.lines:
            first_line, first_label = self.lines[locus, allele]
            where = f"'{first_label}' on line {first_line}" if first_line else f"another at {locus}"
            self.fault(f"allele '{label}' is the same as {where}. Merge the two rows.", line)
            return False
        self.lines[locus, allele] = (line, label)
        return True

    def set_typed(self, locus: str, text: str, line: int | None, *, copies: int = 1) -> None:
        value = parse_number(text)
        if value is not None and 0 <= value < 1e9 and value.is_integer():
            self.typed[locus] = int(value) * copies
        elif not is_blank(text):
            self.fault(f"{locus}: the sample size '{text}' is not a whole number.", line)

    def fault(self, message: str, line: int | None) -> None:
        if Problem(message, line) not in self.problems[-50:]:
            self.problems.append(Problem(message, line))

    def population(self) -> Population:
        totals = {locus: sum(values.values()) for locus, values in self.values.items()}
        unit = self._unit(sorted(totals.values()))
        frequencies = {}
        for locus, values in self.values.items():
            if unit is None:
                self.typed[locus] = max(self.typed.get(locus, 0), round(totals[locus]))
            scale = unit or self.typed[locus]
            share = totals[locus] / scale
            if share > _MAX_SUM or share < 0.02 or (unit is None and any(v % 1 for v in values.values())):
                message = f"the values of {locus} sum to {totals[locus]:g}, unlike frequencies, percentages"
                self.fault(f"{message} or counts. Use one of these throughout.", None)
            elif share < 1 - _ROUNDING:
                self.notes.append(f"{locus} sums to only {share:.3f}; the rest goes to alleles not listed")
            else:
                scale = totals[locus]
                if share > 1 + _ROUNDING:
                    self.notes.append(f"{locus} sums to {share:.3f}, and was rescaled to 1")
            frequencies[locus] = {a: v / scale for a, v in values.items() if isinstance(a, Allele)}
        if self.problems:
            raise InputError(self.source, self.problems)
        typed = {locus: self.typed[locus] for locus in frequencies if self.typed.get(locus)}
        return make_population(self.name, frequencies, typed, self.notes)

    def _unit(self, totals: list[float]) -> float | None:
        """What a whole locus sums to: 1 or 100, or None for counts."""
        if not totals or (totals[len(totals) // 2] <= _MAX_SUM and not self.percent_signs):
            return 1
        whole = [value.is_integer() for values in self.values.values() for value in values.values()]
        if self.percent_signs or sum(whole) < 0.9 * len(whole) or all(abs(t - 100) <= 3 for t in totals):
            self.notes.append("the values were read as percentages")
            return 100
        self.notes.append("the values were read as counts")
        return None


def make_population(
    name: str, frequencies: dict[str, dict[Allele, float]], typed: dict[str, int], notes: Sequence[str] = ()
) -> Population:
    """A population whose floor is five copies among the alleles `typed` at each locus."""
    floors = {locus: min(_FLOOR_COUNT / typed.get(locus, _ASSUMED_ALLELES), 0.5) for locus in frequencies}
    if len(typed) < len(frequencies):
        floor = f"{_FLOOR_COUNT}/{_ASSUMED_ALLELES}"
        notes = [*notes, f"no row N gives the number of alleles typed, so the rare-allele floor is {floor}"]
    return Population(name, frequencies, floors, typed, tuple(notes))


def read_frequencies(source: TableSource) -> list[Population]:
    """Every population in a file: one for each sheet, STRidER origin or value of a Population column."""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".xml":
        found = _strider_xml(Path(source))
    else:
        tables = read_tables(source, is_frequency_header, EXPECTED, limit=MAX_FREQUENCY_BYTES)
        found = [counts for table in tables for counts in _table_counts(table, several=len(tables) > 1)]
    populations = [population for counts in found if (population := counts.population()).frequencies]
    if not populations:
        name = found[0].source if found else Path(str(source)).name
        raise InputError(name, f"there are no frequencies of autosomal loci. Expected {EXPECTED}.")
    return populations


def is_frequency_header(cells: Sequence[str]) -> bool:
    keys = [name_key(cell) for cell in cells]
    if any(name_key(name) in keys for name in LOCUS_COLUMNS):
        return any(key in _ALLELE_COLUMNS for key in keys) and any(key in _VALUE_COLUMNS for key in keys)
    unnamed_corner = len(keys) > 2 and not keys[0] and all(map(is_locus, filter(None, keys)))
    return unnamed_corner or (
        len(list(filter(None, keys))) > 1 and any(key in _ALLELE_COLUMNS for key in keys)
    )


def _table_counts(table: Table, *, several: bool) -> list[_Counts]:
    name = table.sheet if several and table.sheet else Path(table.name).stem
    if table.column(*LOCUS_COLUMNS) is not None:
        return _listed(table, name)
    if table.title and is_locus(table.title[-1].cells[0]) and not any(map(is_locus, table.header)):
        return _strider_blocks(table)
    return [_alleles_by_loci(table, name)]


def _alleles_by_loci(table: Table, name: str) -> _Counts:
    counts = _Counts(name, table.name)
    first = next((index for index, key in enumerate(table.keys) if key in _ALLELE_COLUMNS), 0)
    loci: dict[str, int] = {}
    for index, key in enumerate(table.keys):
        if index == first or key in _ALLELE_COLUMNS or not any(row.cells[index] for row in table.rows):
            continue
        if not is_locus(key) and not any(parse_number(row.cells[index]) for row in table.rows):
            counts.notes.append(f"column '{table.header[index]}' holds no numbers, and was not used")
        elif not key:
            counts.fault(
                f"column {index + 1} has numbers but no name. Is there a decimal comma?", table.header_line
            )
        elif loci.setdefault(locus_name(key), index) != index:
            counts.fault(f"two columns are {locus_name(key)}. Remove one.", table.header_line)
    for line, cells in table.rows:
        label = cells[first]
        if name_key(label) in _SIZE_ROWS:
            for locus, index in loci.items():
                counts.set_typed(locus, cells[index], line)
        elif name_key(label) not in (*_ALLELE_COLUMNS, "total", "sum"):
            allele = read_allele(label)
            if allele is None or counts.is_new("", allele, label, line):
                for locus, index in loci.items():
                    counts.add(locus, label, cells[index], line)
    return counts


def _listed(table: Table, name: str) -> list[_Counts]:
    locus, allele, value = (
        table.column(*names) for names in (LOCUS_COLUMNS, _ALLELE_COLUMNS, _VALUE_COLUMNS)
    )
    assert locus is not None and allele is not None and value is not None
    group, size = table.column("Population"), table.column("N")
    found: dict[str, _Counts] = {}
    for line, cells in table.rows:
        population = name if group is None else cells[group]
        counts = found.setdefault(population, _Counts(population, table.name))
        if not population or not cells[locus]:
            counts.fault("the row has no marker or no population. Fill it in, or delete the row.", line)
        counts.add(locus_name(cells[locus]), cells[allele], cells[value], line)
        if size is not None:
            counts.set_typed(locus_name(cells[locus]), cells[size], line)
    return list(found.values()) or [_Counts(name, table.name)]


def _strider_blocks(table: Table) -> list[_Counts]:
    """For each locus: its name, a header of origins, the number of people typed, then its alleles."""
    found: dict[str, _Counts] = {}
    locus = locus_name(table.title[-1].cells[0])
    origins: list[str] = []
    for line, (label, *cells) in [Row(table.header_line, table.header), *table.stream(ragged=True)]:
        if name_key(label) in _ALLELE_COLUMNS:
            origins = cells
        elif not any(cells) and re.match("[A-Za-z]", label):
            locus = locus_name(label)
        else:
            for origin, text in _filled(origins, cells):
                counts = found.setdefault(origin, _Counts(origin, table.name))
                if not origin:
                    counts.fault("the row has more cells than there are origins above it.", line)
                elif name_key(label) in ("", "n"):
                    counts.set_typed(locus, text, line, copies=2)
                else:
                    counts.add(locus, label, text, line)
    return list(found.values()) or [_Counts(table.name, table.name)]


def _filled(names: list[str], cells: list[str]) -> Iterator[tuple[str, str]]:
    return ((names[i] if i < len(names) else "", cell) for i, cell in enumerate(cells) if cell)


def _strider_xml(path: Path) -> list[_Counts]:
    with open_text(path) as file:
        text = file.read(MAX_FREQUENCY_BYTES + 1)
    if len(text) > MAX_FREQUENCY_BYTES:
        raise InputError(path.name, f"the file is over the limit of {MAX_FREQUENCY_BYTES // 2**20} MiB.")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        message = "the file is not well-formed XML. Download it from STRidER again."
        raise InputError(path.name, [Problem(message, error.position[0])]) from None
    if root.find(".//marker") is None:
        message = f"XML is read only as STRidER's frequencies, and this <{root.tag}> has no <marker>."
        raise InputError(path.name, f"{message} Kits are bundled, or come from GeneMapper panels and bins.")
    found: dict[str, _Counts] = {}
    for marker in root.iter("marker"):
        locus = locus_name(marker.findtext("name", ""))
        for origin in marker.iter("origin"):
            name = origin.get("name", path.stem)
            counts = found.setdefault(name, _Counts(name, path.name))
            counts.set_typed(locus, origin.get("n", ""), None, copies=2)
            for entry in origin.iter("frequency"):
                counts.add(locus, entry.get("allele", ""), (entry.text or "").strip(), None)
    return list(found.values())
