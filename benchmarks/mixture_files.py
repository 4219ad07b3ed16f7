"""Time each step at the usual size and ten times it: python benchmarks/mixture_files.py

With a saved run's folder as its argument, it times `genomc search` of a million profiles in each layout.
Each figure is a fresh process: seconds of CPU for the step alone, and the peak memory of the process.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from genomc.mixture import Design, simulate_mixture
from genomc.mixture.populations import load_populations

MEASURE = """
import resource, sys, time
from genomc.batch.manifest import read_manifest
from genomc.mixture import *
path, n = sys.argv[1], int(sys.argv[2])
{}
start = time.process_time()
{}
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""
RUN = (
    "run = deconvolve(simulate_mixture(Design((3, 1), non_donors=n), seed=1).case(), contributors=2, seed=1)"
)
RUNS = """
people = simulate_mixture(Design(non_donors=20), seed=1).non_donors
made = (simulate_mixture(Design((1,), non_donors=0), donors=[people[k % 20]], seed=k) for k in range(n))
runs = [mixture.samples[0] for mixture in made]
"""


def write_plate(path, samples):
    """An unfiltered export, padded to a hundred peaks a row as GeneMapper's are."""
    (sample,) = simulate_mixture(Design(proportions=(1, 1, 1, 1)), seed=1).samples
    columns = ",".join(f"Allele {n},Size {n},Height {n}" for n in range(1, 101))
    rows = [
        f"{locus},{sample.dyes[locus]},"
        + ",".join(f"{call.label},{call.size},{call.height:.0f}" for call in calls)
        + ",,," * (100 - len(calls))
        for locus, calls in sample.loci.items()
    ]
    path.write_text(
        "\n".join([f"Sample File,Marker,Dye,{columns}", *(f"s{n},{r}" for n in range(samples) for r in rows)])
    )


def write_people(path, count, *, row_per_locus=False):
    (population,), rng = load_populations(["nist-caucasian"]), np.random.default_rng(1)
    loci = list(simulate_mixture(seed=1).samples[0].loci)
    with path.open("w") as file:
        file.write("Sample Name," + ("Marker,Allele 1,Allele 2" if row_per_locus else ",".join(loci)) + "\n")
        for start in range(0, count, 50_000):
            names, columns = [f"p{n}" for n in range(start, min(start + 50_000, count))], []
            for locus in loci:
                shares = population.frequencies[locus]
                pattern = f"{locus},{{}},{{}}" if row_per_locus else "{}/{}"
                cells = np.array([pattern.format(a, b) for a in shares for b in shares], dtype=object)
                chances = np.outer(*[list(shares.values())] * 2).ravel()
                columns.append(cells[rng.choice(cells.size, len(names), p=chances)])
            for name, *cells in zip(names, *columns, strict=True):
                file.write(
                    "".join(f"{name},{c}\n" for c in cells)
                    if row_per_locus
                    else f"{name},{','.join(cells)}\n"
                )


def write_frequencies(path, count):
    (population,) = load_populations(["nist-caucasian"])
    rows = [f"{x},{a},{p}" for x, shares in population.frequencies.items() for a, p in shares.items()]
    lines = (f"p{n},{row}" for n in range(count) for row in rows)
    path.write_text("\n".join(["Population,Marker,Allele,Frequency", *lines]))


def write_manifest(path, count):
    path.write_text("case,files,contributors\n" + "".join(f"{n},{path.name},2\n" for n in range(count)))


BY_LOCUS = partial(write_people, row_per_locus=True)
# What is counted, how many are usual, the file's writer, what comes before the step, and the step.
STEPS = [
    ("samples", 96, write_plate, "", "read_evidence(path)"),
    ("samples", 96, write_plate, "", "prepare_case(path, sample='s1')"),
    ("people", 1000, BY_LOCUS, "", "read_references(path)"),
    ("people, a row each", 100_000, write_people, "", "read_database(path)"),
    ("people, a row a locus", 100_000, BY_LOCUS, "", "read_database(path)"),
    ("populations", 1, write_frequencies, "", "read_frequencies(path)"),
    ("cases", 1000, write_manifest, "", "read_manifest(path, {})"),
    ("non-donors", 1000, None, "", "simulate_mixture(Design(non_donors=n), seed=1)"),
    ("references", 50, None, RUN, "run.likelihood_ratio()"),
    ("references", 50, None, f"{RUN}; lrs = run.likelihood_ratio()", "save_result(lrs, path + str(n))"),
    ("runs", 100, None, RUNS, "calibrate(runs, people, seed=1).save(path + str(n) + '.toml')"),
]


def measure(path, count, write, setup, step):
    if write:
        write(path, count)
    command = [sys.executable, "-c", MEASURE.format(setup, step), path, str(count)]
    seconds, memory = map(float, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
    return f"{seconds:.2f} s, {memory:.0f} MiB"


def search(run, path):
    command = [Path(sys.executable).with_name("genomc"), "search", run, path, "--json"]
    start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    hits = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["results"]
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    times = f"{time.perf_counter() - start:.1f} s wall, {sum(usage[:2]) - before:.1f} s CPU"
    print(
        f"search: {times}, at most {usage.ru_maxrss / 1024:.0f} MiB; best log10 LR {hits[0]['log10_lr']:.1f}"
    )


def main(run=None):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        if run:
            for write in (write_people, BY_LOCUS):
                write(path, 1_000_000)
                search(run, path)
            return
        for unit, usual, *job in STEPS:
            figures = " | ".join(measure(path, count, *job) for count in (usual, 10 * usual))
            print(f"| `{job[-1].partition('(')[0]}` | {usual:,} {unit} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
