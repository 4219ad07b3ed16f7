"""A map as a few lines that a person can read in a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from genomc.linkage.check import describe, describe_unplaced
from genomc.linkage.result import LinkageGroup, MapResult
from genomc.linkage.settings import FEW_MARKERS
from genomc.linkage.wording import counted

_MOST_ROWS = 40
_MOST_WARNINGS = 20


def summarise(result: MapResult, out: Path | None) -> str:
    return "\n".join(_lines(result, out))


def _lines(result: MapResult, out: Path | None) -> Iterator[str]:
    if not result.converged:
        yield "NOT CONVERGED: the chains still disagree, so do not rely on these figures. Run for longer.\n"
    yield _wrap(" ".join(describe(result.dataset)))
    placed = sum(len(group.map) for group in result.groups)
    if placed <= _MOST_ROWS:
        for number, group in enumerate(result.groups, start=1):
            yield from _group(f"LG{number}", group)
    else:
        yield from ("", *_overview(result))
    remarks = [
        *describe_unplaced(result.unplaced),
        *(f"Warning: {text}" for text in result.warnings[:_MOST_WARNINGS]),
    ]
    if len(result.warnings) > _MOST_WARNINGS:
        remarks.append(f"The report and the JSON hold all {len(result.warnings):,} warnings.")
    if suspects := sum(len(group.suspects) for group in result.groups):
        remarks.append(f"Probably mistyped, and allowed for: {counted(suspects, 'genotype')}.")
    yield from ("", *map(_wrap, remarks))
    verdict = "Converged" if result.converged else "Not converged"
    units = result.settings.map_function.capitalize()
    yield f"{verdict}: R-hat {result.max_rhat:.3f}, seed {result.seed}. Distances are {units} cM."
    if out is not None:
        yield f"Report: {out / 'report.html'}"
    elif placed > _MOST_ROWS:
        yield "For the whole map, give --out DIR or --json."


def _group(name: str, group: LinkageGroup) -> Iterator[str]:
    by_sex = group.length_cm_female is not None
    lengths = f" (female {group.length_cm_female:.1f}, male {group.length_cm_male:.1f})" if by_sex else ""
    size = f"{len(group.map)} markers, {group.length_cm:.1f} cM{lengths}"
    yield f"\n{name}{', X-linked' * group.x_linked}: {size}, error rate {group.error_rate:.2%}"
    header = ["Marker", "cM", "95% interval", *["Female", "Male"] * by_sex, "Theta to next", "P(before next)"]
    rows = [
        [
            row.marker + " *" * (not row.framework),
            f"{row.cm:.1f}",
            f"{row.cm_low:.1f} to {row.cm_high:.1f}",
            *(f"{cm:.1f}" for cm in (row.cm_female, row.cm_male) if by_sex),
            "" if row.theta_next is None else f"{row.theta_next:.3f}",
            "" if row.order_probability_next is None else f"{row.order_probability_next:.2f}",
        ]
        for row in group.map
    ]
    yield from _table([header, *rows])
    if len(group.framework) < len(group.map):
        yield f"  * place uncertain; the others' order has probability {group.framework_probability:.2f}"
    if 2 < len(group.map) <= FEW_MARKERS:
        yield "\n  Most probable orders"
        for order in [
            order for rank, order in enumerate(group.orders[:5]) if rank == 0 or order.probability >= 0.005
        ]:
            yield f"  {order.probability:.3f}  {' '.join(order.order)}"


def _overview(result: MapResult) -> list[str]:
    by_sex = any(group.length_cm_female is not None for group in result.groups)
    header = [
        "Group",
        "Markers",
        "Bins",
        "Framework",
        "cM",
        *["Female", "Male"] * by_sex,
        "Error rate",
        "Converged",
    ]
    rows = [
        [
            f"LG{number}{' (X)' * group.x_linked}",
            *map(str, (len(group.map), group.map[-1].bin, len(group.framework))),
            f"{group.length_cm:.1f}",
            *(
                "" if cm is None else f"{cm:.1f}"
                for cm in (group.length_cm_female, group.length_cm_male)
                if by_sex
            ),
            f"{group.error_rate:.2%}",
            "yes" if group.converged else "NO",
        ]
        for number, group in enumerate(result.groups, start=1)
    ]
    return _table([header, *rows])


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join(
            ["", label.ljust(first), *(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))]
        ).rstrip()
        for label, *cells in rows
    ]


def _wrap(text: str) -> str:
    return textwrap.fill(text, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
