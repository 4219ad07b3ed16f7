"""Score laws of peak height on single-source plates that they were not fitted to.

    python validation/peak_laws.py ../shared/data/mixture/provedit/globalfiler

Plates are dealt alternately to the fit and to the test. The score is the log probability of each locus's
peaks given the run's other loci, summed over a run, in nats; higher is better.
"""

import argparse
import math
from pathlib import Path

import torch

from genomc.mixture.calibration.calibrate import LAW, STEPS, calibrate, pooled_frequencies
from genomc.mixture.calibration.fit import fit, score
from genomc.mixture.calibration.model import Model, from_parents
from genomc.mixture.calibration.positions import choose_layout, tabulate
from genomc.mixture.evidence import read_evidence
from genomc.mixture.kits import find_kit
from genomc.mixture.populations import load_populations
from genomc.mixture.profile import BASELINE, PeakLaw


class ExpectedParents(Model):
    """Stutter as in the 2022 paper: it follows its parent's expected height, and deviations add."""

    def moments(self, rows, state):
        ratios = self.ratios()
        allelic = self.allelic(rows, state, ratios)
        stutters = from_parents(rows, ratios[:, rows.allele] * allelic)
        molecules = (self.low_template.exp() / (allelic + 1) + allelic).expand_as(stutters)
        c2, floors = self.variances(state)[:, rows.run], self.floors.exp().square()
        own = allelic * (c2[0] / molecules[0] + floors[0]).sqrt()
        # 30 puts c_k² on the scale where its prior and the fit start.
        spread = (30 * c2[self.group] * from_parents(rows, 1 / molecules) + floors[1:, None]).sqrt()
        return allelic + stutters.sum(0) + BASELINE, (own + (stutters * spread).sum(0)).square() + BASELINE


class SteadyDropIn(Model):
    """One drop-in rate, however tall the peaks."""

    def _drop_in(self):
        return *super()._drop_in()[:-1], 0.0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=800, help="of each half")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    plates = sorted(arguments.folder.glob("1p_*.csv"))
    samples = [sample for plate in plates for sample in read_evidence(plate)]
    whole = calibrate(samples, [arguments.folder / "known_genotypes.xlsx"], steps=1, seed=1)
    layout = choose_layout(whole.runs, find_kit(whole.profile.kit))
    frequencies = pooled_frequencies(load_populations())
    halves = []
    for names in ({plate.name for plate in plates[half::2]} for half in (0, 1)):
        runs = [run for run in whole.runs if run.sample.source in names]
        runs = runs[:: math.ceil(len(runs) / arguments.runs)]
        halves.append([tabulate(runs[n::3], layout, frequencies, whole.profile.saturation) for n in range(3)])
        print(f"{len(runs)} runs on {len(names)} plates")
    laws = [PeakLaw(power, LAW.degrees) for power in (0.0, 0.25, 0.5, 0.75, 1.0)]
    laws += [PeakLaw(LAW.power, degrees) for degrees in (4, 6, 8, 12, None)] + [PeakLaw()]
    models = [(Model, law) for law in dict.fromkeys([LAW, *laws])]
    models += [(SteadyDropIn, LAW), (ExpectedParents, LAW), (ExpectedParents, PeakLaw())]
    print("| Parent | Power | Degrees | Score a run | Less the default's |\n|---|---|---|---|---|")
    default = None
    for kind, law in models:
        model, generator = kind(layout, law), torch.Generator().manual_seed(1)
        fit(model, halves[0], STEPS, generator)
        scores = torch.cat([score(model, rows, generator).sum(1) for rows in halves[1]])
        default = scores if default is None else default
        gain, error = (scores - default).mean(), (scores - default).std() / len(scores) ** 0.5
        parent = {Model: "observed", SteadyDropIn: "observed, no `spawn`", ExpectedParents: "expected"}[kind]
        cells = [
            parent,
            law.power,
            law.degrees or "normal",
            f"{scores.mean():.1f}",
            f"{gain:+.1f} ± {error:.1f}",
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
