"""Locus names and allele labels as laboratories write them, turned into the one spelling used inside."""

import re
from functools import lru_cache

from genomc.mixture.alleles import Allele
from genomc.tables import name_key, parse_number

_NAMED = [
    "AMEL", "CSF1PO", "F13A01", "F13B", "FESFPS", "FGA", "LPL", "Penta B", "Penta C", "Penta D", "Penta E",
    "SE33", "TH01", "TPOX", "vWA", "Yindel", "SRY", "HPRTB", "QS1", "QS2", "IQCS", "IQCL",
]  # fmt: skip
_SPELLINGS = {name_key(name): name for name in _NAMED} | {
    "am": "AMEL", "amelo": "AMEL", "amelogenin": "AMEL", "tho1": "TH01", "csf1p0": "CSF1PO", "csf": "CSF1PO",
    "tp0x": "TPOX", "vwa31": "vWA", "fibra": "FGA", "actbp2": "SE33",
}  # fmt: skip
_SYSTEMATIC = re.compile(r"D(\d{1,2}|X|Y)[SF]\d+")
_NOT_AUTOSOMAL = re.compile(r"AMEL|Yindel|SRY|HPRTB|D[XY][SF].*|YGATA.*|QS[12]|IQC[SL]")
_NO_CALL = {"", "na", "nan", "null", "none", "nr"}
_MAX_REPEATS = 200


@lru_cache(maxsize=4096)
def locus_name(text: str) -> str:
    """The usual name of a locus: `THO1` and `th 01` are `TH01`. An unknown name goes to capitals."""
    key = name_key(text)
    return _SPELLINGS.get(key, key.upper())


def is_locus(text: str) -> bool:
    """Whether this is recognisably the name of a forensic locus, and not some other column."""
    return name_key(text) in _SPELLINGS or bool(_SYSTEMATIC.fullmatch(locus_name(text)))


def is_autosomal(locus: str) -> bool:
    """False for amelogenin, X and Y loci and quality sensors, none of which enters an LR."""
    return not _NOT_AUTOSOMAL.fullmatch(locus)


@lru_cache(maxsize=4096)
def read_allele(label: str) -> Allele | None:
    """The allele that `9.3`, `9,3` or `12.0` stands for, or None for any other label."""
    value = parse_number(label)
    if value is None or not 1 <= value < _MAX_REPEATS:
        return None
    repeats, bases = divmod(round(value * 10), 10)
    # The slack is for a 9.3 that has been through single precision. No repeat is over six bases long.
    return Allele(repeats, bases) if abs(value * 10 - round(value * 10)) < 1e-3 and bases < 6 else None


@lru_cache(maxsize=4096)
def is_blank(label: str) -> bool:
    """Whether a cell says that there is nothing: empty, `-`, `N/A` and the like."""
    return name_key(label) in _NO_CALL


@lru_cache(maxsize=4096)
def is_off_ladder(label: str) -> bool:
    """Whether a label marks a real peak that has no allele's name: `OL`, `OMR`, `OB`, `<6`, `>15`."""
    beyond = label[:1] in "<>" and read_allele(label[1:].strip()) is not None
    return beyond or name_key(label) in {"ol", "omr", "ob", "olallele", "offladder"}
