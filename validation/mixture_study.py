"""Run the validation of the mixture model on the public known mixtures, and print its figures.

    python validation/mixture_manifests.py ../shared/data/mixture manifests
    python validation/mixture_study.py manifests study globalfiler=60 paper=60 hard=5

`NAME=N` runs the first N rows of a manifest. A later call with a larger N goes on from there.
"""

import argparse
from pathlib import Path

import pandas as pd

from genomc.output import write_csv
from genomc.validation import metrics, validate

PAPER = {"profile": "paper", "method": "paper"}
# The manifest of each study, where it has another name, and its options.
STUDIES = {
    "globalfiler": {},
    "miscounted": {"manifest": "globalfiler", "miscounted": 10**6},
    "four": {},
    "four-paper": {"manifest": "four", "most_pg": 200, **PAPER},  # with more, it lists millions of sets
    "paper": {"manifest": "globalfiler", **PAPER},
    "hard": {"repeated": 5, "seeds": 5},
    "identifiler": {},
    "identifiler-paper": {"manifest": "identifiler", **PAPER},
    "nfi": {},
    "nfi-paper": {"manifest": "nfi", **PAPER},
    "nfi-replicates": {},
    "two-kits": {},
}
PAPERS = {
    "paper": "globalfiler",
    "four-paper": "four",
    "identifiler-paper": "identifiler",
    "nfi-paper": "nfi",
}
POOLED = {"nfi-replicates": "nfi", "two-kits": "globalfiler"}


def run(name, rows, arguments):
    options = {"repeated": 0, "miscounted": 0, **STUDIES[name]}
    manifest = pd.read_csv(arguments.manifests / f"{options.pop('manifest', name)}.csv", dtype=str)
    if most := options.pop("most_pg", None):
        manifest = manifest[[sum(map(float, pg.split("|"))) <= most for pg in manifest.pg]]
    write_csv(arguments.out / f"{name}.csv", manifest.head(rows))
    validation = validate(
        arguments.out / f"{name}.csv",
        arguments.out / name,
        frequencies="nist-caucasian",
        precision=0.1,
        seed=1,
        workers=arguments.workers,
        max_time=arguments.max_time,
        **options,
    )
    print(f"\n# {name}: {validation.batch.statuses}", flush=True)
    lrs = validation.main
    strong = lrs[lrs.donor & (lrs.pg >= 20)]
    print(f"Donors of 20 pg or more: {len(strong)}, with {(strong.log10_lr < 0).sum()} under 1")
    for title, table in validation.tables.items():
        if len(table) and name not in (*PAPERS, *POOLED):
            print(f"\n{title}\n{table.to_string(index=False, float_format='{:.4g}'.format)}")
    print(validation.to_dict()["precision"] or "")


def paired(folder, first, second):
    """The LRs of two studies on the mixtures on which both converged, or None if either has not run."""
    paths = [folder / name / "lrs.csv" for name in (first, second)]
    if not all(path.exists() for path in paths):
        return None
    one, other = (pd.read_csv(path).query("run == 'main' and converged") for path in paths)
    return one.merge(other[["case", "suspect", "log10_lr"]], on=["case", "suspect"], suffixes=("", "_other"))


def compare(folder):
    paths = [folder / name / "lrs.csv" for name in ("globalfiler", "four")]
    if all(path.exists() for path in paths):
        lrs = pd.concat(map(pd.read_csv, paths), ignore_index=True).query("run == 'main'")
        print("\n# GlobalFiler, two to four people together")
        by_template = metrics.donors_by(lrs, "pg", metrics.TEMPLATE_BANDS)
        for table in (by_template, metrics.non_donor_rates(lrs), metrics.calibration(lrs)):
            print(table.to_string(index=False, float_format="{:.4g}".format))
    for paper, default in PAPERS.items():
        if (both := paired(folder, default, paper)) is not None:
            print(f"\n# Cllr of {default}, beside the paper's profile and method")
            for people, lrs in [*both.groupby("people"), ("all", both)]:
                theirs = lrs.assign(log10_lr=lrs.log10_lr_other)
                below = [int((x.donor & (x.log10_lr < 0)).sum()) for x in (lrs, theirs)]
                costs = f"{metrics.cllr(lrs):.4f} against {metrics.cllr(theirs):.4f}"
                print(f"{people} people, {lrs.case.nunique()} mixtures: {costs}; donors under 1: {below}")
    for pooled, single in POOLED.items():
        if (both := paired(folder, pooled, single)) is not None:
            minors = both[both.donor & (both.pg < both.groupby("case").pg.transform("max"))]
            gain = minors.log10_lr - minors.log10_lr_other
            print(f"\n# {pooled} beside one run: {len(gain)} minor donors of {minors.case.nunique()} cases")
            print(f"Mean gain {gain.mean():.2f}; {(gain > 0).sum()} gain; worst {gain.min():.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("studies", nargs="*", metavar="NAME=N", help=", ".join(STUDIES))
    parser.add_argument("--workers", type=int)
    parser.add_argument("--max-time", type=float)
    arguments = parser.parse_intermixed_args()
    for name, _, rows in (study.partition("=") for study in arguments.studies):
        run(name, int(rows or 10**6), arguments)
    compare(arguments.out)


if __name__ == "__main__":
    main()
