"""Map the same shuffled data with genomc, CRI-MAP and Lep-MAP3, and score each against the truth.

    python benchmarks/map_peers.py 8-M:20 ../shared/data/linkage/simulated/str100_1.pre \
        --crimap PATH/TO/crimap --lepmap PATH/TO/LepMap3

A case is DESIGN:REPLICATES, or a file. A file's truth is the `true_order` of its `.json`, or else the order
in which it stores its markers. Lep-MAP3 takes at most four alleles, so it runs on such cases only.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import kendalltau

from genomc.linkage import Dataset, read_dataset, simulate_map
from genomc.linkage.dataset import genotype_index
from genomc.linkage.output.formats import write_linkage
from genomc.linkage.pedigree import FEMALE, MALE
from genomc.linkage.settings import FEW_MARKERS

LEPMAP_ERROR_RATE = 0.01


class Map(NamedTuple):
    rank: dict[str, int]
    length_cm: float


def run(folder: Path, *command: str | Path, answers: str = "") -> str:
    done = subprocess.run(command, cwd=folder, input=answers, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise RuntimeError(f"{command[0]} printed nothing: {done.stderr[-500:]}")
    return done.stdout


def map_with_genomc(dataset: Dataset, folder: Path) -> Map:
    write_linkage(dataset, folder / "data")
    command = Path(sys.executable).with_name("genomc")
    [group] = json.loads(run(folder, command, "map", "data.pre", "--one-group", "--seed", "1", "--json"))[
        "groups"
    ]
    return Map({row["marker"]: rank for rank, row in enumerate(group["map"])}, group["length_cm"])


def map_with_crimap(program: Path, dataset: Dataset, folder: Path) -> Map:
    """`build` a framework, improve it with `flips`, then add each other marker at its best place with `all`.

    With few markers it can afford `flips` again after each.
    """
    pedigree = dataset.pedigree
    lines = [len(pedigree.components), len(dataset.markers), *(f"L{n}" for n in range(len(dataset.markers)))]
    for number, people in enumerate(pedigree.components, start=1):
        lines += [number, people.size]
        for person in people:
            sex = {FEMALE: 0, MALE: 1}.get(pedigree.sex[person], 3)
            lines.append(f"{person + 1} {pedigree.dam[person] + 1} {pedigree.sire[person] + 1} {sex}")
            lines.append(" ".join(map(str, dataset.genotypes[:, person].ravel() + 1)))
    (folder / "chr1.gen").write_text("\n".join(map(str, lines)) + "\n")

    def crimap(option: str, ordered: Sequence[int], inserted: Sequence[int] = ()) -> str:
        lists = {"ordered_loci": ordered, "inserted_loci": inserted}
        settings = [f"{name} {' '.join(map(str, loci))} *" for name, loci in lists.items() if loci]
        (folder / "chr1.par").write_text("\n".join([*settings, "END\n"]))
        return run(folder, program, "1", option)

    def averaged_map(output: str) -> tuple[list[int], list[float]]:
        """The loci, and their positions in Haldane cM."""
        table = output.split("Sex_averaged map")[1].split("log10_like")[0]
        theta = np.array(re.findall(r"^\s+(0\.\d+)\*?\s+[\d.]+\s*$", table, re.MULTILINE), dtype=float)
        positions = np.cumsum([0, *(-50 * np.log(1 - 2 * np.minimum(theta, 0.45)))])
        return [int(locus) for locus in re.findall(r" L(\d+)", table)], positions.tolist()

    listed = re.compile(r"^([ \d-]*[\d-]) +(-?\d+\.\d+) *$", re.MULTILINE)

    def improved(order: list[int]) -> list[int]:
        # The first line is the order itself, with its likelihood; the others give each flip's loss.
        while flips := listed.findall(crimap("flips2", order))[1:]:
            flipped, loss = min(flips, key=lambda flip: float(flip[1]))
            if float(loss) > -0.05:
                break
            fields = re.findall("...", flipped)
            order = [old if "-" in new else int(new) for old, new in zip(order, fields, strict=True)]
        return order

    run(folder, program, "1", "prepare", answers="n\nn\nn\n1\ny\ny\n")
    by_information = [
        int(locus) for locus in re.findall(r"\d+", (folder / "chr1.par").read_text().split("ordered_loci")[1])
    ]
    order = improved(averaged_map(run(folder, program, "1", "build"))[0])
    for locus in by_information:
        if locus not in order and (best := listed.search(crimap("all", order, [locus]))):
            order = [int(number) for number in best[1].split()]
            order = improved(order) if len(dataset.markers) <= FEW_MARKERS else order
    length = averaged_map(crimap("fixed", order))[1][-1]
    return Map({dataset.names[locus]: rank for rank, locus in enumerate(order)}, length)


def map_with_lepmap(classes: Path, threads: int, dataset: Dataset, folder: Path) -> Map:
    """`ParentCall2`, then `OrderMarkers2`, on each sibship with its parents and grandparents."""
    pedigree = dataset.pedigree
    columns = []
    couples, sizes = np.unique(pedigree.parents[~pedigree.is_founder], axis=0, return_counts=True)
    for family, couple in enumerate(couples[sizes > 1]):
        grandparents = [person for person in pedigree.parents[couple].ravel() if person >= 0]
        children = np.flatnonzero((pedigree.parents == couple).all(axis=1))
        for person in (*grandparents, *couple, *children):
            sire, dam = (0, 0) if person in grandparents else pedigree.parents[person] + 1
            columns.append((person, f"F{family}", person + 1, sire, dam, pedigree.sex[person], 0))
    people, *header = zip(*columns, strict=True)
    lines = ["\t".join(["CHR", "POS", *map(str, row)]) for row in header]
    bases = [genotype_index(low, high) for low in range(4) for high in range(low, 4)]
    for index in range(len(dataset.markers)):
        table = dataset.penetrance(index)[list(people)]
        if dataset.likelihoods[index] is None:
            table = np.maximum(table, LEPMAP_ERROR_RATE)
        table = np.pad(table, ((0, 0), (0, 10 - table.shape[1])))[:, bases]
        lines.append("\t".join(["chr", str(index), *(" ".join(f"{p:.3g}" for p in row) for row in table)]))
    (folder / "data.post").write_text("\n".join(lines) + "\n")

    java = partial(run, folder, "java", "-cp", classes)
    called = java("ParentCall2", "data=data.post", "removeNonInformative=1")
    (folder / "data.call").write_text(called)
    kept = [int(line.split("\t", 2)[1]) for line in called.splitlines() if line.startswith("chr\t")]
    (folder / "groups.txt").write_text("1\n" * len(kept))
    ordered = java(
        "OrderMarkers2", "data=data.call", "map=groups.txt", f"numThreads={threads}", "outputPhasedData=0"
    )
    rows = [line.split()[:3] for line in ordered.splitlines() if line[:1].isdigit()]
    place = {dataset.names[kept[int(number) - 1]]: rank for rank, (number, _, _) in enumerate(rows)}
    return Map(place, (float(rows[-1][1]) + float(rows[-1][2])) / 2)


def replicates(case: str, first_seed: int) -> Iterator[tuple[Dataset, dict[str, int]]]:
    """Shuffled data sets, each with its markers' true places."""
    if not Path(case).is_file():
        design, count = case.split(":")
        for seed in range(first_seed, first_seed + int(count)):
            simulation = simulate_map(design, seed=seed)
            yield simulation.dataset, {name: rank for rank, name in enumerate(simulation.true_order)}
        return
    dataset, truth = read_dataset(case), Path(case).with_suffix(".json")
    order = json.loads(truth.read_text())["true_order"] if truth.exists() else dataset.names
    shuffled = dataset.select(np.random.default_rng(1).permutation(len(dataset.markers)))
    yield shuffled, {name: rank for rank, name in enumerate(order)}


