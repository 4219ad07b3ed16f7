"""Time the readers at the usual size and ten times it: python benchmarks/mixture_files.py

With a saved run's folder as its argument, it also times `genomc search` of a million profiles in each layout.
Each figure is a fresh process: seconds of CPU for the step alone, and the peak memory of the process.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from genomc.mixture import Design, simulate_mixture
from genomc.mixture.populations import load_populations

MEASURE = """
import resource, sys, time
from genomc.mixture import {0}
start = time.process_time()
{0}(sys.argv[1])
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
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


def measure(function, path, what):
    done = subprocess.run(
        [sys.executable, "-c", MEASURE.format(function), path], capture_output=True, check=True
    )
    seconds, memory = map(float, done.stdout.split())
    print(
        f"{function}, {what}, {path.stat().st_size / 2**20:.1f} MiB: {seconds:.2f} s, {memory:.0f} MiB",
        flush=True,
    )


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
        for samples in (96, 960):
            write_plate(path, samples)
            measure("read_evidence", path, f"{samples} samples")
        for count in (1_000, 10_000):
            write_people(path, count, row_per_locus=True)
            measure("read_references", path, f"{count:,} people")
        for row_per_locus in (False, True):
            for count in (100_000, 1_000_000):
                write_people(path, count, row_per_locus=row_per_locus)
                measure(
                    "read_database",
                    path,
                    f"{count:,} people, a row a {'locus' if row_per_locus else 'person'}",
                )
            if run:
                search(run, path)


if __name__ == "__main__":
    main(*sys.argv[1:])
