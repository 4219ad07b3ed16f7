"""The calibration report: each part of a profile beside the peaks that it was fitted to."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from genomc.html import figure_uri, render
from genomc.mixture import density
from genomc.mixture.calibration.calibrate import Calibration
from genomc.mixture.calibration.limits import clear_stutters
from genomc.mixture.calibration.model import from_parents
from genomc.mixture.evidence import DYES
from genomc.mixture.profile import Stutter

_DATA, _FIT = "#5b7fa6", "#b3261e"
_MOST_LISTED = 500


def render_report(calibration: Calibration) -> str:
    peaks = fitted_peaks(calibration)
    return render(
        __package__,
        "calibration.html",
        result=calibration.to_dict(),
        profile=calibration.profile,
        baselines=calibration.baselines,
        dyes=DYES,
        reasons=Counter((bool(x.locus), x.reason) for x in calibration.unused).most_common(),
        unused=calibration.unused[:_MOST_LISTED],
        noise=figure_uri(_noise(calibration)),
        checks=figure_uri(_checks(peaks)),
        drop_in=figure_uri(_drop_in(calibration, peaks)),
        stutters={
            s.name: figure_uri(_stutter(calibration, s), vector=False) for s in calibration.profile.stutters
        },
    )


@torch.no_grad()
def fitted_peaks(calibration: Calibration) -> pd.DataFrame:
    """A row for each position, with the model's chance of a lower peak and of none, at one posterior draw."""
    tables, model = [], calibration.model
    for rows, state in zip(calibration.batches, calibration.states, strict=True):
        mean, variance = model.moments(rows, state)
        stutter = from_parents(rows, rows.height.expand(len(rows.parent), -1)).sum(0) > 0
        columns = {  # heights are whole RFU, so a peak at the threshold was up to ½ under it
            "height": rows.height,
            "threshold": rows.threshold,
            "expected": mean,
            "lower": density.censored(model.law, mean, variance, rows.height.clamp(min=1)).value.exp(),
            "dropout": density.censored(model.law, mean, variance, rows.threshold - 0.5).value.exp(),
        }
        table = pd.DataFrame({name: column.double().numpy() for name, column in columns.items()})
        tables.append(
            table.assign(kind=np.select([rows.copies > 0, stutter], ["allele", "stutter"], "other"))
        )
    return pd.concat(tables, ignore_index=True)


def _panels(titles: Iterable[str], columns: int, height: float) -> tuple[Figure, list[Axes]]:
    titles = list(titles)
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(8, height * rows + 0.3), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, fontsize=9)
        panel.tick_params(labelsize=7)
    return figure, axes


def _noise(calibration: Calibration) -> Figure:
    figure, axes = _panels(map(DYES.__getitem__, calibration.baselines), len(calibration.baselines), 1.9)
    for panel, baseline in zip(axes, calibration.baselines.values(), strict=True):
        counts, edges = np.histogram(baseline.heights, np.linspace(0, 2 * baseline.threshold, 21) // 1 + 0.5)
        panel.stairs(counts / np.diff(edges).clip(1), edges, fill=True, color=_DATA)
        panel.set_yscale("symlog")
        panel.axvline(baseline.threshold, color=_FIT)
    figure.supxlabel("Height (RFU)", fontsize=9)
    return figure


def _checks(peaks: pd.DataFrame) -> Figure:
    kinds = ("allele", "stutter")
    figure, axes = _panels(
        [f"{k.capitalize()}s: {what}" for what in ("dropout", "heights") for k in kinds], 2, 2.6
    )
    for kind, dropout, tails in zip(kinds, axes[:2], axes[2:], strict=True):
        own = peaks[peaks.kind == kind].assign(missing=lambda table: table.height == 0)
        bins = own.groupby((np.log2(own.expected) * 2).round())
        means = bins[["expected", "missing", "dropout"]].mean()[bins.size() >= 10]
        dropout.semilogx(means.expected, means.missing, "o", color=_DATA, markersize=4)
        dropout.semilogx(means.expected, means.dropout, color=_FIT)
        dropout.set(xlabel="Expected height (RFU)", ylabel="Share under the threshold")
        seen = own[~own.missing & (own.dropout < 0.99)]
        if len(seen):
            ranks = ndtri(((seen.lower - seen.dropout) / (1 - seen.dropout)).clip(1e-6, 1 - 1e-6))
            edge = -ndtri(0.5 / len(seen))
            grid = np.linspace(-edge, edge, 41)
            tails.plot(grid, np.quantile(ranks, ndtr(grid)), "o", color=_DATA, markersize=3)
        tails.axline((0, 0), slope=1, color=_FIT)
        tails.set(xlabel="Normal score under the model", ylabel="Observed")
    return figure


def _drop_in(calibration: Calibration, peaks: pd.DataFrame) -> Figure:
    figure, (panel,) = _panels(["Peaks that are neither allele nor stutter"], 1, 2.4)
    law, others = calibration.profile.drop_in, peaks[(peaks.kind == "other") & (peaks.height > 0)]
    excess = np.sort(others.height - others.threshold)
    grid = np.geomspace(1, max(excess.max(initial=0), 100), 60)
    assert law.tail is not None
    panel.loglog(grid, (1 + grid * law.decay / law.tail) ** -law.tail, color=_FIT)
    if len(excess):
        panel.plot(grid, 1 - np.searchsorted(excess, grid) / len(excess), "o", color=_DATA, markersize=3)
    panel.set(xlabel="RFU over the threshold", ylabel="Share that are taller")
    return figure


def _stutter(calibration: Calibration, stutter: Stutter) -> Figure:
    """Ratios to the tall alleles only: beside short ones, only the tallest stutters are seen."""
    points: dict[str, list[tuple[float, float]]] = {name: [] for name in stutter.ratios}
    for run in calibration.runs:
        for locus, parent, height in clear_stutters(run, stutter.repeats, stutter.bases):
            if locus.name in points and locus.peaks[parent] >= 30 * locus.threshold:
                points[locus.name].append((float(str(parent)), height / locus.peaks[parent]))
    figure, axes = _panels(stutter.ratios, 5, 1.3)
    for panel, (name, ratio) in zip(axes, stutter.ratios.items(), strict=True):
        alleles, ratios = np.reshape(points[name], (-1, 2)).T
        panel.plot(alleles, 100 * ratios, ".", color=_DATA, alpha=0.25, markersize=3)
        parents = [a for x, a in calibration.model.layout.parents if x == name and float(str(a)) in alleles]
        fitted = [100 * ratio.at(allele) for allele in parents]
        panel.plot([float(str(allele)) for allele in parents], fitted, "_", color=_FIT)
        panel.set_ylim(0, max(2 * max(fitted, default=0), 2))
    figure.supxlabel("Parent allele", fontsize=9)
    figure.supylabel("% of parent", fontsize=9)
    return figure
