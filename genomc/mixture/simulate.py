"""Mixtures of known truth, drawn from a laboratory profile."""

import math
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.case import Case, Population, Reference, Replicate, TypedLocus
from genomc.mixture.evidence import Call, Sample
from genomc.mixture.kits import Kit, find_kit
from genomc.mixture.loci import Lane
from genomc.mixture.populations import PopulationChoice, load_populations
from genomc.mixture.profile import Gamma, Profile
from genomc.mixture.profiles import ProfileSource, load_profile
from genomc.mixture.simulate_peaks import draw_peaks
from genomc.mixture.spelling import is_autosomal
from genomc.output import result_folder, write_csv
from genomc.provenance import SCHEMA_VERSION

MOST_CONTRIBUTORS, MOST_REPLICATES, MOST_NON_DONORS = 10, 20, 1_000_000


@dataclass(frozen=True)
class Design:
    """What to simulate. Contributors are numbered as `proportions` lists them.

    `template` is the height in RFU of an allele that every contributor carries once, before stutter, at
    the middle of the kit's sizes; the proportions hold there too. `degradation` is δ for everyone or for
    each contributor; if empty, it is drawn from the profile.
    """

    proportions: tuple[float, ...] = (3.0, 1.0)
    template: float = 2000.0
    degradation: tuple[float, ...] = (2.0,)
    replicates: int = 1
    non_donors: int = 2
    fst: float = 0.0

    def __post_init__(self) -> None:
        count = len(self.proportions)
        rules = {
            "--proportions": (
                1 <= count <= MOST_CONTRIBUTORS and all(0 < w < math.inf for w in self.proportions),
                f"1 to {MOST_CONTRIBUTORS} positive numbers",
            ),
            "--template": (1 <= self.template <= 1e6, "from 1 to 1,000,000 RFU"),
            "--degradation": (
                len(self.degradation) in (0, 1, count) and all(0 <= d <= 50 for d in self.degradation),
                "one number from 0 to 50, or one for each contributor",
            ),
            "--replicates": (1 <= self.replicates <= MOST_REPLICATES, f"1 to {MOST_REPLICATES}"),
            "--non-donors": (0 <= self.non_donors <= MOST_NON_DONORS, f"0 to {MOST_NON_DONORS:,}"),
            "--fst": (0 <= self.fst < 0.5, "a number from 0 to under 0.5"),
        }
        for option, (holds, wanted) in rules.items():
            if not holds:
                raise InputError(option, f"give {wanted}.")


@dataclass(frozen=True)
class Truth:
    """The parameters behind a mixture. `middle` is the fragment size at which the first two hold."""

    template: float
    proportions: tuple[float, ...]
    degradation: tuple[float, ...]
    middle: float
    variances: Mapping[str, float]
    efficiencies: Mapping[str, float]

    def doses(self, size: float) -> np.ndarray:
        """Each contributor's RFU for one copy of a fragment of this size, before the locus's efficiency."""
        fading = np.exp(-0.001 * np.array(self.degradation) * (size - self.middle))
        return self.template * np.array(self.proportions) * fading


@dataclass(frozen=True)
class SimulatedMixture:
    """`samples` are the replicates as an unfiltered export would hold them, small peaks included."""

    samples: tuple[Sample, ...]
    donors: tuple[Reference, ...]
    non_donors: tuple[Reference, ...]
    truth: Truth
    kit: Kit
    profile: Profile
    population: Population
    seed: int

    def case(self) -> Case:
        """The case at the profile's thresholds, with everyone as a reference."""
        replicates = []
        for sample in self.samples:
            loci = {}
            for name, calls in sample.loci.items():
                threshold = self.profile.thresholds[self.kit.loci[name].dye]
                peaks = {
                    call.allele: call.height for call in calls if call.allele and call.height >= threshold
                }
                loci[name] = _typed_locus(self.kit, name, threshold, peaks)
            replicates.append(Replicate(sample.name, self.kit.name, self.profile, loci))
        people = {person.name: person for person in (*self.donors, *self.non_donors)}
        return Case(tuple(replicates), people, (self.population,))

    def evidence_table(self) -> pd.DataFrame:
        rows = []
        for sample in self.samples:
            for name, calls in sample.loci.items():
                row: dict[str, Any] = {"Sample Name": sample.name, "Marker": name, "Dye": sample.dyes[name]}
                for number, call in enumerate(calls, 1):
                    cells = {"Allele": call.label, "Size": f"{call.size:.2f}", "Height": f"{call.height:.0f}"}
                    row |= {f"{column} {number}": cell for column, cell in cells.items()}
                rows.append({"Allele 1": "", "Size 1": "", "Height 1": ""} | row if not calls else row)
        table = pd.DataFrame(rows).fillna("")
        first = ["Sample Name", "Marker", "Dye"]
        return table[first + [column for column in table if column not in first]]

    def reference_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"Sample Name": person.name} | {locus: f"{a}/{b}" for locus, (a, b) in person.genotypes.items()}
            for person in (*self.donors, *self.non_donors)
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema_version": SCHEMA_VERSION,
            "seed": self.seed,
            "kit": self.kit.name,
            "profile": self.profile.name,
            "population": self.population.name,
            "samples": [sample.name for sample in self.samples],
            "donors": [person.name for person in self.donors],
            "truth": asdict(self.truth),
        }

    def save(self, folder: Path | str, *, overwrite: bool = False) -> None:
        """Write `evidence.csv`, `references.csv`, and the truth in `result.json`."""
        with result_folder(Path(folder), self.to_dict(), overwrite=overwrite) as staging:
            write_csv(staging / "evidence.csv", self.evidence_table())
            write_csv(staging / "references.csv", self.reference_table())


