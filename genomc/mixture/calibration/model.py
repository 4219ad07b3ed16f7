"""The mixture model with one known contributor, differentiable in everything that a profile holds."""

import math
import statistics
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, distributions, nn

from genomc.mixture import density
from genomc.mixture.calibration.positions import Layout, Positions
from genomc.mixture.profile import (
    ARTEFACT_POSITIONS,
    BACK_FILTER_MARGIN,
    BASELINE,
    CONCENTRATION,
    DEGRADATION_CORRELATION,
    SHOULDER,
    AlleleVariance,
    Degradation,
    DropIn,
    Gamma,
    LocusEfficiency,
    PeakLaw,
    Profile,
    Stutter,
    StutterRatio,
)

_LEAST = 0.1  # of a locus's typical ratio: where its line stops falling
_ALLELE_SPREAD, _SERIES_SPREAD = (
    0.1,
    0.25,
)  # of ln ratio about the line, for an allele and for all x.n alleles
# Casework varies more than the runs of one study do: in injection, in instrument, over the years.
_MOST_SHAPE = 5.0
# Alleles of one length differ in sequence, so ratios miss by this much for people outside the calibration.
_LEAST_STUTTER_FLOOR = 0.06


class State(NamedTuple):
    """What differs from run to run, all as logarithms. The first axis is the run."""

    template: Tensor
    degradation: Tensor
    variances: Tensor  # c², then each c_k², over their means: one run says too little to pull those along
    spread: Tensor  # i²
    efficiency: Tensor  # (run, locus), about the locus's mean


