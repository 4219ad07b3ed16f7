"""Time `genomc map` as a whole process, with default settings, and score each map against its reference.

    python benchmarks/maps.py ../shared/data/linkage 8-M_1 12-M_1:5 ceph21 ceph21-raw dogs manuka genome

A case is the name of a file in `simulated/`, or ceph19, ceph21, ceph22 or cephX (each also with -raw), dogs,
mapthis, manuka, or genome (20,000 simulated SNPs; genome2000 is 2,000). `:5` runs five seeds. Markers are
shuffled first. Tau is over the pairs that the reference separates. Other options, such as --max-time, go to
the command. It needs Linux, for the peak memory.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from genomc.linkage import DESIGNS, read_dataset, simulate_map


@dataclass
class Case:
    arguments: list
    place: dict = field(default_factory=dict)
    """Each marker's position in the reference."""
    chromosome: dict = field(default_factory=dict)
    """Each marker's group in the reference, where there are several."""
    lengths: dict = field(default_factory=dict)
    """The reference's cM, under the name of the result's field."""


def simulated(data: Path, truth: dict) -> Case:
    order = truth["true_order"]
    chromosome = truth.get("chromosome", [1] * len(order))
    theta = np.array([truth["theta_male"], truth["theta_female"]])[:, np.diff(chromosome) == 0]
    groups = dict(zip(order, chromosome, strict=True)) if len(set(chromosome)) > 1 else {}
    length = -50 * np.log1p(-2 * theta).mean(axis=0).sum()
    return Case([data], {name: rank for rank, name in enumerate(order)}, groups, {"length_cm": length})


def shuffled_crimap(path: Path, folder: Path, rng: np.random.Generator) -> Path:
    tokens = iter(path.read_text().split())

    def take(count: int) -> list[str]:
        return [next(tokens) for _ in range(count)]

    families, loci = map(int, take(2))
    order = rng.permutation(loci)
    lines = [f"{families} {loci}", *np.array(take(loci))[order]]
    for _ in range(families):
        name, size = take(2)
        lines.append(f"{name} {size}")
        for _ in range(int(size)):
            lines.append(" ".join([*take(4), *np.reshape(take(2 * loci), (loci, 2))[order].ravel()]))
    (folder / path.name).write_text("\n".join(lines) + "\n")
    return folder / path.name


def ceph(name: str, data: Path, folder: Path, rng: np.random.Generator) -> Case:
    number = name[4:].removesuffix("-raw").replace("X", "23")
    path = data / "ceph_marshfield" / ("raw" if name.endswith("-raw") else "clean") / f"map{number}.gen"
    published = (data / "ceph_marshfield" / "maps" / f"map{number}.txt").read_text()
    rows = np.array(
        re.findall(r"^[* ]*\d+ \S+ +\S+ +([\d.]+) +([\d.]+) +([\d.]+)", published, re.MULTILINE), dtype=float
    )
    # The files store their markers in the published order.
    place = dict(zip(read_dataset(path).names, rows[:, 0], strict=True))
    lengths = {"length_cm_female": rows[-1, 1], "length_cm_male": rows[-1, 2]}
    return Case(
        [shuffled_crimap(path, folder, rng), "--sex-specific", "--map-function", "kosambi"],
        place,
        {},
        lengths,
    )


def manuka(data: Path, folder: Path, rng: np.random.Generator) -> Case:
    lines = (data / "manuka_vcf" / "Manuka_chr11.vcf").read_text().splitlines()
    records = [line for line in lines if not line.startswith("#")]
    place = {fields[2]: int(fields[1]) for fields in (record.split("\t", 3) for record in records)}
    (folder / "manuka.vcf").write_text(
        "\n".join([*lines[: -len(records)], *(records[i] for i in rng.permutation(len(records)))])
    )
    return Case([folder / "manuka.vcf", "--pedigree", data / "manuka_vcf" / "Manuka_chr11_ped.csv"], place)


