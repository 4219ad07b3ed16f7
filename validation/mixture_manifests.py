"""Write manifests of the public known mixtures, for `genomc validate`.

    python validation/mixture_manifests.py ../shared/data/mixture manifests

The truth is read from each sample's name. Rows are shuffled by a hash of that name, so the first N rows of a
manifest are a random sample, and always the same one. Four-person mixtures take far longer, so GlobalFiler's
have a manifest of their own and NFI's come last.
"""

import argparse
import hashlib
import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from genomc.mixture import read_evidence
from genomc.output import write_csv

PROVEDIT = re.compile(
    r"RD14-0003-(?P<donors>[\d_]+)-(?P<ratio>[\d;]+)-(?P<treatment>.+?)-(?P<ng>0?\.\d+)[A-Z]"
)
# From mixture_generation.docx: pg of each donor by mixture type.
NFI_AMOUNTS = {
    "A": (300, 150, 150, 150, 150),
    "B": (300, 30, 30, 30, 30),
    "C": (150, 150, 60, 60, 60),
    "D": (150, 30, 60, 30, 30),
    "E": (600, 30, 60, 30, 30),
}
NFI_THRESHOLDS = "B=95,G=140,Y=85,R=135,P=95"  # the files hold no peak under these
# Samples with several modes, artefacts, odd heterozygotes or hidden alleles.
HARD = (
    r"H04_.*42_43-1;9-M2d-0\.63GF", r"G04_.*33_34-1;2-M2e-0\.189GF", r"B08_.*35_50-1;9-M2c-0\.75GF",
    r"C03_.*40_41-1;4-M3d-0\.625GF", r"G03_.*33_34-1;2-M2c-0\.189GF",
)  # fmt: skip


def provedit(data, folder):
    for path in sorted((data / "provedit" / folder).glob("[2-5]*p*.csv")):
        for sample in read_evidence(path):
            match = PROVEDIT.search(sample.name)
            if match and match["donors"].count("_") == match["ratio"].count(";"):
                shares = [int(share) for share in match["ratio"].split(";")]
                yield {
                    "case": "-".join([path.stem, sample.name[:3], *match.group("donors", "treatment", "ng")]),
                    "files": str(path),
                    "sample": sample.name,
                    "references": str(data / "provedit" / "globalfiler" / "donors.csv"),
                    "donors": "|".join(f"c{int(donor)}" for donor in match["donors"].split("_")),
                    "pg": "|".join(
                        f"{1000 * float(match['ng']) * share / sum(shares):.1f}" for share in shares
                    ),
                    "note": "-".join(match.groups()[:3]),  # names the extract
                }
            else:
                print(f"No truth in the name of {sample.name}")


def nfi(data):
    references = "|".join(map(str, sorted((data / "nfi" / "references").glob("*.csv"))))
    for path in sorted((data / "nfi").glob("dataset_*.txt")):
        for sample in read_evidence(path):
            replicate, dataset, kind, people = re.fullmatch(r"(\d)_\d+_(\d)([A-E])(\d)", sample.name).groups()
            yield {
                "case": f"{dataset}{kind}{people}-{replicate}",
                "files": str(path),
                "sample": sample.name,
                "references": references,
                "donors": "|".join(("ABCDE", "FGHIJ", "KLMNO")[int(dataset) - 1][: int(people)]),
                "pg": "|".join(map(str, NFI_AMOUNTS[kind][: int(people)])),
                "threshold": NFI_THRESHOLDS,
                "note": f"{dataset}{kind}{people}",
            }


def together(rows):
    """Runs of one mixture as one case, which keeps the first one's name."""
    joined = {column: "|".join(dict.fromkeys(row[column] for row in rows)) for column in ("files", "sample")}
    return rows[0] | joined


def people(row):
    return row["donors"].count("|") + 1


def nearest(row, candidates):
    """The run with most nearly as much DNA, if it is within a quarter."""

    def gap(other):
        return abs(float(other["pg"].split("|")[0]) / float(row["pg"].split("|")[0]) - 1)

    return min((other for other in candidates if gap(other) <= 0.25), key=gap, default=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    data = arguments.data.resolve()

    def shuffled(rows):
        kept = (row for row in rows if people(row) <= 4)
        return sorted(kept, key=lambda row: hashlib.sha256(row["sample"].encode()).digest())

    globalfiler, identifiler = (
        shuffled(provedit(data, name)) for name in ("globalfiler", "identifiler_plus")
    )
    extracts = defaultdict(list)
    for row in [*identifiler, *nfi(data)]:
        extracts[row["note"]].append(row)
    pairs = [(row, other) for row in globalfiler if (other := nearest(row, extracts[row["note"]]))]
    firsts = shuffled(row for row in nfi(data) if row["case"].endswith("-1"))
    firsts.sort(key=lambda row: people(row) == 4)
    manifests = {
        "globalfiler": [row for row in globalfiler if people(row) < 4],
        "four": [row for row in globalfiler if people(row) == 4],
        "hard": [row for row in globalfiler if any(re.match(name, row["sample"]) for name in HARD)],
        "identifiler": identifiler,
        "nfi": firsts,
        "nfi-replicates": [together(extracts[row["note"]]) for row in firsts],
        "two-kits": [together(pair) for pair in pairs],
    }
    for name, rows in manifests.items():
        write_csv(arguments.out / f"{name}.csv", pd.DataFrame(rows))
        print(name, dict(sorted(pd.Series(map(people, rows)).value_counts().items())))


if __name__ == "__main__":
    main()
