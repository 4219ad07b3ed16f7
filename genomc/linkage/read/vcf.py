"""VCF and VCF.gz, with genotype likelihoods from PL, GL or AD where a record has them."""

import gzip
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import (
    MISSING,
    Dataset,
    Marker,
    call_likelihoods,
    genotype_alleles,
    genotype_index,
)
from genomc.linkage.limits import MAX_VCF_BYTES, check_size
from genomc.linkage.read.calls import assemble, normalise_calls
from genomc.linkage.read.pedigree_table import read_sample_sheet
from genomc.linkage.read.plink import name_variants
from genomc.linkage.read.positions import locate
from genomc.linkage.read.text import fault, whole_number
from genomc.linkage.wording import counted, listed
from genomc.tables import TableSource, open_text

READ_ERROR = 0.01
"""The chance that one read shows another allele than the one it came from, for likelihoods from AD."""
_NEAR_CERTAIN = 0.95
_SMALLEST_LOG10 = -30.0  # keeps single precision from rounding a likelihood to an impossible zero
_MAX_ALLELES = 32  # a row of likelihoods grows with the square
_MAX_PROBLEMS = 50
_FIXED_COLUMNS = 9
_LIKELIHOOD_FIELDS = ("PL", "GL", "AD")


def read_vcf(path: Path, pedigree: TableSource) -> Dataset:
    samples = _read_samples(path)
    sheet = read_sample_sheet(pedigree, samples, path.name)
    columns = np.array([column for column, row in enumerate(sheet.row_of_sample) if row is not None])
    rows = np.array([row for row in sheet.row_of_sample if row is not None])
    size = len(sheet.people.place)

    markers, calls, tables, reasons, problems = [], [], [], [], []
    fields_used: Counter[str] = Counter()
    for line, text in _lines(path):
        if text.startswith("#"):
            continue
        try:
            fields = text.rstrip().split("\t")
            marker = _parse_site(fields, len(samples))
            reason = _reason_to_skip(marker, fields)
            if not reason:
                used, call, logs = _parse_samples(fields[8], fields[_FIXED_COLUMNS:], len(marker.alleles))
                call, table = _pool(call[columns], None if logs is None else logs[columns], rows, size)
                fields_used[used] += 1
                calls.append(call)
                tables.append(table)
        except ValueError as error:
            problems.append(Problem(str(error), line))
            if len(problems) == _MAX_PROBLEMS:
                break
        else:
            markers.append(marker)
            reasons.append(reason)
    if problems or not markers:
        raise InputError(path.name, problems or "the file has no records.")

    named = list(zip(name_variants(markers), reasons, strict=True))
    notes = [
        "Evidence: "
        f"{', '.join(f'{field} at {count:,} records' for field, count in fields_used.most_common())}."
    ]
    if repeated := [
        sheet.people.pedigree.labels[place]
        for place in sheet.people.place[np.bincount(rows, minlength=size) > 1]
    ]:
        notes.append(f"Pooled the replicate samples of {listed(repeated)}.")
    return assemble(
        path.name,
        sheet.people,
        [marker for marker, reason in named if not reason],
        np.array(calls, dtype=np.int16).reshape(len(calls), size, 2),
        format="VCF",
        likelihoods=tables,
        notes=notes,
        unplaced=[(marker.name, reason) for marker, reason in named if reason],
    )


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    size = 0
    with open_text(path, gzip.open if path.suffix.lower() in {".gz", ".bgz"} else open) as file:
        for number, line in enumerate(iter(lambda: file.readline(2**26), ""), start=1):
            size += len(line)
            if max(size, path.stat().st_size if number == 1 else 0) > MAX_VCF_BYTES:
                message = (
                    f"over the limit of {MAX_VCF_BYTES // 2**30} GiB of text. Give one chromosome at a time."
                )
                raise InputError(path.name, message)
            if not line.isspace():
                yield number, line


def _read_samples(path: Path) -> list[str]:
    """The sample names. Records are counted too, to refuse too large a file before parsing any."""
    samples: list[str] | None = None
    records = 0
    for line, text in _lines(path):
        if text.startswith("#CHROM") and samples is None:
            samples = [name.strip() for name in text.rstrip().split("\t")[_FIXED_COLUMNS:]]
            if not samples:
                raise fault(path, line, "the header names no samples. A VCF's columns are separated by tabs.")
            if twice := [name for name, count in Counter(samples).items() if count > 1]:
                raise fault(path, line, f"sample names are used twice: {listed(twice)}. Rename the repeats.")
        elif not text.startswith("#"):
            if samples is None:
                raise fault(path, line, "a record comes before the #CHROM header line. Is this a whole VCF?")
            records += 1
            check_size(path.name, markers=records, people=len(samples))
    if samples is None:
        raise InputError(path.name, "there is no #CHROM header line. Is this a whole VCF?")
    return samples


def _parse_site(fields: Sequence[str], samples: int) -> Marker:
    if len(fields) != _FIXED_COLUMNS + samples:
        raise ValueError(
            f"the record has {len(fields)} tab-separated columns, "
            f"but the header has {_FIXED_COLUMNS + samples}. "
            "Is the file cut short?"
        )
    chromosome, position, name, reference, alternatives = fields[:5]
    bp = whole_number(position)
    if bp is None:
        raise ValueError(f"POS is '{position}', which is not a whole number.")
    alleles = (reference, *alternatives.split(",")) if alternatives != "." else (reference,)
    return locate(Marker(name or ".", alleles), chromosome, bp=bp)


