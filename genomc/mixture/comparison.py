"""The likelihood ratio that two mixtures share an unknown donor."""

import itertools
import math

import numpy as np

from genomc.errors import InputError
from genomc.mixture.case import Reference
from genomc.mixture.deconvolution import Deconvolution
from genomc.mixture.hypotheses import log_sum
from genomc.mixture.results import CommonDonor, Estimate

LN10 = math.log(10)


def common_donor(first: Deconvolution, second: Deconvolution) -> CommonDonor:
    """One unknown contributor is in both mixtures, against none.

    At each locus the LR is Σ_g P(g | first) P(g | second) / P(g). Loci multiply inside each pair of draws.
    Coancestry acts within each mixture; given the shared genotype, the two are independent.
    """
    tables = [first.genotype_table, second.genotype_table]
    population, other = first.case.populations[0], second.case.populations[0]
    shared = [name for name in first.case.loci if name in second.case.loci]
    if not shared:
        raise InputError("the two runs", "they have no locus in common.")
    fst = first.settings.fst
    if fst != second.settings.fst or any(population.frequencies[n] != other.frequencies[n] for n in shared):
        raise InputError(
            "the two runs", "their first populations or their --fst differ. Run both with the same."
        )
    posteriors, total = [table.posteriors() for table in tables], np.zeros(())
    for name in shared:
        indices = [run.case.loci.index(name) for run in (first, second)]
        loci = [table.model.loci[index] for table, index in zip(tables, indices, strict=True)]
        frequencies = {allele: p for allele, p in population.frequencies[name].items() if p > 0}
        for allele in (*loci[0].alleles, *loci[1].alleles):
            frequencies[allele] = max(frequencies.get(allele, 0), loci[0].floor)
        # What the table leaves unnamed is one more allele, seen in neither mixture.
        whole = max(sum(frequencies.values()), 1)
        named = [(allele, p / whole) for allele, p in frequencies.items()]
        named.append(
            (max(frequencies)._replace(repeats=max(frequencies).repeats + 1), 1 - sum(p for _, p in named))
        )
        pairs = list(
            itertools.combinations_with_replacement([entry for entry in named if entry[1] > 1e-9], 2)
        )
        prior = np.array(
            [p * (fst + (1 - fst) * p) if a == b else 2 * (1 - fst) * p * q for (a, p), (b, q) in pairs]
        )
        people = [Reference("", {name: (a, b)}) for (a, _), (b, _) in pairs]
        ratios = []
        for table, index, locus, posterior in zip(tables, indices, loci, posteriors, strict=True):
            row_of = {genotype: row for row, genotype in enumerate(table.genotypes[index])}
            rows = np.array([row_of[locus.genotype(person)] for person in people])
            ratios.append(posterior[index][rows] / np.bincount(rows, prior)[rows, None, None])
        with np.errstate(divide="ignore"):
            total = total + np.log(np.tensordot(ratios[0] * prior[:, None, None], ratios[1], (0, 0)))
    terms = total + tables[0].log_weight[:, None, None] + tables[1].log_weight
    chains = [run.draws["template"].shape[0] for run in (first, second)]

    def estimate(terms: np.ndarray) -> Estimate:
        """From (draw of the first, draw of the second), with an error from the spread between chains."""
        value = float(log_sum(terms))
        if not math.isfinite(value):
            return Estimate(value, 0.0)
        margins = [np.exp(terms - value).sum(axis) for axis in (1, 0)]
        variance = sum(m.reshape(-1, n).sum(0).var(ddof=1) * n for m, n in zip(margins, chains, strict=True))
        return Estimate(value / LN10, math.sqrt(variance) / LN10)

    names = [run.contributor_names[len(run.known) :] for run in (first, second)]
    by_pair = {
        (a, b): estimate(terms[i, :, j]) for (i, a), (j, b) in itertools.product(*map(enumerate, names))
    }
    overall = estimate(log_sum(terms, (0, 2)) - math.log(len(by_pair)))
    return CommonDonor(overall, by_pair, population.name, tuple(shared), first.converged and second.converged)
