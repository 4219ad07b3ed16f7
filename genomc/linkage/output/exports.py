"""The finished map, for R/qtl, MapChart, ALLMAPS and PLINK."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from genomc.linkage.dataset import Dataset
from genomc.linkage.output.formats import token, write_plink
from genomc.linkage.output.tables import named_groups
from genomc.linkage.pedigree import FEMALE, MALE
from genomc.linkage.result import MapResult
from genomc.output import write_csv, write_text


def write_exports(result: MapResult, folder: Path) -> None:
    mapped = _in_map_order(result)
    write_plink(mapped, folder / "plink")
    write_text(folder / "mapchart.mct", _mapchart(result))
    positions = [(marker.name, marker.chromosome, marker.cm) for marker in mapped.markers]
    write_csv(folder / "rqtl_map.csv", pd.DataFrame(positions, columns=["marker", "chr", "pos"]))
    if mapped.certain.any():
        write_csv(folder / "rqtl_cross.csv", _rqtl_cross(mapped))
    anchors = [
        (marker.chromosome, marker.bp, name, round(row.cm, 4))
        for name, group in named_groups(result)
        for index, row in zip(group.markers, group.map, strict=True)
        if (marker := result.dataset.markers[index]).chromosome and marker.bp
    ]
    if anchors:
        columns = ["Scaffold ID", "scaffold position", "LG", "genetic position"]
        write_csv(folder / "allmaps.csv", pd.DataFrame(anchors, columns=columns))


def _in_map_order(result: MapResult) -> Dataset:
    """The placed markers, with their linkage group's number (or X) as their chromosome."""
    dataset = result.dataset.select(np.concatenate([group.markers for group in result.groups]))
    first_x = next((group for group in result.groups if group.x_linked), None)
    places = [
        ("X" if group is first_x else str(number), round(row.cm, 4))
        for number, group in enumerate(result.groups, start=1)
        for row in group.map
    ]
    markers = (
        replace(marker, chromosome=chromosome, cm=cm)
        for marker, (chromosome, cm) in zip(dataset.markers, places, strict=True)
    )
    return replace(dataset, markers=tuple(markers))


def _mapchart(result: MapResult) -> str:
    """Framework markers are bold. A semicolon would start a comment."""
    lines = []
    for name, group in named_groups(result):
        lines.append(f"group {name}")
        lines += [
            f"{token(row.marker.replace(';', '_'))}\t{row.cm:.2f}" + "\tB" * row.framework
            for row in group.map
        ]
        lines.append("")
    return "\n".join(lines)


def _rqtl_cross(dataset: Dataset) -> pd.DataFrame:
    """The cross as `read.cross` takes it, in the new order."""
    pedigree = dataset.pedigree
    offspring = np.flatnonzero(~dataset.certain)
    calls = dataset.genotypes[:, offspring]
    # Rows are the first allele and columns the second; the index -1 is a missing one.
    codes = np.array([["A", "H", "D"], ["H", "B", "C"], ["NA", "NA", "NA"]], dtype=object)[
        calls[..., 0], calls[..., 1]
    ]
    labels = {"id": [pedigree.labels[person] for person in offspring]}
    if pedigree.sex[offspring].any():
        labels["sex"] = [
            {MALE: "male", FEMALE: "female"}.get(sex, "NA") for sex in pedigree.sex[offspring].tolist()
        ]
    if on_x := [index for index, marker in enumerate(dataset.markers) if marker.x_linked]:
        labels["pgm"] = [
            str(max(allele, 0)) for allele in dataset.genotypes[on_x[0], pedigree.sire[offspring], 0]
        ]
    head = [[marker.chromosome for marker in dataset.markers], [marker.cm for marker in dataset.markers]]
    left = np.array([["", "", *column] for column in labels.values()], dtype=object).T
    body = np.hstack([left, np.vstack([np.array(head, dtype=object), codes.T])])
    return pd.DataFrame(body, columns=[*labels, *dataset.names])
