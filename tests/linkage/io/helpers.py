"""Small writers and views that the reader tests share."""

from dataclasses import replace
from textwrap import dedent

import pytest

from genomc.errors import InputError
from genomc.linkage import DESIGNS, read_dataset, simulate_map


def write(folder, name, text):
    path = folder / name
    path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def calls(dataset, marker):
    """Each person's genotype at one marker, in the file's own labels; the untyped are left out."""
    index = dataset.names.index(marker)
    labels = (*dataset.markers[index].alleles, "?")
    return {
        person: "/".join(labels[allele] for allele in call)
        for person, call in zip(dataset.pedigree.labels, dataset.genotypes[index], strict=True)
        if call[0] >= 0
    }


def parents(dataset):
    pedigree = dataset.pedigree
    return {
        pedigree.labels[child]: (pedigree.labels[sire], pedigree.labels[dam])
        for child, (sire, dam) in enumerate(pedigree.parents)
        if sire >= 0
    }


def content(dataset):
    return parents(dataset), {marker: calls(dataset, marker) for marker in dataset.names}


def refusal(*sources, **options):
    with pytest.raises(InputError) as error:
        read_dataset(list(sources), **options)
    return str(error.value)


def simulated(design, seed=1, **changes):
    return simulate_map(replace(DESIGNS[design], **changes), seed=seed)


def named(dataset, kind):
    """The people and markers in each finding of one kind."""
    return [{*finding.people, *finding.markers} for finding in dataset.findings if finding.kind == kind]