class Model(nn.Module):
    """The figures of a profile as free parameters, each with a weak prior so that few runs do no harm."""

    def __init__(self, layout: Layout, law: PeakLaw) -> None:
        super().__init__()
        self.layout, self.law = layout, law
        self.centres = centres = {
            name: float(statistics.median(a.repeats for locus, a in layout.parents if locus == name))
            for name in layout.loci
        }
        kinds, loci, groups = len(layout.kinds), len(layout.loci), len(layout.variances)
        self.locus = torch.tensor([layout.loci.index(name) for name, _ in layout.parents])
        self.repeats = torch.tensor([allele.repeats - centres[name] for name, allele in layout.parents])
        self.bases = torch.tensor([allele.bases for _, allele in layout.parents])
        self.occurs = torch.tensor([[name in kind.loci for name in layout.loci] for kind in layout.kinds])
        self.group = torch.tensor([1 + layout.variances.index(kind.variance) for kind in layout.kinds])
        self.priors: list[tuple[Tensor, Tensor, float]] = []
        self.level = self._free([[math.log(kind.typical)] * loci for kind in layout.kinds], 1.0)
        self.slope = self._free([[0.5] * loci] * kinds, 0.7)  # relative change over ten repeats
        self.series = self._free([[0.0] * 6] * loci, _SERIES_SPREAD)
        self.allele = self._free([0.0] * len(layout.parents), _ALLELE_SPREAD)
        self.floors = self._free([math.log(0.06)] + [math.log(0.2)] * kinds, 0.7)
        self.low_template = self._free(math.log(1000), 1.5)
        self.variance_means = self._free([math.log(50)] + [math.log(4)] * groups + [math.log(0.03)], 1.5)
        self.variance_shapes = self._free([math.log(3)] * (groups + 2), 0.7)  # the last of each is for i²
        self.efficiency = self._free([0.0] * loci, 0.4)
        self.degradation = self._free([math.log(2), 0.0], 0.7)  # ln median, ln spread
        self.drop_in = self._free([-4.5, math.log(0.04), math.log(2), 0.0, -5.0], 1.0)

    def _free(self, start: object, spread: float) -> nn.Parameter:
        centre = torch.tensor(start)
        parameter = nn.Parameter(centre.clone())
        self.priors.append((parameter, centre, spread))
        return parameter

    def log_prior(self) -> Tensor:
        return torch.stack([((x - centre) / sd).square().sum() for x, centre, sd in self.priors]).sum() / -2

    def ratios(self) -> Tensor:
        """(kind, parent). Only back stutter is seen often enough to be measured allele by allele."""
        lines = (1 + self.slope[:, self.locus] * self.repeats / 10).clamp(min=_LEAST)
        lines = lines * (self.level.exp() * self.occurs)[:, self.locus]
        own = self.allele + self.series[self.locus, self.bases] * (self.bases > 0)
        return torch.cat([lines[:1] * own.exp(), lines[1:]])

    def allelic(self, rows: Positions, state: State, ratios: Tensor) -> Tensor:
        level = state.template[:, None] + state.efficiency + self.efficiency - self.efficiency.mean()
        fading = state.degradation.exp().index_select(0, rows.run) * rows.size
        product = (level.flatten().index_select(0, rows.cell) - fading).exp()
        return product * rows.copies / (1 + ratios.sum(0)).index_select(0, rows.allele)

    def variances(self, state: State) -> Tensor:
        """(variance, run)."""
        return (state.variances + self.variance_means[:-1]).exp().T

    def moments(self, rows: Positions, state: State) -> tuple[Tensor, Tensor]:
        """The expected height at each position, and its variance."""
        ratios = self.ratios()
        allelic = self.allelic(rows, state, ratios)
        stutters = from_parents(rows, ratios.index_select(1, rows.allele) * rows.height)
        c2, floors = self.variances(state), self.floors.exp().square()
        molecules = self.low_template.exp() / (allelic + 1) + allelic
        variance = allelic.square() * (c2[0].index_select(0, rows.run) / molecules + floors[0])
        spread = c2[self.group].index_select(1, rows.run) + floors[1:, None] * stutters
        return allelic + stutters.sum(0) + BASELINE, variance + (spread * stutters).sum(0) + BASELINE

    def log_likelihood(self, rows: Positions, state: State) -> Tensor:
        """(run, locus)."""
        mean, variance = self.moments(rows, state)
        n = rows.seen
        rate, decay, tail, artefacts, spawn = self._drop_in()
        anywhere = rate * artefacts + spawn * rows.signal.flatten().index_select(0, rows.cell[:n])
        place = rate * (1 - artefacts) * rows.frequency[:n] + anywhere / ARTEFACT_POSITIONS
        excess = ((rows.height - rows.threshold)[:n] * (decay / tail)).log1p()
        drop_in = (place * decay).log() - (tail + 1) * excess
        covered = -place * (-tail * excess).expm1()  # drop-ins that a taller peak would hide
        seen = density.seen(self.law, mean[:n], variance[:n], rows.height[:n], drop_in)
        unseen = density.censored(self.law, mean[n:], variance[n:], rows.limit, rows.side)
        terms = torch.cat([seen.value + covered, unseen.value])
        total = torch.zeros(rows.typed.numel()).index_add(0, rows.cell, terms)
        # Without these two, drop-in and a heavy-tailed baseline would explain odd peaks at no cost.
        baseline = torch.tensor(BASELINE)
        quiet = density.censored(self.law, baseline, baseline, rows.empty_limit).value
        return total.view_as(rows.typed) - rate * rows.typed - spawn * rows.signal + quiet * rows.empty

    def state_prior(self, state: State) -> tuple[Tensor, Tensor]:
        """The log density of each run's own parameters, and of each of its efficiencies."""
        shapes = self.variance_shapes.exp()
        scaled = (
            torch.cat([state.variances, state.spread[:, None] - self.variance_means[-1]], 1) + shapes.log()
        )
        run = (shapes * scaled - scaled.exp() - shapes.lgamma()).sum(1) - (state.template - 6).square() / 18
        fading = distributions.Normal(self.degradation[0], self.degradation[1].exp(), validate_args=False)
        spread = state.spread[:, None]
        return run + fading.log_prob(state.degradation), -(
            state.efficiency.square() / spread.exp() + spread
        ) / 2

    def _drop_in(self) -> tuple[Tensor, ...]:
        rate, decay, tail, artefacts, spawn = self.drop_in
        return rate.sigmoid(), decay.exp(), tail.exp(), artefacts.sigmoid(), spawn.sigmoid()

    @torch.no_grad()
    def profile(self, name: str, kit: str, thresholds: Mapping[str, float], saturation: float) -> Profile:
        shapes = self.variance_shapes.exp().clamp(max=_MOST_SHAPE).tolist()
        means = self.variance_means.exp().tolist()
        allele, *stutter, spread = (
            Gamma(_short(k), _short(m / k)) for k, m in zip(shapes, means, strict=True)
        )
        floors = [min(_short(floor), 1.0) for floor in self.floors.exp()]
        floors[1:] = [max(floor, _LEAST_STUTTER_FLOOR) for floor in floors[1:]]
        rate, decay, tail, artefacts, spawn = map(_short, self._drop_in())
        median, fading_spread = map(_short, self.degradation.exp())
        efficiencies = (round(x, 3) for x in (self.efficiency - self.efficiency.mean()).tolist())
        return Profile(
            name=name,
            kit=kit,
            thresholds={dye: float(height) for dye, height in thresholds.items()},
            stutter_parent="observed",
            law=self.law,
            allele_variance=AlleleVariance(allele, floors[0], _short(self.low_template.exp())),
            stutters=tuple(
                Stutter(
                    kind.name,
                    kind.repeats,
                    kind.bases,
                    self._lines(k),
                    kind.variance,
                    floors[1 + k],
                    filter_margin=Stutter.filter_margin if k else BACK_FILTER_MARGIN,
                )
                for k, kind in enumerate(self.layout.kinds)
            ),
            stutter_variances=dict(zip(self.layout.variances, stutter, strict=True)),
            drop_in=DropIn(rate, decay, tail, artefacts, spawn=spawn),
            efficiency=LocusEfficiency(spread, dict(zip(self.layout.loci, efficiencies, strict=True))),
            degradation=Degradation(median, fading_spread, DEGRADATION_CORRELATION),
            concentration=CONCENTRATION,
            saturation=saturation,
            shoulder=SHOULDER,
        )

    def _lines(self, kind: int) -> dict[str, StutterRatio]:
        ratios, lines = self.ratios()[kind].tolist(), {}
        for name in self.layout.kinds[kind].loci:
            locus = self.layout.loci.index(name)
            level = float(self.level[kind, locus].exp())
            slope = level * float(self.slope[kind, locus]) / 10
            line = StutterRatio(
                _short(level - slope * self.centres[name], 4), _short(slope, 4), _short(level * _LEAST)
            )
            alleles = {
                allele: _short(ratios[index])
                for (locus_name, allele), index in self.layout.parents.items()
                if locus_name == name and kind == 0
            }
            lines[name] = StutterRatio(line.intercept, line.slope, line.least, alleles)
        return lines


def from_parents(rows: Positions, values: Tensor) -> Tensor:
    """(kind, row): the value at the row's parent of each kind, or 0."""
    return nn.functional.pad(values, (0, 1)).gather(1, rows.parent)


def _short(value: float | Tensor, digits: int = 3) -> float:
    """A profile is for reading, and no figure in it is known to more digits."""
    return float(f"{float(value):.{digits}g}")
