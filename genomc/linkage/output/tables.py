"""A map's results as DataFrames."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd

from genomc.linkage.dataset import Dataset
from genomc.linkage.result import LinkageGroup, MapResult


def named_groups(result: MapResult) -> Iterator[tuple[str, LinkageGroup]]:
    return ((f"LG{number}", group) for number, group in enumerate(result.groups, start=1))


def map_table(result: MapResult) -> pd.DataFrame:
    """One row for each placed marker, in map order, with the place that the input gave it, if any."""
    rows = []
    for name, group in named_groups(result):
        for index, row in zip(group.markers, group.map, strict=True):
            marker = result.dataset.markers[index]
            given = {"file_chromosome": marker.chromosome, "file_bp": marker.bp, "file_cm": marker.cm}
            rows.append({"group": name, **vars(row), **given})
    return pd.DataFrame(rows).astype({"file_bp": "Int64"}).dropna(axis="columns", how="all").round(6)


def orders_table(result: MapResult) -> pd.DataFrame:
    rows = [
        (name, rank, order.probability, order.mcse, " ".join(order.order))
        for name, group in named_groups(result)
        for rank, order in enumerate(group.orders, start=1)
    ]
    return pd.DataFrame(rows, columns=["group", "rank", "probability", "mcse", "order"]).round(6)


def suspects_table(result: MapResult) -> pd.DataFrame:
    """Genotypes that are probably mistyped, the likeliest first."""
    dataset = result.dataset
    markers = {name: index for index, name in enumerate(dataset.names)}
    people = {label: index for index, label in enumerate(dataset.pedigree.labels)}
    rows = [
        {
            "group": name,
            **asdict(suspect),
            "recorded": _genotype(dataset, markers[suspect.marker], people[suspect.person]),
        }
        for name, group in named_groups(result)
        for suspect in group.suspects
    ]
    table = pd.DataFrame(rows, columns=["group", "marker", "person", "recorded", "probability"])
    return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True).round(4)


def crossovers_table(result: MapResult) -> pd.DataFrame:
    """The posterior mean number of crossovers in each meiosis that the data can show, in each group."""
    pedigree = result.dataset.pedigree
    labels, parents = pedigree.labels, pedigree.parents
    rows = [
        (
            name,
            labels[child],
            labels[parents[child, side]],
            ("sire", "dam")[side],
            group.crossovers[child, side],
        )
        for name, group in named_groups(result)
        for child, side in np.argwhere(np.isfinite(group.crossovers))
    ]
    return pd.DataFrame(rows, columns=["group", "person", "parent", "role", "crossovers"]).round(3)


def haplotypes_table(result: MapResult) -> pd.DataFrame:
    """One posterior draw: markers by people, each cell `from the sire|from the dam`."""
    dataset = result.dataset
    rows = []
    for name, group in named_groups(result):
        for index, row, alleles in zip(group.markers, group.map, group.haplotypes, strict=True):
            labels = (*dataset.markers[index].alleles, "?")
            cells = np.array([[f"{first}|{second}" for second in labels] for first in labels], dtype=object)
            rows.append([name, row.marker, round(row.cm, 4), *cells[alleles[:, 0], alleles[:, 1]]])
    table = pd.DataFrame(rows, columns=["group", "marker", "cm", *dataset.pedigree.labels], dtype=object)
    return table.astype("category")


def unplaced_table(result: MapResult) -> pd.DataFrame:
    return pd.DataFrame(result.unplaced, columns=["marker", "reason"])


def findings_table(result: MapResult) -> pd.DataFrame:
    """Every person and marker that a data check names; messages show only the first few."""
    rows = [
        (finding.kind, what, name)
        for finding in result.dataset.findings
        for what, names in (("person", finding.people), ("marker", finding.markers))
        for name in names
    ]
    return pd.DataFrame(rows, columns=["finding", "about", "name"])


def _genotype(dataset: Dataset, marker: int, person: int) -> str:
    """With a word between the alleles, since a spreadsheet would read 1/2 as a date."""
    labels = (*dataset.markers[marker].alleles, "?")
    return " and ".join(labels[allele] for allele in dataset.genotypes[marker, person])