def simulate_mixture(
    design: Design | None = None,
    *,
    kit: Kit | str = "globalfiler",
    profile: ProfileSource = None,
    frequencies: PopulationChoice = "nist-caucasian",
    donors: Sequence[Reference] = (),
    seed: int | None = None,
) -> SimulatedMixture:
    """Draw people, a mixture of some of them, and its peaks. `donors` fixes the first contributors."""
    design = design or Design()
    seed = secrets.randbelow(2**31) if seed is None else seed
    rng = np.random.default_rng(seed)
    kit = find_kit(kit) if isinstance(kit, str) else kit
    profile = load_profile(profile, kit)
    population, *others = load_populations([frequencies])
    loci = [name for name in kit.loci if is_autosomal(name) and name in population.frequencies]
    if others or not loci:
        raise InputError(
            "--frequencies", f"give one population, with frequencies for the loci of {kit.name}."
        )
    if lacking := {kit.loci[name].dye for name in loci} - profile.thresholds.keys():
        raise InputError("--profile", f"it has no threshold for dye {', '.join(sorted(lacking))}. Add one.")
    count = len(design.proportions)
    names = [f"donor{n + 1}" for n in range(len(donors), count)]
    names += [f"other{n + 1}" for n in range(design.non_donors)]
    people = [*donors[:count], *_draw_people(names, loci, population, design.fst, rng)]
    truth = _draw_truth(design, kit, loci, profile, rng)
    samples = []
    for index in range(design.replicates):
        replicate = Replicate(f"mixture-{index + 1}", kit.name, profile, {})
        calls = {}
        for name in loci:
            typed = _typed_locus(kit, name, profile.thresholds[kit.loci[name].dye], {})
            products: dict[Allele, float] = {}
            for number, person in enumerate(people[:count]):
                for allele, copies in Counter(person.genotypes[name]).items():
                    dose = copies * truth.efficiencies[name] * truth.doses(typed.size(allele))[number]
                    products[allele] = products.get(allele, 0.0) + dose
            lane, table = Lane(index, replicate, typed), population.frequencies[name]
            peaks = draw_peaks(lane, products, truth.variances, table, rng)
            calls[name] = [
                Call(str(a), a, height, round(typed.size(a), 2)) for a, height in sorted(peaks.items())
            ]
        samples.append(Sample(replicate.name, "evidence.csv", calls, {x: kit.loci[x].dye for x in loci}))
    return SimulatedMixture(
        tuple(samples), tuple(people[:count]), tuple(people[count:]), truth, kit, profile, population, seed
    )


def _typed_locus(kit: Kit, name: str, threshold: float, peaks: Mapping[Allele, float]) -> TypedLocus:
    locus = kit.loci[name]
    return TypedLocus(name, locus.dye, locus.repeat, locus.flank, locus.middle, threshold, peaks)


def _draw_people(
    names: Sequence[str], loci: Sequence[str], population: Population, fst: float, rng: Generator
) -> list[Reference]:
    """People of one subpopulation, whose frequencies have drifted by `fst` (Balding and Nichols)."""
    genotypes: list[dict[str, tuple[Allele, ...]]] = [{} for _ in names]
    for locus in loci:
        alleles = sorted(allele for allele, p in population.frequencies[locus].items() if p > 0)
        shares = np.array([population.frequencies[locus][allele] for allele in alleles])
        shares = rng.dirichlet(shares * (1 - fst) / fst) if fst else shares / shares.sum()
        pairs = np.sort(rng.choice(len(alleles), (len(names), 2), p=shares)).tolist()
        for genotype, (first, second) in zip(genotypes, pairs, strict=True):
            genotype[locus] = (alleles[first], alleles[second])
    return [Reference(name, genotype) for name, genotype in zip(names, genotypes, strict=True)]


def _draw_truth(design: Design, kit: Kit, loci: Sequence[str], profile: Profile, rng: Generator) -> Truth:
    count, fading = len(design.proportions), profile.degradation
    shared, own = math.sqrt(fading.correlation) * rng.normal(), rng.normal(size=count)
    drawn = fading.median * np.exp(fading.spread * (shared + math.sqrt(1 - fading.correlation) * own))
    priors: dict[str, Gamma] = {
        "allele": profile.allele_variance.prior,
        **{f"{name} stutter": prior for name, prior in profile.stutter_variances.items()},
        "locus efficiency": profile.efficiency.variance,
    }
    variances = {name: rng.gamma(prior.shape, prior.scale) for name, prior in priors.items()}
    spread, middles = math.sqrt(variances["locus efficiency"]), [kit.loci[name].middle for name in loci]
    return Truth(
        template=design.template,
        proportions=tuple(weight / sum(design.proportions) for weight in design.proportions),
        degradation=tuple(np.broadcast_to(design.degradation or drawn.clip(max=50), count).tolist()),
        middle=(min(middles) + max(middles)) / 2,
        variances=variances,
        efficiencies={x: math.exp(rng.normal(profile.efficiency.means.get(x, 0.0), spread)) for x in loci},
    )
