"""A case as plain JSON values and back, whole, for saved runs."""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.case import Case, InputFile, LeftOut, Population, Reference, Replicate, TypedLocus
from genomc.mixture.profile_file import profile_from_dict, profile_to_dict

VERSION = 1


def case_to_dict(case: Case) -> dict[str, Any]:
    return {
        "version": VERSION,
        "replicates": [
            _fields(replicate)
            | {
                "profile": profile_to_dict(replicate.profile),
                "loci": [
                    _fields(locus) | {"peaks": _by_label(locus.peaks)} for locus in replicate.loci.values()
                ],
            }
            for replicate in case.replicates
        ],
        "references": [reference_to_dict(person) for person in case.references.values()],
        "populations": [
            _fields(population)
            | {"frequencies": {k: _by_label(v) for k, v in population.frequencies.items()}}
            for population in case.populations
        ],
        "left_out": [asdict(entry) for entry in case.left_out],
        "warnings": list(case.warnings),
        "notes": list(case.notes),
        "inputs": [file.to_dict() for file in case.inputs],
    }


def case_from_dict(stored: Mapping[str, Any]) -> Case:
    if stored["version"] > VERSION:
        raise InputError("the saved run", "a later release of genomc wrote it. Upgrade genomc to open it.")
    return Case(
        replicates=tuple(map(_replicate, stored["replicates"])),
        references={person["name"]: reference_from_dict(person) for person in stored["references"]},
        populations=tuple(map(_population, stored["populations"])),
        left_out=tuple(LeftOut(**entry) for entry in stored["left_out"]),
        warnings=tuple(stored["warnings"]),
        notes=tuple(stored["notes"]),
        inputs=tuple(InputFile(**file) for file in stored["inputs"]),
    )


def reference_to_dict(person: Reference) -> dict[str, Any]:
    return _fields(person) | {"genotypes": {k: list(map(str, v)) for k, v in person.genotypes.items()}}


def reference_from_dict(stored: Mapping[str, Any]) -> Reference:
    genotypes = {locus: tuple(map(_allele, labels)) for locus, labels in stored["genotypes"].items()}
    return Reference(stored["name"], genotypes, stored["notes"])


def _replicate(stored: dict[str, Any]) -> Replicate:
    loci = {v["name"]: TypedLocus(**v | {"peaks": _by_allele(v["peaks"])}) for v in stored["loci"]}
    return replace(Replicate(**stored), profile=profile_from_dict(stored["profile"]), loci=loci)


def _population(stored: dict[str, Any]) -> Population:
    frequencies = {locus: _by_allele(shares) for locus, shares in stored["frequencies"].items()}
    return replace(Population(**stored), frequencies=frequencies, notes=tuple(stored["notes"]))


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _by_label(values: Mapping[Allele, float]) -> dict[str, float]:
    return {str(allele): value for allele, value in values.items()}


def _by_allele(values: Mapping[str, float]) -> dict[Allele, float]:
    return {_allele(label): value for label, value in values.items()}


def _allele(label: str) -> Allele:
    return Allele(*map(int, label.split(".")))
