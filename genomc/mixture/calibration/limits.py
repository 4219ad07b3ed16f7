"""The two ends of the instrument's range: analytical thresholds, and saturation."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.mixture.alleles import Allele
from genomc.mixture.calibration.runs import Run, is_foreign
from genomc.mixture.case import TypedLocus

_MARGIN = 1.5
_STEP = 5  # RFU
_WINDOW = 15


class Baseline(NamedTuple):
    """One dye's noise peaks and its threshold. `measured` is False if the files were cut above the noise."""

    heights: NDArray[np.float64]
    threshold: float
    measured: bool


def measure_baselines(runs: Sequence[Run]) -> dict[str, Baseline]:
    """Set each dye's threshold half as high again as the 99th percentile of its noise peaks.

    Only the weakest quarter of the runs count, since tall peaks raise the baseline around them.
    """
    weak = sorted(runs, key=_tallest)[: max(len(runs) // 4, 10)]
    noise: dict[str, list[float]] = defaultdict(list)
    lowest: dict[str, float] = {}
    for run in runs:
        for name, locus in run.loci.items():
            for call in run.sample.loci[name]:
                lowest[locus.dye] = min(call.height, lowest.get(locus.dye, math.inf))
    for run in weak:
        for name, locus in run.loci.items():
            for call in run.sample.loci[name]:
                if call.allele is None or is_foreign(call.allele, run.genotypes[name], locus.repeat_length):
                    noise[locus.dye].append(call.height)
    baselines = {}
    for dye, cut in lowest.items():
        heights = np.array(noise[dye])
        if len(heights) < 3 * len(weak):
            baselines[dye] = Baseline(heights, max(_STEP * math.floor(cut / _STEP), _STEP), False)
            continue
        threshold = _MARGIN * np.quantile(heights, 0.99)
        baselines[dye] = Baseline(heights, _STEP * math.ceil(threshold / _STEP), True)
    return baselines


def find_saturation(runs: Sequence[Run]) -> tuple[float, bool]:
    """The height from which peaks cannot be trusted, and whether the runs reach it.

    A saturated peak is cut short while its stutter is not, so its stutter ratio rises. Where that never
    happens, the limit is the tallest peak: nothing is known beyond it.
    """
    groups: dict[tuple[str, Allele], list[tuple[float, float]]] = defaultdict(list)
    for run in runs:
        for locus, parent, stutter in clear_stutters(run, -1, 0):
            if stutter:
                groups[locus.name, parent].append(
                    (locus.peaks[parent], math.log(stutter / locus.peaks[parent]))
                )
    excesses = []
    for pairs in groups.values():
        usual = np.median([ratio for _, ratio in pairs])
        excesses += [(height, ratio - usual) for height, ratio in pairs]
    tallest = max(map(_tallest, runs))
    excesses.sort(reverse=True)
    raised = 0
    while raised + _WINDOW < len(excesses) // 2:
        if np.median([excess for _, excess in excesses[raised : raised + _WINDOW]]) < 0.15:
            break
        raised += 1
    if raised:
        return 100.0 * math.floor(excesses[raised + _WINDOW // 2][0] / 100), True
    return 1000.0 * math.floor(tallest / 1000 + 1), False


def clear_stutters(run: Run, repeats: int, bases: int) -> Iterator[tuple[TypedLocus, Allele, float]]:
    """Each seen allele whose stutter of this kind is clear of the other allele, with its height or 0."""
    for name, locus in run.loci.items():
        genotype = set(run.genotypes[name])
        for parent in sorted(genotype & locus.peaks.keys()):
            place = parent.shifted(repeats, bases, locus.repeat_length)
            if is_foreign(place, list(genotype - {parent}), locus.repeat_length):
                yield locus, parent, locus.peaks.get(place, 0.0)


def _tallest(run: Run) -> float:
    return max((height for locus in run.loci.values() for height in locus.peaks.values()), default=0.0)
