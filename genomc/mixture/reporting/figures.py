"""Where things go in the report's figures. The template draws them as SVG, so that their text is escaped."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from genomc.mixture.case import LeftOut, Replicate, TypedLocus
from genomc.mixture.evidence import DYES
from genomc.mixture.results import PeakFit

ODD_RESIDUAL = 3.0
WIDTH, LEFT = 720, 44
_PLOT_HEIGHT = 84
_LEVEL_LABELS = 24  # the width that a label needs if it is not turned on its side
_MOST_SLOTS = 75  # in one row; more would overlap even on their sides


class Axis(NamedTuple):
    """A linear or logarithmic map from values to a stretch of the page."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    def __call__(self, value: float) -> float:
        scale = math.log if self.log else float
        value = min(max(value, self.low), self.high)
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[float]:
        """A few round values within the range."""
        if self.log:
            return [v for e in range(8) for m in (1, 3) if self.low <= (v := m * 10.0**e) <= self.high]
        rough = (self.high - self.low) / 5
        step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(rough))) >= rough)
        return [n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


class DrawnPeak(NamedTuple):
    x: float
    label: str
    height: float
    expected: float | None  # None for a peak that was left out
    odd: bool


class DrawnLocus(NamedTuple):
    name: str
    start: float
    end: float
    threshold: float
    peaks: list[DrawnPeak]


class DyeRow(NamedTuple):
    colour: str
    y: Axis
    half_width: float
    level_labels: bool
    loci: list[DrawnLocus]


def electropherogram(
    replicate: Replicate, fits: Sequence[PeakFit], left_out: Sequence[LeftOut]
) -> list[DyeRow]:
    """A row for each dye. Peaks are in order of size, with long empty stretches closed up to leave room."""
    fit_of = {(fit.locus, fit.allele): fit for fit in fits if fit.sample == replicate.name}
    omitted = [entry for entry in left_out if entry.sample == replicate.name]
    rows = []
    for dye, colour in DYES.items():
        loci = sorted((v for v in replicate.loci.values() if v.dye == dye), key=lambda locus: locus.middle)
        parts: list[list[DrawnLocus]] = []
        for locus in loci:
            drawn = _in_slots(locus, fit_of, omitted)
            if not parts or sum(other.end for other in parts[-1]) + drawn.end > _MOST_SLOTS:
                parts.append([])
            parts[-1].append(drawn)
        rows += [_dye_row(colour, part) for part in parts]
    return rows


def _in_slots(locus: TypedLocus, fits: Mapping[tuple, PeakFit], omitted: Sequence[LeftOut]) -> DrawnLocus:
    """A locus in units of one label's width. Neighbours a repeat apart or less take one unit."""
    peaks = []
    for allele, height in locus.peaks.items():
        fit = fits[locus.name, allele]
        odd = abs(fit.residual) > ODD_RESIDUAL
        peaks.append(DrawnPeak(locus.size(allele), str(allele), height, fit.expected, odd))
    for entry in omitted:
        if entry.locus == locus.name and entry.peak and entry.height:
            peaks.append(DrawnPeak(entry.size or math.inf, entry.peak[:4], entry.height, None, odd=False))
    peaks.sort(key=lambda peak: peak.x)
    gaps = (1.5 if b.x - a.x > 1.5 * locus.repeat_length else 1.0 for a, b in itertools.pairwise(peaks))
    places = list(itertools.accumulate(gaps, initial=0.0))
    width = max(places[-1] + 1.8, 4.5)
    margin = (width - places[-1]) / 2
    return DrawnLocus(
        locus.name,
        0,
        width,
        locus.threshold,
        [p._replace(x=margin + x) for p, x in zip(peaks, places, strict=False)],
    )


def _dye_row(colour: str, loci: list[DrawnLocus]) -> DyeRow:
    slot = (WIDTH - LEFT - 1) / sum(locus.end for locus in loci)
    placed, start = [], float(LEFT)
    for locus in loci:
        peaks = [peak._replace(x=round(start + slot * peak.x, 1)) for peak in locus.peaks]
        end = start + slot * locus.end
        placed.append(locus._replace(start=round(start, 1), end=round(end, 1), peaks=peaks))
        start = end
    heights = [max(peak.height, peak.expected or 0) for locus in loci for peak in locus.peaks]
    y = Axis(0, 1.05 * max([*heights, 2 * loci[0].threshold]), 18 + _PLOT_HEIGHT, 18)
    return DyeRow(colour, y, round(min(0.3 * slot, 5), 1), slot >= _LEVEL_LABELS, placed)
