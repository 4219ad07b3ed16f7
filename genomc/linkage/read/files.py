"""What each file is, from its extension and content, and which files belong together."""

import re
from collections.abc import Sequence
from enum import Enum
from itertools import islice
from pathlib import Path

from genomc.errors import InputError
from genomc.linkage.read.pedigree_table import is_pedigree_header
from genomc.linkage.read.text import numbered_lines, token_lines, whole_number
from genomc.tables import find_tables


class Kind(Enum):
    PEDIGREE = "pedigree file"
    PARAMETERS = "LINKAGE parameter file"
    ITEMS = "MERLIN data file"
    POSITIONS = "map file"
    FREQUENCIES = "frequency file"
    BED = ".bed file"
    BIM = ".bim file"
    FAM = ".fam file"
    CRIMAP = "CRI-MAP file"
    VCF = "VCF"
    TABLE = "table"


_BY_SUFFIX = {
    ".map": Kind.POSITIONS,
    ".freq": Kind.FREQUENCIES,
    ".bed": Kind.BED,
    ".bim": Kind.BIM,
    ".fam": Kind.FAM,
    ".gen": Kind.CRIMAP,
    ".vcf": Kind.VCF,
    **dict.fromkeys((".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods"), Kind.TABLE),
}
_PEDIGREE_SUFFIXES = (".pre", ".ped", ".ppd", ".post")
_COMPANIONS = {
    Kind.PEDIGREE: _PEDIGREE_SUFFIXES,
    Kind.PARAMETERS: (".dat", ".loc"),
    Kind.ITEMS: (".dat",),
    Kind.POSITIONS: (".map",),
    Kind.FREQUENCIES: (".freq",),
    Kind.BED: (".bed",),
    Kind.BIM: (".bim",),
    Kind.FAM: (".fam",),
    Kind.TABLE: tuple(
        f"{joint}{word}.{end}"
        for joint in "_."
        for word in ("ped", "pedigree")
        for end in ("csv", "tsv", "xlsx")
    ),
}


def kind_of(path: Path) -> Kind:
    if not path.is_file():
        raise InputError(
            path.name or str(path),
            "a folder, not a file." if path.is_dir() else "no such file. Check the path.",
        )
    name = path.name.lower()
    if name.endswith((".vcf.gz", ".vcf.bgz")):
        return Kind.VCF
    if name.endswith(".bcf"):
        raise InputError(path.name, "BCF is not read. Convert it with bcftools view -Oz.")
    if name.endswith((".gz", ".zip", ".bz2")):
        raise InputError(path.name, "only a VCF is read compressed, as .vcf.gz. Unpack the file.")
    if path.suffix.lower() in _BY_SUFFIX:
        return _BY_SUFFIX[path.suffix.lower()]
    if any(line.startswith("##fileformat=VCF") for _, line in islice(numbered_lines(path), 1)):
        return Kind.VCF
    head = [tokens for _, tokens in islice(token_lines(path), 5)]
    if not head:
        raise InputError(path.name, "the file is empty. Export it again.")
    described = any(
        path.with_suffix(suffix).is_file() for suffix in (".dat", ".map") if suffix != path.suffix
    )
    if not described and find_tables(path, is_pedigree_header):
        return Kind.TABLE
    if path.suffix.lower() in _PEDIGREE_SUFFIXES:
        return Kind.PEDIGREE
    if all(re.fullmatch(r"[MATCZE]|S\d*", tokens[0], re.IGNORECASE) and len(tokens) < 4 for tokens in head):
        return Kind.ITEMS
    numbers = next(
        (count for count, token in enumerate(head[0]) if whole_number(token) is None), len(head[0])
    )
    if numbers == len(head[0]) <= 2:
        return Kind.CRIMAP
    if numbers in (3, 4) or (numbers == len(head[0]) == 6 and len(head[1:2] and head[1]) == 4):
        return Kind.PARAMETERS
    if path.suffix.lower() in _COMPANIONS[Kind.PARAMETERS] and "ped" not in path.stem.lower():
        return Kind.PARAMETERS
    numbered = all(len(tokens) >= 7 and whole_number(tokens[4]) is not None for tokens in head)
    return Kind.PEDIGREE if numbered else Kind.TABLE


def stem_of(path: Path) -> str:
    return re.sub(r"(?i)(\.vcf\.b?gz|\.[^.]*)$", "", path.name)


def companion(path: Path, kinds: Sequence[Kind], given: dict[Path, Kind]) -> Path | None:
    """The file of these kinds that goes with `path`: one that the user gave, or a namesake beside it."""
    offered = [other for other, kind in given.items() if kind in kinds and other != path]
    if namesakes := [other for other in offered if stem_of(other) == stem_of(path)]:
        return namesakes[0]
    stems = {stem_of(other) for other, kind in given.items() if kind == given.get(path) and other != path}
    if spare := [other for other in offered if stem_of(other) not in stems]:
        return spare[0]
    names = [stem_of(path) + ending for kind in kinds for ending in _COMPANIONS[kind]]
    # LINKAGE's own names: pedfile.dat goes with datafile.dat, and pedin.dat with datain.dat.
    names += [re.sub("(?i)^ped", "data", path.name), re.sub("(?i)^data", "ped", path.name)]
    beside = {other.name.lower(): other for other in sorted(path.parent.iterdir(), reverse=True)}
    for name in names:
        other = path.with_name(name) if path.with_name(name).is_file() else beside.get(name.lower())
        if other is not None and other.name != path.name and other.is_file() and kind_of(other) in kinds:
            return other
    return None