def score(mapper: Callable[[Dataset, Path], Map], dataset: Dataset, truth: dict[str, int]) -> list[float]:
    """Markers placed, tau, whether the order is exactly right, length, CPU seconds and wall seconds."""
    with tempfile.TemporaryDirectory() as folder:
        before, start = os.times(), time.perf_counter()
        place, length = mapper(dataset, Path(folder))
        after, wall = os.times(), time.perf_counter() - start
    tau = abs(kendalltau(list(place.values()), [truth[name] for name in place]).statistic)
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return [len(place), tau, tau > 1 - 1e-9 and len(place) == len(truth), length, cpu, wall]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--crimap", type=Path, help="the CRI-MAP 2.4 program")
    parser.add_argument("--lepmap", type=Path, help="the folder of Lep-MAP3's classes")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for Lep-MAP3")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--peers-only", action="store_true")
    options = parser.parse_args()
    mappers: dict[str, Callable[[Dataset, Path], Map]] = (
        {} if options.peers_only else {"genomc": map_with_genomc}
    )
    if options.crimap:
        mappers["CRI-MAP"] = partial(map_with_crimap, options.crimap.resolve())
    if options.lepmap:
        mappers["Lep-MAP3"] = partial(map_with_lepmap, options.lepmap.resolve(), options.threads)

    print("| Case | Program | Placed | Tau | Exactly right | cM | CPU s | Wall s |\n" + "|---" * 8 + "|")
    for case in options.cases:
        data = list(replicates(case, options.first_seed))
        for name, mapper in mappers.items():
            if name != "Lep-MAP3" or max(len(marker.alleles) for marker in data[0][0].markers) <= 4:
                placed, tau, right, *rest = np.mean([score(mapper, *replicate) for replicate in data], axis=0)
                cells = [
                    f"{placed:g}",
                    f"{tau:.3f}",
                    f"{right * len(data):.0f} of {len(data)}",
                    *(f"{x:.1f}" for x in rest),
                ]
                print(f"| {Path(case).name} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
