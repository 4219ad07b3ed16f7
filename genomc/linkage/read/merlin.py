"""MERLIN (QTDT) pedigree, data and frequency files."""

from collections.abc import Iterable
from pathlib import Path

from genomc.errors import InputError, Problem
from genomc.linkage.dataset import Dataset
from genomc.linkage.limits import check_size
from genomc.linkage.read.calls import AlleleCodes, assemble, index_alleles
from genomc.linkage.read.people import PersonRow, build_pedigree, standard_row
from genomc.linkage.read.text import count_lines, fault, person_lines, token_lines, whole_number
from genomc.linkage.wording import counted, listed
from genomc.tables import parse_number


def read_merlin(pedigree: Path, data: Path, frequencies: Path | None) -> Dataset:
    names, wanted, columns, others = _read_columns(data)
    check_size(pedigree.name, markers=len(names), people=count_lines(pedigree))
    codes = AlleleCodes()
    problems: list[Problem] = []
    rows: list[PersonRow] = []
    calls = []
    for line, tokens in person_lines(pedigree):
        if [token.casefold() for token in tokens] == ["end"]:
            break
        fields = split_slashes(tokens[5:])
        if len(fields) != columns:
            message = (
                f"the row has {len(tokens[:5]) + len(fields)} fields, "
                f"but {data.name} describes {5 + columns}."
            )
            problems.append(Problem(f"{message} Write 0 0 for a missing genotype.", line))
        if len(tokens) >= 5:
            rows.append(standard_row(line, tokens[:5], problems))
        if not problems:
            calls.append(codes.encode(map(fields.__getitem__, wanted)))
    people = build_pedigree(pedigree.name, rows, problems)
    given = _read_frequencies(frequencies, codes) if frequencies else None
    markers, genotypes, findings = index_alleles(
        pedigree.name, names, codes, calls, [row.line for row in rows], given
    )
    notes = [f"Not markers, so not used: {listed(others)}."] if others else []
    return assemble(
        pedigree.name, people, markers, genotypes, format="MERLIN", notes=notes, findings=findings
    )


def split_slashes(tokens: Iterable[str]) -> list[str]:
    """`2/1` and `2/ 1` are both two alleles."""
    return " ".join(tokens).replace("/", " ").split()


def _read_columns(path: Path) -> tuple[list[str], list[int], int, list[str]]:
    """The markers, the columns of their alleles, the number of columns, and the other items."""
    names: list[str] = []
    wanted, others, problems = [], [], []
    columns = 0
    for line, (code, *label) in token_lines(path):
        kind, name = code[0].upper(), " ".join(label)
        if kind == "E":
            break
        if kind == "M" and label:
            names.append(name)
            wanted += [columns, columns + 1]
            columns += 2
            check_size(path.name, markers=len(names))
        elif kind in "ATCZS":
            others.append(name or code)
            columns += (whole_number(code[1:]) or 1) if kind == "S" else 1
        else:
            message = f"'{code} {name}' is not a type (M, A, T, C, Z or S) followed by a name."
            problems.append(Problem(message, line))
    if problems:
        raise InputError(path.name, problems)
    return names, wanted, columns, others


def _read_frequencies(path: Path, codes: AlleleCodes) -> dict[str, dict[str, float]]:
    """`M name` opens a marker; `F` lines list alleles 1, 2... in turn, and `A label frequency` names one."""
    markers: dict[str, dict[str, float]] = {}
    alleles = None
    for line, (code, *fields) in token_lines(path):
        kind = code[0].upper()
        if kind == "E":
            break
        if kind == "M":
            alleles = markers[" ".join(fields)] = {}
            continue
        values = [parse_number(field) for field in fields[kind == "A" :]]
        valid = [value for value in values if value is not None and 0 <= value <= 1]
        if alleles is None or kind not in "FA" or not valid or valid != values:
            raise fault(
                path,
                line,
                "expected 'M name', then 'F' with frequencies or 'A' with an allele and its frequency.",
            )
        if kind == "A" and codes[fields[0]] >= 0:
            alleles[codes.labels[codes[fields[0]]]] = valid[0]
        elif kind == "F":
            alleles |= {str(number): value for number, value in enumerate(valid, start=len(alleles) + 1)}
    if wrong := [name for name, alleles in markers.items() if abs(sum(alleles.values()) - 1) > 0.1]:
        raise InputError(
            path.name, f"the frequencies of {counted(len(wrong), 'marker')} do not sum to 1: {listed(wrong)}."
        )
    return markers
