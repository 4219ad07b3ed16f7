"""The likelihood ratio that two mixtures share an unknown donor."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.case import Population, Reference
from genomc.mixture.deconvolution import Deconvolution
from genomc.mixture.hypotheses import log_sum
from genomc.mixture.loci import Floats, Locus
from genomc.mixture.results import CommonDonor, Estimate
from genomc.mixture.trial import LN10


def common_donor(first: Deconvolution, second: Deconvolution) -> CommonDonor:
    """One unknown contributor is in both mixtures, against none.

    For each pair of unknown contributors, one from each mixture, the two are one person or two people of
    one subpopulation. Loci multiply inside each pair of draws. Coancestry acts within each mixture and
    within that pair.
    """
    runs, fst, population = (first, second), first.settings.fst, first.case.populations[0]
    shared = [name for name in first.case.loci if name in second.case.loci]
    if not shared:
        raise InputError("the two runs", "they have no locus in common.")
    other = second.case.populations[0]
    if fst != second.settings.fst or any(population.frequencies[n] != other.frequencies[n] for n in shared):
        raise InputError("the two runs", "their first populations or --fst differ. Run both with the same.")
    tables = [run.genotype_table for run in runs]
    posteriors = [table.posteriors() for table in tables]
    # Both are (rank, draw) of the first mixture by (rank, draw) of the second.
    same = apart = tables[0].log_weight[:, None, None] + tables[1].log_weight
    for name in shared:
        indices = [run.case.loci.index(name) for run in runs]
        loci = [table.model.loci[index] for table, index in zip(tables, indices, strict=True)]
        genotypes, prior, two_people = _genotype_priors(_frequencies(population, loci), fst)
        likelihoods = []
        for table, index, locus, posterior in zip(tables, indices, loci, posteriors, strict=True):
            row_of = {genotype: row for row, genotype in enumerate(table.genotypes[index])}
            rows = np.array([row_of[locus.genotype(Reference("", {name: g}))] for g in genotypes])
            likelihoods.append(posterior[index][rows] / np.bincount(rows, prior)[rows, None, None])
        one, two = likelihoods
        with np.errstate(divide="ignore"):
            same = same + np.log(np.tensordot(one * prior[:, None, None], two, (0, 0)))
            apart = apart + np.log(np.tensordot(one, np.tensordot(two_people, two, 1), (0, 0)))
    chains = [run.draws["template"].shape[0] for run in runs]
    same, apart = (side - log_sum(apart, (1, 3))[:, None, :, None] for side in (same, apart))

    def estimate(same: Floats, apart: Floats) -> Estimate:
        value = float(log_sum(same))
        if not math.isfinite(value):
            return Estimate(value, 0.0)
        shares = np.exp(same - value)
        influence = (shares - np.exp(apart) * shares.sum((1, 3), keepdims=True)).sum((0, 2))
        by_chain = [influence.sum(1 - axis).reshape(-1, count).sum(0) for axis, count in enumerate(chains)]
        error = math.sqrt(sum(sums.var(ddof=1) * len(sums) for sums in by_chain))
        return Estimate((value - math.log(same.shape[0] * same.shape[2])) / LN10, error / LN10)

    names = [enumerate(run.contributor_names[len(run.known) :]) for run in runs]
    by_pair = {
        (a, b): estimate(*(side[i : i + 1, :, j : j + 1] for side in (same, apart)))
        for (i, a), (j, b) in itertools.product(*names)
    }
    converged = first.converged and second.converged
    return CommonDonor(estimate(same, apart), by_pair, population.name, tuple(shared), converged)


def _frequencies(population: Population, loci: Sequence[Locus]) -> dict[Allele, float]:
    """One alphabet for both mixtures, since an allele that is Q in one may be a peak in the other."""
    frequencies = {allele: p for allele, p in population.frequencies[loci[0].name].items() if p > 0}
    for allele in (allele for locus in loci for allele in locus.alleles):
        frequencies[allele] = max(frequencies.get(allele, 0), loci[0].floor)
    total = sum(frequencies.values())
    if total < 0.999:
        frequencies[Allele(0)] = 1 - total  # what a partial table leaves unnamed
    return {allele: p / sum(frequencies.values()) for allele, p in frequencies.items()}


def _genotype_priors(
    frequencies: dict[Allele, float], fst: float
) -> tuple[list[tuple[Allele, Allele]], Floats, Floats]:
    """Every genotype, with its Balding–Nichols probability alone and together with each other one."""
    alleles, p = list(frequencies), (1 - fst) * np.array(list(frequencies.values()))
    a, b = np.triu_indices(len(alleles))
    prior = np.where(a == b, 1, 2) * p[a] * (p[b] + fst * (a == b)) / (1 - fst)
    seen = np.eye(len(alleles))[a] + np.eye(len(alleles))[b]
    third, fourth = p[a] + fst * seen[:, a], p[b] + fst * (seen[:, b] + (a == b))
    given = np.where(a == b, 1, 2) * third * fourth / ((1 + fst) * (1 + 2 * fst))
    return [(alleles[i], alleles[j]) for i, j in zip(a, b, strict=True)], prior, prior[:, None] * given
