"""The validation report: one page of tables and plots."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from genomc.html import figure_uri, render
from genomc.validation.metrics import CLIP

if TYPE_CHECKING:
    from genomc.validation.study import Validation

_DONOR, _OTHER = "#1f6f43", "#b3261e"
_MARKERS = "os^Dv*"


def render_report(validation: "Validation") -> str:
    lrs = validation.main
    plotted = len(lrs) > 0
    return render(
        "genomc.validation",
        "validation.html",
        result=validation.to_dict(),
        samples=validation.samples.to_dict("records"),
        cell=_cell,
        tippett=plotted and figure_uri(_tippett(lrs, validation.tables["calibration"]), vector=False),
        amounts=plotted and lrs.pg.notna().any() and figure_uri(_amounts(lrs), vector=False),
    )


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    return f"{value:.3g}" if isinstance(value, float) and abs(value) < 1000 else str(value)


def _tippett(lrs: pd.DataFrame, bins: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    tippett, calibration = figure.subplots(1, 2)
    grid = np.linspace(-CLIP, max(lrs.log10_lr.max(), 3), 400)
    for donor, group in lrs.groupby("donor"):
        above = 1 - np.searchsorted(np.sort(group.log10_lr), grid, "right") / len(group)
        label = "True donors" if donor else "Non-donors"
        tippett.plot(grid, above, color=_DONOR if donor else _OTHER, label=label)
    tippett.axvline(0, color="grey", linewidth=0.6)
    tippett.set(title="Tippett plot", xlabel="log10 LR", ylabel="Share with a higher LR")
    tippett.legend(frameon=False)
    calibration.plot([-3, 3], [-3, 3], color="grey", linewidth=0.6)
    if len(bins):
        calibration.vlines(bins.stated, bins.low, bins.high, color="#1b1f24")
        calibration.plot(bins.stated, bins.observed, "o", color="#1b1f24")
    calibration.set(title="Calibration", ylim=(-4, 4), xlabel="Stated log10 LR", ylabel="Observed log10 LR")
    return figure


def _amounts(lrs: pd.DataFrame) -> Figure:
    """A non-donor is drawn at the mixture's smallest donor, whose place they are likeliest to take."""
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    for panel, column in zip(axes, ("pg", "share"), strict=True):
        places = lrs[column].fillna(lrs.groupby("case")[column].transform("min"))
        heights = lrs.log10_lr.clip(lower=-CLIP)
        panel.semilogx(places[~lrs.donor], heights[~lrs.donor], ".", color=_OTHER, markersize=2, alpha=0.3)
        for index, (people, group) in enumerate(lrs[lrs.donor].groupby("people")):
            marker, label = _MARKERS[index % len(_MARKERS)], f"Donors, of {people} people"
            x, y = places[group.index], heights[group.index]
            panel.plot(x, y, marker, color=_DONOR, markersize=3.5, fillstyle="none", alpha=0.7, label=label)
        panel.axhline(0, color="grey", linewidth=0.6)
    axes[0].set(xlabel="The donor's DNA (pg)", ylabel="log10 LR")
    axes[1].set(xlabel="The donor's share of the mixture")
    axes[0].legend(frameon=False, fontsize=8)
    return figure
