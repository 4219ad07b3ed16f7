"""What a spreadsheet's genotype cells mean. One convention, the commonest, holds for a whole table."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.errors import InputError
from genomc.linkage.read.calls import MISSING_ALLELES, AlleleCodes

_UNTYPED = frozenset(
    {"", "-", "--", ".", "..", "?", "??", "*", "NA", "N/A", "#N/A", "NAN", "NULL", "NC", "00", "-9"}
)
_ALLELE = r"[A-Za-z0-9+]+(?:\.[0-9]+)?|[-.?*]|-[19]"
_SLASHED = re.compile(rf"({_ALLELE})\s*[/|]\s*({_ALLELE})")
_BASES = re.compile(r"([ACGTN])([ACGTN])")
# These also match weights, times and counts, so they are genotypes only in a table that is made of them.
_OTHER_PAIRS = {
    **{f"120{mark}124": re.compile(rf"({_ALLELE})\s*{mark}\s*({_ALLELE})") for mark in " :_,;"},
    "AG": re.compile(r"([A-Za-z-])([A-Za-z-])"),
    "12": re.compile(r"([0-9])([0-9])"),
}
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{2,4}|\d\d?-[A-Za-z]{3}|[A-Za-z]{3}-\d\d?")
_CROSS_LETTERS = {"A": "AA", "H": "AB", "B": "BB", "C": "B-", "D": "A-", "U": "--"}
_IUPAC = {base: base * 2 for base in "ACGTN"} | {
    "R": "AG",
    "Y": "CT",
    "S": "CG",
    "W": "AT",
    "K": "GT",
    "M": "AC",
}
_DOSAGES = {"0": "AA", "1": "AB", "2": "BB", "-1": "--", "9": "--"}

_Reading = dict[str, tuple[str, ...]]


def is_single_allele(text: str) -> bool:
    return text in MISSING_ALLELES or re.fullmatch(_ALLELE, text) is not None


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


class Cells(NamedTuple):
    """What each distinct text of a table means."""

    codes: AlleleCodes
    alleles: NDArray[np.int32]
    valid: NDArray[np.bool_]
    """It can stand in a column of genotypes."""
    telling: NDArray[np.bool_]
    """It is a sign of such a column, as an empty cell or a lone number is not."""
    note: str


def interpret_cells(source: str, texts: Sequence[str], counts: NDArray[np.intp]) -> Cells:
    weight = {
        text: count
        for text, count in zip(texts, counts.tolist(), strict=True)
        if text.upper() not in _UNTYPED
    }

    def matching(pattern: re.Pattern[str]) -> _Reading:
        return {text: found.groups() for text in weight if (found := pattern.fullmatch(text))}

    def coded(meanings: dict[str, str]) -> _Reading:
        return {text: tuple(meanings[text.upper()]) for text in weight if text.upper() in meanings}

    slashed = matching(_SLASHED)
    pairs = {"120/124": slashed} | {example: matching(pattern) for example, pattern in _OTHER_PAIRS.items()}
    readings = {f"two alleles, as in {example}": reading for example, reading in pairs.items()} | {
        "A, H (heterozygous) or B": coded(_CROSS_LETTERS),
        "an IUPAC code": coded(_IUPAC),
        "0, 1 or 2 copies of one allele": coded(_DOSAGES),
    }
    name, reading = max(readings.items(), key=lambda item: sum(map(weight.__getitem__, item[1])))
    if name.startswith("0") and weight.get("-1", 0) > weight.get("2", 0) == 0:
        raise InputError(
            source,
            "the codes -1, 0 and 1 have no one meaning. Write 0, 1 and 2, and leave missing cells empty.",
        )
    note, missing = f"Each genotype cell is {name}.", MISSING_ALLELES
    separated = "124" in name
    if separated and _zero_is_an_allele(reading, weight):
        note, missing = f"{note} 0 is an allele, as in a VCF.", missing - {"0"}
    telling = slashed | matching(_BASES) | reading
    # One allele among pairs is a homozygote, a male's X or half a call: at least one copy, in each case.
    lone = {allele for pair in reading.values() for allele in pair if separated} | missing
    lone |= {text for text in weight if separated and text.isdecimal()}
    meaning = {text: (text, "-") for text in weight if text in lone} | telling

    codes = AlleleCodes(missing)
    alleles = np.array([codes.encode(meaning.get(text, ("-", "-"))) for text in texts])
    valid = np.array([text in meaning or text not in weight for text in texts])
    return Cells(codes, alleles, valid, np.array([text in telling for text in texts]), note)


def _zero_is_an_allele(reading: _Reading, weight: dict[str, int]) -> bool:
    """Where 0 means missing, 0/1 is a rare half call; in a VCF's coding it is the common heterozygote."""
    with_zero = sum(weight[text] for text, pair in reading.items() if pair.count("0") == 1)
    without = sum(weight[text] for text, pair in reading.items() if "0" not in pair and pair[0] != pair[1])
    return with_zero > without
