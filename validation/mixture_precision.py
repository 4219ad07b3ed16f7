"""Compare the spread of log10 LR over seeds with its stated Monte Carlo error.

    python -m validation.mixture_precision ../shared/data/mixture 2b 1b s3 s4

The kinds of sample are those of `benchmarks.mixture`. The suspect is the smallest unknown donor.
"""

import random

import numpy as np

from benchmarks.mixture import jobs, sample_parser
from genomc.mixture import deconvolve


def main():
    parser = sample_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--precision", type=float, default=0.02)
    arguments = parser.parse_args()
    variances = []
    for kind in arguments.kinds:
        (job,) = jobs(arguments.rows, kind, 1, random.Random(0))
        case, estimates, converged = job.case(), [], 0
        for seed in range(1, arguments.seeds + 1):
            run = deconvolve(case, contributors=job.contributors, known=job.known, seed=seed)
            result = run.likelihood_ratio(job.donors[0], precision=arguments.precision)
            estimates.append(result.results[0].headline.overall)
            converged += result.converged
        values, errors = np.transpose(estimates)
        variances.append([values.var(ddof=1), np.mean(errors**2)])
        spread, stated = np.sqrt(variances[-1])
        print(
            f"{kind}: {job.donors[0]}, {converged} converged, log10 LR {values.mean():.3f}, SD {spread:.4f}, "
            f"stated {stated:.4f}, range {np.ptp(values):.3f}",
            flush=True,
        )
    spread, stated = np.sqrt(np.mean(variances, axis=0))
    print(f"Pooled SD {spread:.4f}, which is {spread / stated:.2f} times the stated error")


if __name__ == "__main__":
    main()
