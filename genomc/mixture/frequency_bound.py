"""A lower bound on an LR that covers the sampling of allele frequencies and the Monte Carlo error."""

import math

import numpy as np

from genomc.mixture.hypotheses import Hypothesis, log_sum
from genomc.mixture.loci import Floats
from genomc.mixture.pool import Pool
from genomc.mixture.results import Estimate

QUANTILE = 0.01
DATABASES = 20_000
POSTERIOR_DRAWS = 16
_NUDGE = 0.1  # in ln frequency


def lower_bound(pool: Pool, hp: Hypothesis, hd: Hypothesis, estimate: Estimate) -> float:
    """Frequencies follow their Dirichlet posterior, and ln LR is taken as linear in their logarithms.

    That is exact for a match probability without coancestry, and close for mixtures.
    """
    model = pool.model
    population, rng = (
        model.case.populations[hp.population],
        np.random.default_rng([model.settings.seed or 0, 3]),
    )
    slopes = _slopes(pool, hp) - _slopes(pool, hd)
    shifts = rng.normal(0, estimate.mcse * math.log(10), DATABASES)
    for locus, slope in zip(model.scenes[hp.population].loci, slopes, strict=True):
        # A table that does not give its size has the floor 5 / size.
        counts = locus.frequencies * population.sample_sizes.get(locus.name, 5 / locus.floor)
        sampled = np.maximum(rng.dirichlet(counts, DATABASES), 1e-300)
        shifts += np.log(sampled / locus.frequencies) @ slope[: len(counts)]
    return estimate.log10_lr + min(float(np.quantile(shifts, QUANTILE)), 0.0) / math.log(10)


def _slopes(pool: Pool, hypothesis: Hypothesis) -> Floats:
    """(locus, allele): the derivative of ln P(peaks | hypothesis) by ln frequency."""
    model, names = pool.model, [locus.name for locus in pool.model.loci]
    loci = model.scenes[hypothesis.population].loci
    queries = hypothesis.queries(model.unknowns, len(loci))
    nudged, most = list(queries), max(locus.q for locus in loci) + 1
    for allele in range(most):
        tables = [
            tuple(locus.frequencies * np.exp(_NUDGE * (np.arange(locus.q + 1) == allele))) for locus in loci
        ]
        nudged += [query._replace(frequencies=tables[query.locus]) for query in queries]
    theta = pool.typical_draws(pool.likelihoods(hypothesis).total, POSTERIOR_DRAWS)
    distinct = {query: row for row, query in enumerate(dict.fromkeys(nudged))}
    values = model.evaluate(hypothesis.population, list(distinct), theta)[
        [distinct[query] for query in nudged]
    ]
    by_locus, by_placement = hypothesis.combine(
        values.reshape(most + 1, len(queries), -1).swapaxes(0, 1), names
    )
    shares = np.exp(by_placement[:, 0] - log_sum(by_placement[:, 0], 0))
    with np.errstate(invalid="ignore"):
        changes = np.nan_to_num(by_locus[:, :, 1:] - by_locus[:, :, :1])
    return np.einsum("plad,pd->la", changes, shares) / (_NUDGE * len(theta))
