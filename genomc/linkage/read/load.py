"""The one way in: files or DataFrames to a data set."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import Dataset
from genomc.linkage.read.crimap import read_crimap
from genomc.linkage.read.files import Kind, companion, kind_of, stem_of
from genomc.linkage.read.linkage_format import read_linkage
from genomc.linkage.read.merge import merge
from genomc.linkage.read.merlin import read_merlin
from genomc.linkage.read.pedigree_table import headerless_rows, is_pedigree_header
from genomc.linkage.read.people import build_pedigree
from genomc.linkage.read.plink import read_bed, read_ped
from genomc.linkage.read.positions import add_positions, chromosome_key
from genomc.linkage.read.rqtl import is_chromosome_row, read_cross
from genomc.linkage.read.selection import MarkerList, find_markers, read_marker_list
from genomc.linkage.read.sex_linkage import settle_sex_linkage
from genomc.linkage.read.sheet import is_genotype_header, read_sheet
from genomc.linkage.read.vcf import read_vcf
from genomc.tables import Table, TableSource, find_tables, read_table, source_name

DataSource: TypeAlias = "TableSource | Dataset"

_DESCRIPTIONS = (Kind.PARAMETERS, Kind.ITEMS)
# The genotype file that each companion belongs to.
_OWNER = {
    **dict.fromkeys((*_DESCRIPTIONS, Kind.POSITIONS, Kind.FREQUENCIES), Kind.PEDIGREE),
    **dict.fromkeys((Kind.BIM, Kind.FAM), Kind.BED),
}


def read_dataset(
    sources: DataSource | Sequence[DataSource],
    *,
    pedigree: TableSource | None = None,
    markers: MarkerList | None = None,
    x_linked: bool = False,
) -> Dataset:
    """Read a pedigree and its genotypes.

    `sources` are LINKAGE, CRI-MAP, MERLIN, PLINK, VCF, R/qtl or spreadsheet files, DataFrames laid out as
    the last two, or a `Dataset`. Companion files are found by name, and several genotype files are merged.
    `pedigree` is the table of id, sire and dam for a VCF or a bare genotype table. `markers` keeps only the
    named markers, and `x_linked` says that the markers lie on the X chromosome.

    Raises InputError with every fault that one pass can find.
    """
    many = isinstance(sources, Sequence) and not isinstance(sources, str)
    given = [_as_path(source) for source in (sources if many else [sources])]  # type: ignore[union-attr]
    if not given:
        raise InputError("input", "no genotype file was given.")
    unread = [source for source in given if not isinstance(source, Dataset)]
    parts = [
        (name, settle_sex_linkage(part, declared=x_linked))
        for name, part in _read_all(unread, None if pedigree is None else _as_path(pedigree))
    ]
    parts += [
        ("the data set", settle_sex_linkage(source, declared=True) if x_linked else source)
        for source in given
        if isinstance(source, Dataset)
    ]
    dataset = merge([part for _, part in parts], [name for name, _ in parts])
    if markers is not None:
        dataset = _keep(dataset, read_marker_list(markers))
    uniparental = [chromosome_key(marker.chromosome) in ("Y", "M", "MT") for marker in dataset.markers]
    dataset = dataset.set_aside(np.array(uniparental, dtype=bool), "on the Y chromosome or mitochondrial")
    return dataset.set_aside(dataset.typed[:, ~dataset.certain].sum(axis=1) == 0, "no genotypes")


def is_map_file(path: str | os.PathLike[str]) -> bool:
    """Whether the file looks like input to `genomc map`, sound or not."""
    try:
        if kind_of(Path(path)) is not Kind.TABLE:
            return True
        return bool(find_tables(path, is_pedigree_header)) or _cross_table(path) is not None
    except InputError:
        return False


def _as_path(source: DataSource) -> DataSource:
    return Path(source) if isinstance(source, str | os.PathLike) else source


def _read_all(sources: Sequence[TableSource], pedigree: TableSource | None) -> Iterator[tuple[str, Dataset]]:
    files = {source: kind_of(source) for source in sources if isinstance(source, Path)}
    tables = [source for source in sources if not isinstance(source, Path)]
    tables += [path for path, kind in files.items() if kind is Kind.TABLE]
    if pedigree is None and Kind.VCF in files.values():
        beside = [*tables, *(path for path, kind in files.items() if kind is Kind.FAM)]
        if len(beside) == 1:
            pedigree, tables = beside[0], []
            files = {path: kind for path, kind in files.items() if path is not pedigree}
    for path, kind in list(files.items()):
        if (
            kind in _OWNER
            and not (kind is Kind.POSITIONS and len(sources) > 1)
            and _OWNER[kind] not in files.values()
        ):
            owner = companion(path, [_OWNER[kind]], files)
            if owner is None:
                raise InputError(
                    path.name, f"this {kind.value} holds no genotypes. Give its {_OWNER[kind].value} too."
                )
            files[owner] = _OWNER[kind]

    used: set[Path] = set()
    needs_pedigree = bool(tables) or Kind.VCF in files.values()
    if pedigree is not None and not needs_pedigree:
        raise InputError(
            "--pedigree", "these files hold their own pedigree. The option is for a VCF or a genotype table."
        )
    for table in tables:
        yield source_name(table), _with_sources(_read_table(table, pedigree), [table, pedigree], used)
    for path, kind in files.items():
        if kind not in _OWNER and kind is not Kind.TABLE:
            yield path.name, _with_sources(*_read_file(path, files, pedigree), used)
    if spare := [path for path in files if path not in used]:
        raise InputError(
            spare[0].name,
            f"this {files[spare[0]].value} belongs to none of the genotype files. Leave it out.",
        )


def _with_sources(dataset: Dataset, sources: Sequence[TableSource | None], used: set[Path]) -> Dataset:
    paths = tuple(source for source in sources if isinstance(source, Path))
    used.update(paths)
    return replace(dataset, sources=paths)


def _read_file(
    path: Path, files: dict[Path, Kind], pedigree: TableSource | None
) -> tuple[Dataset, Sequence[TableSource | None]]:
    """The data set in one genotype file, and every file that went into it."""

    def required(kind: Kind) -> Path:
        found = companion(path, [kind], files)
        if found is None:
            raise InputError(
                path.name,
                f"its {kind.value} is missing. Put {stem_of(path)}{kind.value.split()[0]} beside it.",
            )
        return found

    if files[path] is Kind.BED:
        bim, fam = required(Kind.BIM), required(Kind.FAM)
        return read_bed(path, bim, fam), [path, bim, fam]
    if files[path] is Kind.VCF:
        pedigree = companion(path, [Kind.TABLE, Kind.FAM], {}) if pedigree is None else pedigree
        if pedigree is None:
            raise InputError(
                path.name, "a VCF holds no pedigree. Give --pedigree, a table of id, sire and dam."
            )
        return read_vcf(path, pedigree), [path, pedigree]

    positions = companion(path, [Kind.POSITIONS], files)
    description = frequencies = None
    if files[path] is Kind.CRIMAP:
        dataset = read_crimap(path)
    elif description := companion(path, _DESCRIPTIONS, files):
        if kind_of(description) is Kind.PARAMETERS:
            dataset = read_linkage(path, description)
        else:
            frequencies = companion(path, [Kind.FREQUENCIES], files)
            dataset = read_merlin(path, description, frequencies)
    elif positions:
        return read_ped(path, positions), [path, positions]
    else:
        message = (
            "nothing describes its columns. Give its .dat file (LINKAGE, MERLIN) or .map file (PLINK), "
            f"or put {stem_of(path)}.dat beside it."
        )
        raise InputError(path.name, message)
    return add_positions(dataset, positions) if positions else dataset, [
        path,
        description,
        positions,
        frequencies,
    ]


def _cross_table(source: TableSource) -> Table | None:
    """The table under an R/qtl chromosome row that follows its row of names."""
    return next((table for table in find_tables(source, is_chromosome_row) if table.title), None)


def _read_table(source: TableSource, pedigree: TableSource | None) -> Dataset:
    if pedigree is not None:
        return read_sheet(
            read_table(source, is_genotype_header, "a column named id, or one named marker"), pedigree
        )
    if tables := find_tables(source, is_pedigree_header):
        return read_sheet(tables[0] if len(tables) == 1 else read_table(source, is_pedigree_header, ""), None)
    if cross := _cross_table(source):
        return read_cross(cross)
    name = source_name(source)
    if isinstance(source, Path) and (rows := headerless_rows(source)):
        unnamed = Problem("no header names the columns. Add one: id, sire, dam, then the markers.")
        build_pedigree(name, rows, [unnamed])
    raise InputError(
        name,
        "no header found. Expected the columns id, sire and dam, then the markers; or an R/qtl cross, with "
        "chromosomes in its second row. A table of genotypes alone needs --pedigree.",
    )


def _keep(dataset: Dataset, wanted: Sequence[str]) -> Dataset:
    """Only the named markers, in the order of the file: naming them must not hint at their order."""
    count = len(dataset.markers)
    found = sorted(
        find_markers(wanted, [*dataset.names, *(name for name, _ in dataset.unplaced)], "--markers")
    )
    kept = dataset.select([index for index in found if index < count])
    names = set(kept.names)
    return replace(
        kept,
        unplaced=tuple(dataset.unplaced[index - count] for index in found if index >= count),
        findings=tuple(f for f in dataset.findings if not f.markers or names.intersection(f.markers)),
    )
