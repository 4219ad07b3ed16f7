"""Go just past each limit of `genomc mixture` under a 2 GiB cap: python validation/mixture_limits.py

Each should exit with status 2 within 5 s. It needs Linux, for the cap.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from genomc.mixture import Design, simulate_mixture

MIB = 2**20
CASE = "mixture evidence.csv --contributors 2"


def write_files():
    simulate_mixture(Design((1, 1), replicates=1), seed=1).save(Path(), overwrite=True)
    header, *rows = Path("evidence.csv").read_text().splitlines()
    loci = [row.split(",")[1] for row in rows]

    def peaks(name, samples, alleles):
        cells = (
            f"s{s},{locus},{8 + k // 4}.{k % 4},{55 + s}"
            for s in range(samples)
            for locus in loci
            for k in alleles
        )
        Path(name).write_text("\n".join(["Sample Name,Marker,Allele,Height", *cells]))

    peaks("peaks.csv", 1, range(41))
    peaks("replicates.csv", 9, range(0, 16, 4))
    peaks("crowded.csv", 1, range(0, 68, 4))
    peaks("sets.csv", 1, range(0, 40, 4))
    peaks("memory.csv", 8, range(40))
    for name, size in {"evidence": 64, "references": 16, "frequencies": 16, "database": 2048}.items():
        Path(f"large-{name}.csv").write_text(header)
        os.truncate(f"large-{name}.csv", size * MIB + 1)
    with zipfile.ZipFile("large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(65 * MIB))
    Path("loci.csv").write_text("Name,Marker,Allele 1\n" + "".join(f"a,D1S{n},9\n" for n in range(101)))
    Path("populations.csv").write_text(
        "Population,Marker,Allele,Frequency\n" + "".join(f"p{n},TH01,9,1\n" for n in range(17))
    )
    Path("cases.csv").write_text("case,files\n" + "".join(f"{n},evidence.csv\n" for n in range(100_001)))


def commands():
    typed = "--threshold 50 --kit globalfiler"
    samples = [f"--sample s{n}" for n in range(9)]
    return {
        "contributors": "mixture evidence.csv --contributors 7",
        "peaks a locus": f"mixture peaks.csv --contributors 2 {typed}",
        "replicates": f"mixture replicates.csv --contributors 2 {typed} {' '.join(samples)}",
        "memory": f"mixture memory.csv --contributors 6 {typed} {' '.join(samples[:8])}",
        "alleles, paper's profile": f"mixture crowded.csv --contributors 6 {typed} --profile paper",
        "sets, paper's profile": f"mixture sets.csv --contributors 6 {typed} --profile paper",
        "evidence file": "mixture large-evidence.csv --contributors 2",
        "reference file": f"{CASE} --references large-references.csv",
        "frequency file": f"{CASE} --frequencies large-frequencies.csv",
        "workbook": f"{CASE} --references large.xlsx",
        "populations": f"{CASE} --frequencies populations.csv",
        "database file": "search run large-database.csv",
        "database loci": "search run loci.csv",
        "cases": "batch cases.csv --out batch",
    }


def genomc(line):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2048 * MIB,) * 2)

    command = [Path(sys.executable).with_name("genomc"), *line.split()]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=60)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_files()
        genomc(f"{CASE} --out run")
        for limit, line in commands().items():
            start = time.perf_counter()
            done = genomc(line)
            seconds = time.perf_counter() - start
            print(f"{limit}: status {done.returncode} in {seconds:.1f} s. {done.stderr[-150:].strip()}")
