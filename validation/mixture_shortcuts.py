"""Check each shortcut against the plain way, on real mixtures, for true donors and the likeliest non-donors.

    python -m validation.mixture_shortcuts ../shared/data/mixture 3 4

- ladder: the sum along the allele ladder, against adding up every genotype set one by one.
- bridge: an LR from added runs under Hp, against plain reweighting of one run several times as long.
- working set: under the paper's profile, working sets of the usual size and a tenth of it, against HMC on
  every genotype set. That is slow, so it takes the sample with the fewest sets that the profile can explain.
"""

import math
import random
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.mixture import jobs, sample_parser
from genomc.errors import InputError
from genomc.mcmc.devices import repeatable
from genomc.mixture import deconvolve
from genomc.mixture.genotypes import copies_of
from genomc.mixture.model import MixtureModel
from genomc.mixture.settings import Settings


def listed_sum(log_factors, query):
    """ln Σ over every genotype set of the product of its factors (position, pattern)."""
    q = len(log_factors) - 1
    every = tuple((a, b) for a in range(q + 1) for b in range(a, q + 1))
    *others, last = [copies_of((fixed,) if fixed else every, q).T for fixed in query.fixed]
    sets = np.zeros((1, q + 1), dtype=np.int16)
    for copies in others:
        sets = (3 * sets[:, None] + copies.astype(np.int16)).reshape(-1, q + 1)
    parts = [
        sum(row[3 * column + k] for row, column, k in zip(log_factors, sets.T, g, strict=True)) for g in last
    ]
    return np.logaddexp.reduce([torch.as_tensor(part).logsumexp(0).item() for part in parts]), len(
        sets
    ) * len(last)


def check_ladder(run, names):
    posterior = run.runs[run.contributors]
    model, theta = posterior.target.model, posterior.theta[0, -1:]
    likelihood, worst, sets = model.likelihood(0), 0.0, 0
    factors, q_terms, _ = likelihood.table(torch.as_tensor(theta.T))
    for name in names:
        person = model.code(run.case.references[name])
        nobody = model.hypothesis(0, [person])
        queries = nobody.queries(model.unknowns, len(person))
        for rank in range(model.unknowns):
            queries += [
                nobody.query(i, [g * (k == rank) for k in range(model.unknowns)])
                for i, g in enumerate(person)
            ]
        pairs = likelihood.dropout.pair_map(queries) @ q_terms.pairs()
        for query, fast in zip(
            queries, model.evaluate(0, queries, theta)[:, 0] - pairs[:, 0].numpy(), strict=True
        ):
            columns = [likelihood.column[query.locus, k] for k in range(model.loci[query.locus].q + 1)]
            table = factors[:, columns, 0].double().numpy().T + model.scenes[0].log_prior(query)
            slow, count = listed_sum(table, query)
            worst, sets = max(worst, abs(slow - fast)), sets + count
    print(f"  ladder: {sets:,} sets, largest difference in ln likelihood {worst:.1e}", flush=True)


def compare(title, result, plain):
    for lr, other in zip(result.results, plain.results, strict=True):
        gap = (lr.log10_lr - other.log10_lr) / math.hypot(lr.mcse, other.mcse, 1e-9)
        print(
            f"  {title}: {lr.suspect} {lr.log10_lr:.3f} ± {lr.mcse:.3f} against "
            f"{other.log10_lr:.3f} ± {other.mcse:.3f}, {gap:+.1f} SE",
            flush=True,
        )


def suspects(run, job):
    """The smallest donor and the non-donor with the highest LR."""
    strangers = [
        lr for lr in run.likelihood_ratio(precision=1, max_time=0).results if lr.suspect not in job.donors
    ]
    return [job.donors[0], max(strangers, key=lambda lr: lr.log10_lr).suspect]


def check_default(job):
    run = deconvolve(job.case(), contributors=job.contributors, seed=1)
    names = suspects(run, job)
    print(job.row["sample"], flush=True)
    with repeatable():
        check_ladder(run, names)
    # No exemption, so that the non-donor's LR is made precise too.
    with patch("genomc.mixture.trial.EXEMPT", -math.inf):
        with patch("genomc.mixture.weighing.FEWEST_EFFECTIVE", 2000):
            bridged = run.likelihood_ratio(names)
        with patch("genomc.mixture.posterior.FIRST_DRAWS", 1500):
            long_run = deconvolve(run.case, contributors=job.contributors, seed=2)
        with patch("genomc.mixture.weighing.SCREENING_DRAWS", 10**4):
            compare("bridge", bridged, long_run.likelihood_ratio(names, max_time=0))


def count_sets(job):
    try:
        model = MixtureModel(job.case(profile="paper"), job.contributors, (), Settings(seed=1))
        counts = [len(sets) for sets in model.likelihood(0).sets]
    except InputError:
        return math.inf
    return sum(counts) if min(counts) and max(counts) > 1000 else math.inf


def check_working_set(job):
    case, names, results = job.case(profile="paper"), None, {}
    print(f"{job.row['sample']}, {count_sets(job):,} sets", flush=True)
    for size in (200, 50, 10**6):
        with (
            patch("genomc.mixture.listed.WORKING_SETS", size),
            patch("genomc.mixture.trial.EXEMPT", -math.inf),
        ):
            run = deconvolve(case, contributors=job.contributors, seed=size)
            names = names or suspects(run, job)
            results[size] = run.likelihood_ratio(names, precision=0.05)
    for size in (200, 50):
        compare(f"working set of {size}", results[size], results[10**6])


def main():
    arguments = sample_parser(__doc__).parse_args()
    # Plain reweighting reaches a non-donor's LR only where there is little DNA.
    faint = [row for row in arguments.rows if sum(map(float, row["pg"].split("|"))) <= 80]
    for people in arguments.kinds:
        candidates = jobs(faint, people, 8, random.Random(1))
        check_default(candidates[0])
        check_working_set(min(candidates, key=count_sets))


if __name__ == "__main__":
    main()
