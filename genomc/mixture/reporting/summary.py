"""A result as a few lines of plain text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from genomc.mixture.reporting import statements
from genomc.mixture.results import CommonDonor, Estimate, LikelihoodRatio, MixtureResult

NOT_CONVERGED = "NOT CONVERGED: do not quote these figures."
_MOST_ROWS = 12
_MOST_NOTES = 6


def summarise(result: MixtureResult, record: Mapping[str, Any], folder: Path | None = None) -> str:
    """`record` is the result's `result_record`, and `folder` is where it was saved."""
    lines = [] if result.converged else [f"{NOT_CONVERGED} Run it again with more time.", ""]
    lines += [*_case_lines(result), "", *_ratio_lines(result)]
    for test in record["non_donor_tests"]:
        once = f"{'at most' if test['mcse'] is None else 'about'} once in {_plain(-test['log10_chance'])}"
        where = f"In {test['population']}, {test['suspect']} has an LR of {_plain(test['log10_lr'])}"
        lines.append(f"{where}, which a non-donor reaches {once}.")
    lines += ["", *_left_out_lines(result)]
    lines += [f"Note: {note}" for note in record["notes"][:_MOST_NOTES]]
    if len(record["notes"]) > _MOST_NOTES:
        lines.append(f"and {len(record['notes']) - _MOST_NOTES} more notes, which --json lists.")
    lines += [f"Warning: {warning}" for warning in result.warnings]
    state = "Converged" if result.converged else "Not converged"
    lines.append(f"{state}: largest R-hat {result.max_rhat:.3f}. Seed {result.deconvolution.seed}.")
    if folder is not None:
        lines.append(f"Report: {folder / 'report.html'}")
    return "\n".join(lines)


def summarise_common_donor(result: CommonDonor) -> str:
    lines = [] if result.converged else [f"{NOT_CONVERGED} One of the two runs did not converge.", ""]
    lines.append("Hp: one unknown person is in both mixtures. Hd: no one is.")
    pairs = [[first, second, *_figures(lr)] for (first, second), lr in result.by_pair.items()]
    table = [
        ["In the first", "In the second", "log10 LR", "error"],
        ["any", "any", *_figures(result.overall)],
    ]
    return "\n".join([*lines, *_aligned(table + pairs, 2), f"{len(result.loci)} loci, {result.population}."])


def _case_lines(result: MixtureResult) -> Iterator[str]:
    run = result.deconvolution
    for replicate in run.case.replicates:
        thresholds = ",".join(f"{dye}={height:g}" for dye, height in replicate.profile.thresholds.items())
        yield replicate.name
        yield f"  kit {replicate.kit}, profile {replicate.profile.name}, thresholds {thresholds}"
    if len(run.contributor_probabilities) > 1:
        chances = ", ".join(f"{number}: {p:.3f}" for number, p in run.contributor_probabilities.items())
        yield f"Probability of each number of contributors: {chances}"
    shares = ", ".join(
        f"{n} {p:.1%}" for n, p in zip(run.contributor_names, run.mixture_proportions, strict=True)
    )
    yield f"Contributors: {run.contributors} (the peaks need at least {run.minimum_contributors}). {shares}"


def _ratio_lines(result: MixtureResult) -> Iterator[str]:
    rows = list(result.results)
    if not rows:
        yield "No one was tested. LRs need --references with someone who is not a known contributor."
        return
    if not result.question.named:
        rows.sort(key=lambda row: -row.log10_lr)
    shown = (
        rows if result.question.named else [r for n, r in enumerate(rows) if n < _MOST_ROWS or r.log10_lr > 0]
    )
    header = ["Hp", "Hd", "population", "log10 LR", "error", *["99% bound"] * result.question.lower_bound]
    yield from _aligned([header, *map(_ratio_cells, shown)], 3)
    if len(rows) > len(shown):
        yield f"and {len(rows) - len(shown)} more, all below 1, which --json lists."
    yield ""
    yield f"{rows[0].suspect}: " + _ascii(statements.state(rows[0]).sentence)
    for row in shown:
        if row.neutral_loci:
            yield f"{row.suspect} is untyped or tri-allelic at {', '.join(row.neutral_loci)}: neutral there."
        if row.discordant_loci:
            yield f"Check {', '.join(row.discordant_loci)}, which alone speaks against {row.suspect}."


def _ratio_cells(row: LikelihoodRatio) -> list[str]:
    figures = (
        [f"under {row.headline.ceiling}", ""] if row.headline.ceiling else _figures(row.headline.overall)
    )
    cells = [row.hp, row.hd, row.headline.population, *figures]
    return cells + (
        []
        if row.headline.lower_bound is None or row.log10_lr < 0
        else [f"{statements.lowest_bound(row):.2f}"]
    )


def _left_out_lines(result: MixtureResult) -> Iterator[str]:
    entries = result.deconvolution.case.left_out
    loci = ", ".join(dict.fromkeys(entry.locus for entry in entries if entry.peak is None))
    peaks = sum(entry.peak is not None for entry in entries)
    if parts := [part for part in (loci, peaks and f"{peaks} peak{'s' * (peaks > 1)}") if part]:
        yield f"Left out: {'; '.join(parts)}. The report and --json say why."


def _figures(lr: Estimate) -> list[str]:
    return (
        ["excluded", ""] if lr.excluded else [f"{lr.log10_lr:.2f}", f"{lr.mcse:.3f}" * math.isfinite(lr.mcse)]
    )


def _plain(log10: float) -> str:
    return _ascii(statements.rounded(log10))


def _ascii(text: str) -> str:
    """Powers of ten that any console can show."""
    return text.replace(" × 10", "e").translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789"))


def _aligned(rows: Sequence[Sequence[str]], texts: int) -> list[str]:
    """The first `texts` columns to the left, and the figures to the right."""
    widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(len(rows[0]))]
    return [
        "  ".join(cell.ljust(widths[i]) if i < texts else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in rows
    ]
