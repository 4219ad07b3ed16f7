"""Check the mixture posterior against simulated truth.

    python validation/mixture_simulation.py ranks --cases 200
    python validation/mixture_simulation.py coverage --cases 100

`ranks` is simulation-based calibration: with the truth drawn from the prior, its rank among the draws is
uniform. `coverage` runs the whole simulator and default profile, which the likelihood only approximates.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from genomc.mixture import deconvolve
from genomc.mixture.alleles import Allele
from genomc.mixture.case import Case, Population, Replicate, TypedLocus
from genomc.mixture.kits import find_kit
from genomc.mixture.loci import Lane
from genomc.mixture.parameters import SAME_DNA, TEMPLATE_MEDIAN, TEMPLATE_SPREAD
from genomc.mixture.profile import DropIn, Gamma
from genomc.mixture.profiles import load_profile
from genomc.mixture.simulate import Design, simulate_mixture
from genomc.mixture.simulate_peaks import draw_peaks

KIT = find_kit("globalfiler")
LOCI = ("D2S441", "D16S539", "D13S317", "TPOX")
FREQUENCIES = {Allele(9): 0.3, Allele(11): 0.4, Allele(12): 0.3}
THRESHOLD = 49.5  # between two whole heights


def exact_case(rng):
    """Two people in two replicates, with back stutter, dropout and degradation, drawn from the prior.

    The model takes m̄ and Q from the peaks, so a case is kept only if its m̄ is the one that made it and no
    allele is left for Q. A choice that looks only at the data leaves the ranks uniform.
    """
    default = load_profile(None, KIT)
    profile = replace(
        default,
        stutters=default.stutters[:1],
        stutter_variances={"back": default.stutter_variances["back"]},
        efficiency=replace(default.efficiency, variance=Gamma(4.0, 0.01), means={}),
        degradation=replace(default.degradation, spread=0.7, correlation=0.0),
        drop_in=DropIn(0.0, 1.0),
        saturation=None,
    )
    empty = [TypedLocus(x, "B", 4, KIT.loci[x].flank, KIT.loci[x].middle, THRESHOLD, {}) for x in LOCI]
    middle = (empty[0].size(Allele(9)) + empty[-1].size(Allele(12))) / 2
    priors = {
        "allele": profile.allele_variance.prior,
        "back stutter": profile.stutter_variances["back"],
        "efficiency": profile.efficiency.variance,
    }
    while True:
        templates = TEMPLATE_MEDIAN * np.exp(TEMPLATE_SPREAD * rng.normal(size=2))
        shares = np.sort(rng.dirichlet([profile.concentration] * 2))[::-1]
        normal = SAME_DNA**0.5 * rng.normal(size=2) + (1 - SAME_DNA) ** 0.5 * rng.normal(size=(2, 2))
        fading = profile.degradation.median * np.exp(profile.degradation.spread * normal)
        variances = {name: rng.gamma(prior.shape, prior.scale) for name, prior in priors.items()}
        efficiencies = np.exp(rng.normal(size=len(LOCI)) * variances["efficiency"] ** 0.5)
        genotypes = rng.choice(3, (len(LOCI), 2, 2), p=list(FREQUENCIES.values()))
        if templates.max() < THRESHOLD / 100:
            continue
        replicates = []
        for index in range(2):
            replicate, loci = Replicate(str(index), KIT.name, profile, {}), {}
            for locus, efficiency, people in zip(empty, efficiencies, genotypes, strict=True):
                products = {}
                for n, allele in enumerate(FREQUENCIES):
                    doses = shares * np.exp(fading[index] * (middle - locus.size(allele)) / 1000)
                    if n in people:
                        products[allele] = templates[index] * efficiency * (people == n).sum(1) @ doses
                heights = draw_peaks(Lane(index, replicate, locus), products, variances, FREQUENCIES, rng)
                peaks = {allele: height for allele, height in sorted(heights.items()) if height > THRESHOLD}
                loci[locus.name] = replace(locus, peaks=peaks)
            replicates.append(replace(replicate, loci=loci))
        complete = all(FREQUENCIES.keys() <= {a for r in replicates for a in r.loci[x].peaks} for x in LOCI)
        if complete and all(mid_size(replicate) == middle for replicate in replicates):
            population = Population("three", dict.fromkeys(LOCI, FREQUENCIES), dict.fromkeys(LOCI, 1e-9), {})
            truth = [templates[0], shares[0], *fading[0], efficiencies[0], *variances.values()]
            return Case(tuple(replicates), {}, (population,)), truth


def mid_size(replicate):
    sizes = [locus.size(allele) for locus in replicate.loci.values() for allele in locus.peaks] or [0]
    return (min(sizes) + max(sizes)) / 2


def ranks(run, truth):
    """The posterior probability below each true value, with contributors in order of size."""
    draws = {name: values.reshape(-1, *values.shape[2:]) for name, values in run.draws.items()}
    order = np.argsort(-draws["proportion"], axis=1)
    shares = np.take_along_axis(draws["proportion"], order, 1)
    fading = np.take_along_axis(draws["degradation"][:, 0], order, 1)
    columns = {
        "template": draws["template"][:, 0],
        "major's proportion": shares[:, 0],
        "major's degradation": fading[:, 0],
        "minor's degradation": fading[:, -1],
        "one efficiency": draws["efficiency"][:, 0],
        "allele variance": draws["variance"][:, 0],
        "back stutter variance": draws["variance"][:, 1],
        "efficiency variance": draws["variance"][:, -1],
    }
    log_weight = run.runs[run.contributors].record.trace.log_weight.ravel()
    weights = np.exp(log_weight - log_weight.max())
    below = (np.average(x < true, weights=weights) for x, true in zip(columns.values(), truth, strict=True))
    return dict(zip(columns, below, strict=True))


def exact_row(seed):
    case, truth = exact_case(np.random.default_rng(seed))
    run = deconvolve(case, contributors=2, fst=0, seed=seed)
    return {"converged": run.converged, **ranks(run, truth)}


def simulated_row(seed):
    """Every other case has one donor intact and another badly degraded; the rest fade alike."""
    rng = np.random.default_rng(seed)
    people, unequal = 2 + seed // 2 % 2, seed % 2
    fading = rng.permutation([1, 10, 3][:people]) if unequal else [np.exp(rng.uniform(0, 2.3))]
    shares = np.exp(rng.uniform(0, 2.3, people))
    design = Design(tuple(shares), np.exp(rng.uniform(6, 8.5)), tuple(map(float, fading)), non_donors=10)
    mixture = simulate_mixture(design, seed=seed)
    case, truth = mixture.case(), mixture.truth
    doses = truth.doses(mid_size(case.replicates[0]))
    largest, *_, smallest = np.argsort(-doses)
    run = deconvolve(case, contributors=people, fst=0, seed=seed)
    result = run.likelihood_ratio(precision=0.1)
    values = [
        doses.sum(),
        doses[largest] / doses.sum(),
        truth.degradation[largest],
        truth.degradation[smallest],
    ]
    values += [truth.efficiencies[case.loci[0]]]
    values += [truth.variances[name] for name in ("allele", "back stutter", "locus efficiency")]
    return {
        "converged": result.converged,
        "unequal": unequal,
        "lowest donor": min(result[person.name].log10_lr for person in mixture.donors),
        "highest non-donor": max(result[person.name].log10_lr for person in mixture.non_donors),
        **ranks(run, values),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["ranks", "coverage"])
    parser.add_argument("--cases", type=int, default=100)
    arguments = parser.parse_args()
    table = pd.DataFrame(
        map(exact_row if arguments.check == "ranks" else simulated_row, range(arguments.cases))
    )
    print(f"{table.pop('converged').sum()} of {len(table)} converged")
    if arguments.check == "ranks":
        for name, column in table.items():
            tenths = np.histogram(column, 10, (0, 1))[0]
            print(f"{name}: Kolmogorov–Smirnov p = {stats.kstest(column, 'uniform').pvalue:.2f}", tenths)
        return
    for unequal, group in table.groupby(table.pop("unequal")):
        print(f"\n{len(group)} cases of {'unequal' if unequal else 'equal'} degradation")
        donors, others = group.pop("lowest donor"), group.pop("highest non-donor")
        print(f"log10 LR: lowest donor {donors.min():.2f}, highest non-donor {others.max():.2f}")
        print(
            "Coverage of 90% intervals:", ((group - 0.5).abs() <= 0.45).mean().round(2).to_string(), sep="\n"
        )


if __name__ == "__main__":
    main()
