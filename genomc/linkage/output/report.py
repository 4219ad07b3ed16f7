"""The HTML report of a map."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from genomc.html import figure_uri, render
from genomc.linkage.check import describe
from genomc.linkage.output import figures
from genomc.linkage.output.tables import named_groups, suspects_table
from genomc.linkage.result import LinkageGroup, MapResult
from genomc.linkage.screen.posterior import total_crossovers
from genomc.linkage.settings import FEW_MARKERS

# Past these sizes the report points to the CSV tables, so that it stays quick to open and to print.
_MOST_ROWS = 120
_MOST_SUSPECTS = 25
_MOST_DRAWN_GROUPS = 40
_MOST_VECTOR_MARKERS = 300


def map_report(result: MapResult, provenance: Mapping[str, Any]) -> str:
    groups = list(named_groups(result))
    unplaced = defaultdict(list)
    for marker, reason in result.unplaced:
        unplaced[reason].append(marker)
    suspects = suspects_table(result)
    totals = total_crossovers(result.dataset, result.groups)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables show any script in full
        return render(
            "genomc.linkage",
            "map.html",
            result=result,
            data=describe(result.dataset),
            provenance=provenance,
            placed=sum(len(group.map) for group in result.groups),
            overview=figure_uri(figures.overview(groups[:_MOST_DRAWN_GROUPS]), vector=False)
            if len(groups) > 1
            else None,
            sections=[
                _section(result, *named, drawn=number < _MOST_DRAWN_GROUPS)
                for number, named in enumerate(groups)
            ],
            crossovers=figure_uri(figures.crossovers(totals)) if np.isfinite(totals).any() else None,
            suspects=suspects.head(_MOST_SUSPECTS).to_dict("records"),
            suspect_count=len(suspects),
            unplaced=unplaced,
        )


def _section(result: MapResult, name: str, group: LinkageGroup, *, drawn: bool) -> dict[str, Any]:
    count = len(group.map)
    vector = count <= _MOST_VECTOR_MARKERS
    rows = list(enumerate(group.map, start=1))
    if count > _MOST_ROWS:
        rows = [(place, row) for place, row in rows if row.framework][:_MOST_ROWS]
    physical = (
        figures.against_physical(group, [result.dataset.markers[i] for i in group.markers]) if drawn else None
    )
    return {
        "name": name,
        "group": group,
        "rows": rows,
        "orders": [order for order in group.orders[:8] if order.probability >= 0.0005]
        if 2 < count <= FEW_MARKERS
        else (),
        "bins": group.map[-1].bin,
        "chromosome": figure_uri(figures.chromosome(group), vector=vector) if drawn and count > 2 else None,
        "heat_maps": figure_uri(figures.heat_maps(group), vector=False) if drawn and count > 3 else None,
        "physical": figure_uri(physical, vector=vector) if physical else None,
    }
