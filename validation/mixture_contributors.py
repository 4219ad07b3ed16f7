"""How often the true number of contributors is the most probable, on public GlobalFiler mixtures.

    python -m validation.mixture_contributors ../shared/data/mixture 2 3

Each mixture's smallest donor has 30 pg or more, and the numbers from 1 to `--most` are compared.
"""

import random
from collections import Counter

from benchmarks.mixture import jobs, sample_parser
from genomc.mixture import deconvolve


def main():
    parser = sample_parser(__doc__)
    parser.add_argument("--samples", type=int, default=40)
    parser.add_argument("--most", type=int, default=4)
    parser.add_argument(
        "--max-time", type=float, help="Seconds a mixture. The largest number is cut short first."
    )
    arguments = parser.parse_args()
    rows = [r for r in arguments.rows if min(map(float, r["pg"].split("|"))) >= 30]
    for people in arguments.kinds:
        found = Counter()
        for job in jobs(rows, people, arguments.samples, random.Random(1)):
            numbers = range(1, arguments.most + 1)
            run = deconvolve(job.case(), contributors=numbers, seed=1, max_time=arguments.max_time)
            found[run.contributors] += 1
            chances = ", ".join(f"{n}: {p:.3f}" for n, p in run.contributor_probabilities.items())
            print(f"{job.row['sample'][:56]:57}{chances}; R-hat {run.max_rhat:.3f}", flush=True)
        print(f"{people} people: the most probable number was {dict(found)}", flush=True)


if __name__ == "__main__":
    main()
