"""Saying what a mixture's input file is and what was read from it, without sampling."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from genomc.errors import InputError
from genomc.mixture.evidence import Sample, is_evidence_header, read_evidence
from genomc.mixture.frequencies import is_frequency_header, read_frequencies
from genomc.mixture.kits import detect_kit
from genomc.mixture.panels import kit_file_kind, read_bins, read_kits
from genomc.mixture.profile_file import read_profile
from genomc.mixture.profiles import load_profile
from genomc.mixture.references import MAX_DATABASE_BYTES, is_reference_header, read_references
from genomc.mixture.spelling import is_autosomal
from genomc.mixture.thresholds import dye_thresholds, evidently_cut, looks_stutter_filtered
from genomc.tables import find_tables

_DATABASE_BYTES = 4 * 2**20  # a larger table of people is read the way that `genomc search` reads it
_MOST_LISTED = 12


class FileCheck(NamedTuple):
    kind: str
    read: list[str]
    warnings: list[str]


def check_file(path: Path) -> FileCheck | None:
    """What a file holds, or None if it is no input of a mixture. Raises InputError with all faults."""
    suffix = path.suffix.lower()
    if suffix == ".toml":
        profile = read_profile(path)
        return FileCheck("laboratory profile", [f"'{profile.name}', for the kit {profile.kit}"], [])
    if suffix == ".xml":
        return _frequencies(path)
    if suffix == ".txt" and (kind := kit_file_kind(path)):
        return _kit_file(path, kind)
    readers: dict[Callable[[Sequence[str]], bool], Callable[[Path], FileCheck]] = {
        is_evidence_header: _evidence,
        is_frequency_header: _frequencies,
        is_reference_header: _references,
    }
    tables = find_tables(path, lambda cells: any(test(cells) for test in readers), limit=MAX_DATABASE_BYTES)
    return next((read(path) for test, read in readers.items() if tables and test(tables[0].header)), None)


def _evidence(path: Path) -> FileCheck:
    samples = read_evidence(path)
    calls = [call for s in samples for locus in filter(is_autosomal, s.loci) for call in s.loci[locus]]
    read = [
        f"{_count(len(samples), 'sample')}: {_listed([sample.name for sample in samples])}",
        f"loci: {', '.join(dict.fromkeys(locus for sample in samples for locus in sample.loci))}",
    ]
    if calls:
        heights = [call.height for call in calls]
        off_ladder = sum(call.allele is None for call in calls)
        span = f"{min(heights):g} to {max(heights):g} RFU"
        read.append(
            f"{_count(len(calls), 'autosomal peak')} of {span}, {off_ladder:,} of them off the ladder"
        )
    try:
        return _with_kit(samples, read)
    except InputError as error:  # the file is sound, and an option will settle it
        return FileCheck("evidence", read, [error.problems[0].message])


def _with_kit(samples: list[Sample], read: list[str]) -> FileCheck:
    kits = [detect_kit(sample) for sample in samples]
    warnings = []
    for name, kit in {kit.name: kit for kit in kits}.items():
        group = [sample for sample, its_kit in zip(samples, kits, strict=True) if its_kit is kit]
        profile = load_profile(None, kit)
        thresholds = dye_thresholds(None, profile, kit)
        filtered = looks_stutter_filtered(group[0], group, kit, profile, thresholds)
        read.append(f"kit: {name}" + (", with stutter filtered before export" if filtered else ""))
        if cut := evidently_cut(group, kit, thresholds):
            warnings.append(f"It needs --threshold or your own --profile: {cut} of the bundled profile.")
    return FileCheck("evidence", read, warnings)


def _references(path: Path) -> FileCheck:
    if path.stat().st_size > _DATABASE_BYTES and path.suffix.lower() != ".xlsx":
        from genomc.mixture.database import read_database  # it loads pandas

        database = read_database(path)
        read = [_count(len(database.names), "profile"), f"loci: {', '.join(database.genotypes)}"]
        return FileCheck("references", read, database.notes)
    people = read_references(path)
    typed = Counter(locus for person in people for locus in person.genotypes)
    warnings = [f"{p.name}, {locus}: {note}." for p in people for locus, note in p.notes.items()]
    for person in people:
        if lacking := [locus for locus in typed if locus not in person.genotypes]:
            warnings.append(f"{person.name} is untyped at {', '.join(lacking)}.")
    names = _listed([person.name for person in people])
    read = [f"{_count(len(people), 'profile')}: {names}", f"autosomal loci: {', '.join(typed)}"]
    return FileCheck("references", read, warnings)


def _frequencies(path: Path) -> FileCheck:
    populations = read_frequencies(path)
    read = []
    for population in populations:
        alleles = sum(map(len, population.frequencies.values()))
        floor = max(population.floors.values())
        loci = len(population.frequencies)
        read.append(
            f"{population.name}: {alleles} alleles at {loci} loci; rare-allele floor up to {floor:.4f}"
        )
    return FileCheck("allele frequencies", read, [f"{p.name}: {n}." for p in populations for n in p.notes])


def _kit_file(path: Path, kind: str) -> FileCheck:
    if kind == "panels":
        return FileCheck("GeneMapper panels", [f"{k.name}: {', '.join(k.loci)}" for k in read_kits(path)], [])
    panels = Counter(panel for panel, _ in read_bins(path))
    return FileCheck("GeneMapper bins", [f"{panel}: {count} loci" for panel, count in panels.items()], [])


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}" + "s" * (number != 1)


def _listed(names: list[str]) -> str:
    rest = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
