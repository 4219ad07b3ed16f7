"""Runs as flat tensors: a row for each position where an allele, a stutter or any peak is."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from genomc.mixture.alleles import Allele
from genomc.mixture.calibration.limits import clear_stutters
from genomc.mixture.calibration.runs import Run
from genomc.mixture.kits import Kit
from genomc.mixture.profile import SHOULDER, spawning_signal
from genomc.mixture.spelling import is_autosomal


class Kind(NamedTuple):
    """A kind of stutter to fit. `typical` is where the fit starts, and the centre of a wide prior."""

    name: str
    repeats: int
    bases: int
    variance: str
    typical: float
    loci: tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    """What is fitted. `parents` numbers every allele that has a stutter ratio."""

    loci: tuple[str, ...]
    kinds: tuple[Kind, ...]
    parents: Mapping[tuple[str, Allele], int]
    spans: Mapping[str, float]  # of each locus's ladder, in bases

    @property
    def variances(self) -> list[str]:
        return list(dict.fromkeys(kind.variance for kind in self.kinds))


class Positions(NamedTuple):
    """Seen rows come first, then the censored ones. Each tensor's last axis is the row."""

    seen: int
    run: Tensor
    cell: Tensor  # run × loci + locus
    allele: Tensor  # a value of Layout.parents
    copies: Tensor
    size: Tensor  # kilobases from the middle of the run's peaks
    height: Tensor  # 0 where unseen
    threshold: Tensor
    limit: Tensor  # of a censored row
    side: Tensor  # of a censored row: 1 below its limit, −1 above
    frequency: Tensor
    parent: Tensor  # (kind, row): the row that would stutter here, or one past the last
    typed: Tensor  # (run, locus)
    empty: Tensor  # (run, locus): the positions that have no row, where the baseline made no peak
    empty_limit: Tensor  # (run, locus)
    signal: Tensor  # (run, locus): what spawns artefacts


def choose_layout(runs: Sequence[Run], kit: Kit) -> Layout:
    """Whole-repeat stutter at every locus, and two-base stutter where the runs show it."""
    loci = tuple(filter(is_autosomal, kit.loci))
    kinds = (
        Kind("back", -1, 0, "back", 0.07, loci),
        Kind("forward", 1, 0, "forward", 0.006, loci),
        Kind("double back", -2, 0, "double back", 0.002, loci),
        Kind("half back", 0, -2, "half", 0.015, _two_base_loci(runs, kit, -2)),
        Kind("half forward", 0, 2, "half", 0.005, _two_base_loci(runs, kit, 2)),
    )
    alleles = {(locus, allele) for locus in loci for allele in kit.loci[locus].ladder}
    alleles |= {(x, a) for run in runs for x in run.loci for a in (*run.loci[x].peaks, *run.genotypes[x])}
    parents = {key: index for index, key in enumerate(sorted(alleles))}
    spans = {x: max(kit.loci[x].ladder.values()) - min(kit.loci[x].ladder.values()) for x in loci}
    return Layout(loci, tuple(kind for kind in kinds if kind.loci), parents, spans)


def tabulate(
    runs: Sequence[Run],
    layout: Layout,
    frequencies: Mapping[str, Mapping[Allele, float]],
    saturation: float,
) -> Positions:
    rows, keys = [], []
    shifts = {name: [kind if name in kind.loci else None for kind in layout.kinds] for name in layout.loci}
    cells = np.zeros((4, len(runs), len(layout.loci)), dtype=np.float32)
    for number, run in enumerate(runs):
        sizes = [locus.size(allele) for locus in run.loci.values() for allele in locus.peaks] or [0.0]
        middle = (min(sizes) + max(sizes)) / 2
        for name, locus in run.loci.items():
            column = layout.loci.index(name)
            cell = number * len(layout.loci) + column
            copies = Counter(run.genotypes[name])
            sources = sorted({*locus.peaks, *copies})
            parents: dict[Allele, dict[int, Allele]] = defaultdict(dict, {a: {} for a in sources})
            for index, kind in enumerate(shifts[name]):
                for source in sources if kind else ():
                    assert kind
                    parents[source.shifted(kind.repeats, kind.bases, locus.repeat_length)][index] = source
            blank = max(layout.spans[name] - len(parents), 0)
            cells[:, number, column] = 1, blank, locus.threshold, spawning_signal(locus.peaks.values())
            for allele, own in parents.items():
                keys.append((cell, allele, own))
                beside = max(locus.peaks.get(allele.shifted(0, n, locus.repeat_length), 0.0) for n in (-1, 1))
                rows.append((
                    number, cell, layout.parents.get((name, allele), 0), copies[allele],
                    (locus.size(allele) - middle) / 1000, locus.peaks.get(allele, 0.0), locus.threshold,
                    frequencies.get(name, {}).get(allele, 0.0), max(locus.threshold, SHOULDER * beside),
                ))  # fmt: skip
    table = torch.tensor(rows, dtype=torch.float32)
    censored = (table[:, 5] == 0) | (table[:, 5] >= saturation)
    order = censored.int().argsort(stable=True)
    keys = [keys[index] for index in order.tolist()]
    row_of = {(cell, allele): row for row, (cell, allele, _) in enumerate(keys)}
    parent = [
        [row_of[cell, own[kind]] if kind in own else len(keys) for cell, _, own in keys]
        for kind in range(len(layout.kinds))
    ]
    number_, cell_, allele_, copies_, size, height, threshold, frequency, hidden = table[order].T.contiguous()
    seen = int((~censored).sum())
    typed, empty, empty_limit, signal = torch.from_numpy(cells)
    tall = height[seen:] > 0
    return Positions(
        seen, number_.long(), cell_.long(), allele_.long(), copies_, size, height, threshold,
        torch.where(tall, saturation, hidden[seen:]), torch.where(tall, -1.0, 1.0),
        frequency, torch.tensor(parent), typed, empty, empty_limit.clamp(min=1), signal,
    )  # fmt: skip


def _two_base_loci(runs: Sequence[Run], kit: Kit, bases: int) -> tuple[str, ...]:
    """Loci where one allele in twenty, of those tall enough for a 2% stutter, has a peak at this offset."""
    chances: Counter[str] = Counter()
    shown: Counter[str] = Counter()
    for run in runs:
        for locus, parent, height in clear_stutters(run, 0, bases):
            tall = locus.peaks[parent] >= 50 * locus.threshold
            chances[locus.name] += tall
            shown[locus.name] += tall and height > 0
    known = ("SE33", "D1S1656") if bases < 0 else ()  # published, so kept even where the runs are too weak
    return tuple(name for name in kit.loci if name in known or shown[name] >= max(5, chances[name] / 20))
