"""Several genotype files of one pedigree, such as one for each chromosome, as one data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from genomc.errors import InputError
from genomc.linkage.dataset import MISSING, Dataset
from genomc.linkage.limits import check_size
from genomc.linkage.pedigree import FEMALE, MALE, NO_PARENT, Pedigree
from genomc.linkage.read.calls import assemble
from genomc.linkage.read.people import PersonRow, build_pedigree


def pedigree_rows(pedigree: Pedigree) -> list[PersonRow]:
    ids = {NO_PARENT: ""} | dict(enumerate(pedigree.ids))
    columns = zip(
        pedigree.families, pedigree.ids, pedigree.parents.tolist(), pedigree.sex.tolist(), strict=True
    )
    return [
        PersonRow(0, family, person, ids[sire], ids[dam], sex) for family, person, (sire, dam), sex in columns
    ]


def merge(datasets: Sequence[Dataset], names: Sequence[str]) -> Dataset:
    """People are matched by family and id, and must have the same parents wherever they appear."""
    if len(datasets) == 1:
        return datasets[0]
    source = " and ".join(names)
    index: dict[tuple[str, str], int] = {}
    rows: list[PersonRow] = []
    places = []
    for dataset, name in zip(datasets, names, strict=True):
        place = []
        for row in pedigree_rows(dataset.pedigree):
            place.append(index.setdefault((row.family, row.id), len(rows)))
            if place[-1] == len(rows):
                rows.append(row)
            known = rows[place[-1]]
            if (known.sire, known.dam) != (row.sire, row.dam) or {known.sex, row.sex} == {MALE, FEMALE}:
                message = (
                    f"{row.name} has other parents or another sex in {name}. Make the pedigrees agree, "
                    "or map the files one at a time."
                )
                raise InputError(source, message)
            rows[place[-1]] = known._replace(sex=known.sex or row.sex)
        places.append(place)

    markers = [marker for dataset in datasets for marker in dataset.markers]
    check_size(source, markers=len(markers), people=len(rows))
    people = build_pedigree(source, rows, shared_parents=True)
    calls = np.full((len(markers), len(rows), 2), MISSING, dtype=np.int16)
    added, certain = np.ones(len(rows), dtype=bool), np.zeros(len(rows), dtype=bool)
    tables: list[NDArray[np.float32] | None] = []
    for dataset, place in zip(datasets, places, strict=True):
        calls[len(tables) : len(tables) + len(dataset.markers), place] = dataset.genotypes
        added[people.place[place]] &= dataset.pedigree.added
        certain[people.place[place]] |= dataset.certain
        for table in dataset.likelihoods:
            wider = None
            if table is not None:
                wider = np.ones((len(rows), table.shape[1]), dtype=np.float32)
                wider[place] = table
            tables.append(wider)
    merged = assemble(
        source,
        people._replace(pedigree=replace(people.pedigree, added=added)),
        markers,
        calls,
        format=", ".join(dict.fromkeys(dataset.format for dataset in datasets)),
        likelihoods=tables,
        notes=list(dict.fromkeys(note for dataset in datasets for note in dataset.notes)),
        findings=list(dict.fromkeys(finding for dataset in datasets for finding in dataset.findings)),
        unplaced=[entry for dataset in datasets for entry in dataset.unplaced],
    )
    return replace(
        merged, certain=certain, sources=tuple(dict.fromkeys(path for d in datasets for path in d.sources))
    )