def _reason_to_skip(marker: Marker, fields: Sequence[str]) -> str:
    if fields[6] not in ("PASS", ".", ""):
        return f"failed the file's filter {fields[6]}"
    if len(marker.alleles) == 1:
        return "no alternative allele"
    if len(marker.alleles) > _MAX_ALLELES:
        return f"more than {_MAX_ALLELES} alleles"
    if set(fields[8].split(":")).isdisjoint(("GT", *_LIKELIHOOD_FIELDS)):
        return "no GT, PL, GL or AD field"
    return ""


def _parse_samples(
    layout: str, cells: Sequence[str], alleles: int
) -> tuple[str, NDArray[np.int16], NDArray[np.float64] | None]:
    """The record's best field, its (sample, 2) calls, and any (sample, genotype) log10 likelihoods."""
    keys = layout.split(":")
    split = [cell.split(":") for cell in cells]

    def column(key: str) -> list[str]:
        # A sample may drop its trailing fields.
        at = keys.index(key) if key in keys else len(keys)
        return [parts[at] if at < len(parts) else "." for parts in split]

    def calls(texts: Sequence[str]) -> NDArray[np.int16]:
        return normalise_calls(
            np.array([_parse_call(text, alleles) for text in texts], dtype=np.int16).reshape(-1, 2)
        )

    written = column("GT")
    for key in filter(keys.__contains__, _LIKELIHOOD_FIELDS):
        parsed = [_parse_likelihoods(key, text, alleles) for text in column(key)]
        if any(parsed):
            blank = (0.0,) * (alleles * (alleles + 1) // 2)
            table = np.array([row or blank for row in parsed])
            called = calls(written)
            bare = [sample for sample, row in enumerate(parsed) if not row]
            table[bare] = _SMALLEST_LOG10 * (1 - call_likelihoods(called[bare], alleles))
            return key, called, table
    return "GT", calls(written), None


@lru_cache(maxsize=4096)
def _parse_call(text: str, alleles: int) -> tuple[int, int]:
    parts = re.split("[/|]", text.lstrip("/|") or ".")
    numbers = [MISSING if part == "." else whole_number(part) for part in parts]
    valid = [number for number in numbers if number is not None and number < alleles]
    if valid != numbers:
        raise ValueError(f"the genotype '{text}' does not fit the record's {counted(alleles, 'allele')}.")
    if len(valid) > 2:
        raise ValueError(f"the genotype '{text}' is polyploid. Only diploids can be mapped.")
    return valid[0], valid[-1]


@lru_cache(maxsize=2**18)
def _parse_likelihoods(key: str, text: str, alleles: int) -> tuple[float, ...]:
    """Log10 likelihoods of the diploid genotypes; empty where the sample has none."""
    parts = text.split(",")
    if "." in parts or not text:
        return ()
    try:
        values = [float(part) for part in parts]
    except ValueError:
        values = [math.nan]
    if key == "GL":
        values = [max(value, -1e9) for value in values]
    if not all(abs(value) <= 1e12 for value in values) or (key == "AD" and min(values) < 0):
        raise ValueError(
            f"{key} is '{text}', which is not a list of {'counts' if key == 'AD' else 'numbers'}."
        )
    genotypes = alleles * (alleles + 1) // 2
    if len(values) != alleles and (key == "AD" or len(values) != genotypes):
        expected = alleles if key == "AD" else genotypes
        raise ValueError(f"{key} is '{text}', but a diploid with {alleles} alleles has {expected} values.")
    if key == "AD":
        return _depth_likelihoods(values)
    logs = [-value / 10 for value in values] if key == "PL" else values
    if len(logs) == genotypes:
        return tuple(logs)
    homozygotes = {genotype_index(allele, allele): value for allele, value in enumerate(logs)}
    return tuple(homozygotes.get(genotype, max(logs) + _SMALLEST_LOG10) for genotype in range(genotypes))


def _depth_likelihoods(depths: Sequence[float]) -> tuple[float, ...]:
    """Each read comes from either allele with equal chance, and is misread as any other at `READ_ERROR`."""
    wrong = READ_ERROR / (len(depths) - 1)
    by_copies = [math.log10(wrong + copies * (1 - READ_ERROR - wrong) / 2) for copies in range(3)]
    return tuple(
        sum(depth * by_copies[(allele == low) + (allele == high)] for allele, depth in enumerate(depths))
        for high in range(len(depths))
        for low in range(high + 1)
    )


def _pool(
    calls: NDArray[np.int16], table: NDArray[np.float64] | None, rows: NDArray[np.intp], size: int
) -> tuple[NDArray[np.int16], NDArray[np.float32] | None]:
    """From samples to people. Replicates multiply their likelihoods; calls that disagree are missing."""
    pooled = np.full((size, 2), MISSING, dtype=np.int16)
    if table is None:
        typed = calls[:, 0] != MISSING
        pooled[rows[typed]] = calls[typed]
        pooled[rows[typed & (pooled[rows] != calls).any(axis=1)]] = MISSING
        return pooled, None
    logs = np.zeros((size, table.shape[1]))
    np.add.at(logs, rows, table)
    likelihoods = 10 ** np.maximum(logs - logs.max(axis=1, keepdims=True), _SMALLEST_LOG10)
    clear = likelihoods.sum(axis=1) * _NEAR_CERTAIN < 1
    pooled[clear] = _genotypes(table.shape[1])[likelihoods[clear].argmax(axis=1)]
    return pooled, likelihoods.astype(np.float32)


@lru_cache
def _genotypes(count: int) -> NDArray[np.int16]:
    return genotype_alleles(math.isqrt(2 * count))
