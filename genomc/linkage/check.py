"""What a data set holds and what is wrong with it, without any sampling."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from genomc.linkage.dataset import Dataset
from genomc.linkage.pedigree import Pedigree
from genomc.linkage.read import DataSource, read_dataset
from genomc.linkage.read.pedigree_table import read_bare_pedigree
from genomc.linkage.screen import screen_dataset
from genomc.linkage.screen.mendel import conflicting_markers
from genomc.linkage.wording import counted, listed
from genomc.tables import TableSource


def check_dataset(
    sources: Sequence[DataSource], pedigree: TableSource | None = None
) -> tuple[list[str], list[str]]:
    """What was read, and the warnings that `build_map` would give. Raises InputError as it would."""
    if (
        len(sources) == 1
        and not isinstance(sources[0], Dataset)
        and (people := read_bare_pedigree(sources[0]))
    ):
        lines = [f"A pedigree without genotypes: {_describe_pedigree(people.pedigree)}.", *people.notes]
        return lines, [finding.message for finding in people.findings]
    read = read_dataset(sources, pedigree=pedigree)
    screened = screen_dataset(read)
    lines = describe(read)
    if conflicting := [screened.markers[index].name for index in conflicting_markers(screened)]:
        lines.append(
            f"Mendelian conflicts at {counted(len(conflicting), 'marker')}, taken as typing errors: "
            f"{listed(conflicting)}."
        )
    return lines, [*(finding.message for finding in screened.findings), *describe_unplaced(screened.unplaced)]


def describe(dataset: Dataset) -> list[str]:
    """The files, people and markers, then how the input was read."""
    typed = dataset.typed[:, ~dataset.certain]
    sampled = typed[:, typed.any(axis=0)]
    files = ", ".join(path.name for path in dataset.sources)
    on_x = sum(marker.x_linked for marker in dataset.markers)
    markers = counted(len(dataset.markers), "marker") + (f" ({on_x:,} X-linked)" if on_x else "")
    missing = f", with {1 - sampled.mean():.1%} of their genotypes missing" if not sampled.all() else ""
    return [
        f"{files + ': ' if files else ''}{dataset.format}.",
        f"{_describe_pedigree(dataset.pedigree)}.",
        f"{markers}, typed in {counted(sampled.shape[1], 'person', 'people')}{missing}.",
        *dataset.notes,
    ]


def describe_unplaced(unplaced: Iterable[tuple[str, str]]) -> list[str]:
    by_reason = defaultdict(list)
    for marker, reason in unplaced:
        by_reason[reason].append(marker)
    return [f"Unplaced ({reason}): {listed(markers)}." for reason, markers in by_reason.items()]


def _describe_pedigree(pedigree: Pedigree) -> str:
    families = sum(people.size > 1 for people in pedigree.components)
    meioses = counted(2 * int((~pedigree.is_founder).sum()), "meiosis", "meioses")
    loops = f" and {counted(pedigree.loops, 'loop')}" if pedigree.loops else ""
    people = counted(len(pedigree), "person", "people")
    return f"{people} in {counted(families, 'family', 'families')}, with {meioses}{loops}"