def prepare(name: str, data: Path, folder: Path, seed: int) -> Case:
    rng = np.random.default_rng(seed)
    if name.startswith("ceph"):
        return ceph(name, data, folder, rng)
    if name == "manuka":
        return manuka(data, folder, rng)
    if name == "dogs":
        rows = csv.DictReader(
            (data / "dogs_neff1999" / "table1.csv").read_text(encoding="latin-1").splitlines()
        )
        groups = {row["Name"]: row["Group"] for row in rows if row["Group"] != "Unlinked"}
        return Case([shuffled_crimap(data / "dogs_neff1999" / "auto.gen", folder, rng)], chromosome=groups)
    if name == "mapthis":
        path = data / "rqtl" / "mapthis.csv"
        numbers = {marker: re.findall(r"\d+", marker) for marker in read_dataset(path).names}
        return Case(
            [path],
            {m: int(rank) for m, (_, rank) in numbers.items()},
            {m: group for m, (group, _) in numbers.items()},
        )
    if name.startswith("genome"):
        simulation = simulate_map(replace(DESIGNS["full-sib"], markers=int(name[6:] or 20_000)), seed=seed)
        return simulated(simulation.save(folder), simulation.truth())
    path = data / "simulated" / f"{name}.pre"
    return simulated(path, json.loads(path.with_suffix(".json").read_text()))


def run(arguments: list) -> tuple[dict, float, float, float]:
    """The result, wall and CPU seconds, and peak GiB."""
    command = [Path(sys.executable).with_name("genomc"), "map", *arguments, "--json"]
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    if not output:
        sys.exit("genomc map refused the case")
    return (
        json.loads(output),
        time.perf_counter() - start,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / 2**20,
    )


def tau(order: list[str], place: dict) -> float:
    positions = np.array([place[name] for name in order if name in place], dtype=float)
    signs = np.triu(np.sign(positions - positions[:, None]).astype(np.int8))
    return abs(signs.sum()) / max(np.abs(signs).sum(), 1)


def score(result: dict, case: Case) -> list[str]:
    """Markers placed, then whatever the reference allows. One chromosome is scored by its largest group."""
    groups = result["groups"] if case.chromosome else result["groups"][:1]
    orders = [[row["marker"] for row in group["map"]] for group in groups]
    total = len(result["unplaced"]) + sum(len(group["map"]) for group in result["groups"])
    figures = [f"{len(result['groups'])} group(s)"]
    if case.chromosome:
        tallies = [
            Counter(case.chromosome[name] for name in order if name in case.chromosome) for order in orders
        ]
        agreeing = sum(max(tally.values(), default=0) for tally in tallies)
        figures.append(f"{agreeing / sum(tally.total() for tally in tallies):.1%} in the right one")
    if case.place:
        taus = [tau(order, case.place) for order in orders]
        figures.append(
            f"tau {np.average(taus, weights=list(map(len, orders))):.3f}"
            + f" (least {min(taus):.3f})" * (len(taus) > 1)
        )
    for key, reference in (case.lengths or {"length_cm": None}).items():
        figures.append(
            f"{key[10:]} {sum(group[key] for group in groups):.1f} cM".strip()
            + (f" ({reference:.1f})" if reference else "")
        )
    if total <= 20:
        figures.append(f"top order {groups[0]['orders'][0]['probability']:.3f}")
    return [f"{sum(map(len, orders)):,} of {total:,}", ", ".join(figures)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--seed", type=int, default=1, help="the first seed, of the shuffle and of the run")
    options, passed_on = parser.parse_known_args()
    print(
        "| Case | Seed | Converged | Wall s | CPU s | GiB | Placed | Against the reference |\n"
        + "|---" * 8
        + "|"
    )
    for name, _, seeds in (case.partition(":") for case in options.cases):
        for seed in range(options.seed, options.seed + int(seeds or 1)):
            with tempfile.TemporaryDirectory() as folder:
                case = prepare(name, options.data, Path(folder), seed)
                result, wall, cpu, memory = run([*case.arguments, "--seed", seed, *passed_on])
            converged = "yes" if result["converged"] else "no"
            cells = [
                name,
                str(seed),
                converged,
                f"{wall:.1f}",
                f"{cpu:.1f}",
                f"{memory:.2f}",
                *score(result, case),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
