"""CPU time and peak memory of the map readers, the screen and the saved run, at two sizes.

    python benchmarks/map_io.py

One full-sib family of 200, with 2,000 and 20,000 SNPs. Memory is what Python and NumPy allocate.
"""

import gzip
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from genomc.linkage import (
    DESIGNS,
    Dataset,
    MapSettings,
    build_map,
    read_dataset,
    save_map,
    screen_dataset,
    simulate_map,
)
from genomc.linkage.output.formats import write_linkage, write_plink

SIZES = (2_000, 20_000)


def write_formats(dataset: Dataset, folder: Path) -> dict[str, Path]:
    write_linkage(dataset, folder / "linkage")
    write_plink(dataset, folder / "text")
    names, people = dataset.names, dataset.pedigree.ids
    copies = np.where(dataset.genotypes[..., 0] < 0, 3, dataset.genotypes.sum(axis=2))
    rows = [line.split(" ", 5) for line in (folder / "linkage.pre").read_text().splitlines()]

    def write(name: str, lines: list[str]) -> Path:
        (folder / name).write_text("\n".join(lines) + "\n")
        return folder / name

    def cells(codes: str) -> list[str]:
        return [",".join(row) for row in np.array(codes.split(), dtype=object)[copies.T]]

    write("merlin.dat", [f"M {name}" for name in names])
    write("binary.fam", [" ".join([*row[:5], "-9"]) for row in rows])
    write("binary.bim", [f"1 {name} 0 {number + 1} A G" for number, name in enumerate(names)])
    bits = np.pad(np.array([0, 2, 3, 1], dtype=np.uint8)[copies], ((0, 0), (0, -len(people) % 4)))
    packed = (bits.reshape(len(names), -1, 4) << np.arange(0, 8, 2)).sum(axis=2).astype(np.uint8)
    (folder / "binary.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())

    write("calls_ped.csv", ["id,sire,dam", *(",".join(row[1:4]) for row in rows)])
    rng = np.random.default_rng(1)
    with gzip.open(folder / "calls.vcf.gz", "wt", compresslevel=1) as file:
        file.write("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *people]) + "\n")
        for number, row in enumerate(copies):
            depth = rng.poisson(15, row.size) * (row < 3)
            alternative = rng.binomial(depth, np.array([0.01, 0.5, 0.99, 0])[row])
            samples = (f"./.:{n - k},{k}" for n, k in zip(depth.tolist(), alternative.tolist(), strict=True))
            file.write("\t".join([f"1\t{number + 1}\t.\tA\tG\t.\t.\t.\tGT:AD", *samples]) + "\n")

    crimap = [
        f"{person} {dam} {sire} {2 - int(sex)} {alleles}" for _, person, sire, dam, sex, alleles in rows
    ]
    sheet = [f"{','.join(row[1:4])},{calls}" for row, calls in zip(rows, cells("A/A A/G G/G -"), strict=True)]
    cross = [f"{person},{calls}" for person, calls in zip(people, cells("A H B -"), strict=True)]
    return {
        "LINKAGE": folder / "linkage.pre",
        "CRI-MAP": write("crimap.gen", [f"1 {len(names)}", *names, f"1 {len(people)}", *crimap]),
        "MERLIN": write("merlin.ped", [" ".join(row) for row in rows]),
        "PLINK text": folder / "text.ped",
        "PLINK binary": folder / "binary.bed",
        "VCF.gz with AD": folder / "calls.vcf.gz",
        "Spreadsheet (CSV)": write("sheet.csv", [",".join(["id,sire,dam", *names]), *sheet]),
        "R/qtl": write("cross.csv", [",".join(["id", *names]), ",1" * len(names), *cross]),
    }


def measure(job: Callable[[], object]) -> str:
    start = time.process_time()
    job()
    seconds = time.process_time() - start
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.2f} s, {peak / 2**20:.0f} MiB"


def main() -> None:
    design = DESIGNS["full-sib"]
    # The run to save is a short one of a single chromosome, repeated to the size wanted.
    one = simulate_map(replace(design, markers=SIZES[0], chromosomes=1), seed=1).dataset
    result = build_map(one, settings=MapSettings(seed=1, one_group=True, max_time=10))
    figures: dict[str, list[str]] = {}
    for size in SIZES:
        simulate = partial(simulate_map, replace(design, markers=size), seed=1)
        with tempfile.TemporaryDirectory() as name:
            folder, dataset = Path(name), simulate().dataset
            jobs = {
                f"Read {kind}": partial(read_dataset, path)
                for kind, path in write_formats(dataset, folder).items()
            }
            jobs["Screen"] = partial(screen_dataset, dataset)
            jobs["Simulate"] = simulate
            repeated = replace(result, groups=result.groups * (size // SIZES[0]))
            jobs["Save, with the report"] = partial(save_map, repeated, folder / "run", overwrite=True)
            for label, job in jobs.items():
                figures.setdefault(label, []).append(measure(job))
    print("| Step | " + " | ".join(f"{size:,} SNPs" for size in SIZES) + " |\n|---|---|---|")
    for label, cells in figures.items():
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
