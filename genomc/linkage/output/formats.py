"""A data set written in the formats that other programs read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from genomc.linkage.dataset import MISSING, Dataset, Marker
from genomc.output import write_text


def token(label: str) -> str:
    """A label as one field of a file that white space separates."""
    return "_".join(label.split())


def write_linkage(dataset: Dataset, stem: Path) -> None:
    """Write pre-makeped `stem.pre` and its `stem.dat`. Alleles are renumbered from 1."""
    count = len(dataset.markers)
    lines = [
        f"{count} 0 {int(any(marker.x_linked for marker in dataset.markers))} 5",
        "0 0.0 0.0 0",
        " ".join(map(str, range(1, count + 1))),
    ]
    for marker in dataset.markers:
        frequencies = marker.frequencies or [1 / len(marker.alleles)] * len(marker.alleles)
        lines += [
            f"3 {len(marker.alleles)} # {token(marker.name)}",
            " ".join(f"{p:.6f}" for p in frequencies),
        ]
    lines += ["0 0", " ".join(["0.1"] * (count - 1)), "1 0.1 0.45"]
    write_text(stem.with_name(f"{stem.name}.dat"), "\n".join(lines) + "\n")
    rows = _pedigree_rows(
        dataset, [], lambda marker: [str(number + 1) for number in range(len(marker.alleles))]
    )
    write_text(stem.with_name(f"{stem.name}.pre"), "".join(rows))


def write_plink(dataset: Dataset, stem: Path) -> None:
    """Write `stem.ped` and `stem.map`. PLINK refuses half calls, so they are written as missing."""
    whole = replace(
        dataset, genotypes=np.where(dataset.genotypes[..., 1:] == MISSING, MISSING, dataset.genotypes)
    )
    # 0 is PLINK's missing allele, so a marker that has it as a label is renumbered.
    rows = _pedigree_rows(
        whole,
        ["-9"],
        lambda marker: [
            str(n + 1) if "0" in marker.alleles else token(a) for n, a in enumerate(marker.alleles)
        ],
    )
    write_text(stem.with_name(f"{stem.name}.ped"), "".join(rows))
    lines = (
        f"{token(marker.chromosome or '0')}\t{token(marker.name)}\t{marker.cm or 0:.4f}\t{marker.bp or 0}\n"
        for marker in dataset.markers
    )
    write_text(stem.with_name(f"{stem.name}.map"), "".join(lines))


def _pedigree_rows(
    dataset: Dataset, traits: Sequence[str], labels: Callable[[Marker], list[str]]
) -> Iterator[str]:
    pedigree = dataset.pedigree
    # Both formats look for a parent in the child's own family.
    children = np.flatnonzero(~pedigree.is_founder)
    families = np.array(pedigree.families, dtype=object)
    self_contained = (
        all(pedigree.families) and (families[pedigree.parents[children]] == families[children, None]).all()
    )
    ids = [*map(token, pedigree.ids if self_contained else pedigree.labels), "0"]
    alleles = np.array(
        [label for marker in dataset.markers for label in ("0", *labels(marker))], dtype=object
    )
    first = np.cumsum([1, *(len(marker.alleles) + 1 for marker in dataset.markers)])[:-1, None]
    for person, (sire, dam) in enumerate(pedigree.parents):
        family = token(pedigree.families[person]) if self_contained else "1"
        genotypes = alleles[first + dataset.genotypes[:, person]].ravel()
        yield (
            " ".join(
                [family, ids[person], ids[sire], ids[dam], str(pedigree.sex[person]), *traits, *genotypes]
            )
            + "\n"
        )
