"""The court report: one HTML file that works offline and prints on A4 or Letter."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from genomc.html import render
from genomc.mixture.case import Case, LeftOut
from genomc.mixture.deconvolution import Deconvolution
from genomc.mixture.profile import Gamma
from genomc.mixture.reporting import figures, records, statements
from genomc.mixture.results import LikelihoodRatio, MixtureResult, PeakFit

_MOST_IN_WORDS = 2  # more would push the first page's verdicts onto the second
_MOST_ON_FIRST_PAGE = 7
_MOST_DETAILED = 12


def report_html(
    result: MixtureResult,
    record: Mapping[str, Any],
    fits: Sequence[PeakFit],
    genotypes: records.Genotypes,
    *,
    case_name: str | None = None,
    verbal_scale: bool = False,
) -> str:
    """The report of a result. `record` is its `result_record`."""
    run = result.deconvolution
    case = run.case
    rows = list(result.results)
    if not result.question.named:
        rows.sort(key=lambda row: -row.log10_lr)
    parameters = records.parameters(run)
    return render(
        "genomc.mixture",
        "report.html",
        result=result,
        run=run,
        case=case,
        record=record["provenance"],
        non_donor_tests=record["non_donor_tests"],
        case_name=case_name,
        verbal_scale=verbal_scale,
        rows=rows,
        in_words=rows if len(rows) <= _MOST_IN_WORDS and not records.is_search(result) else [],
        first_rows=_first_rows(rows, named=result.question.named),
        detailed=_detailed(rows, named=result.question.named),
        people=records.involved_people(result),
        electropherograms=[(r, figures.electropherogram(r, fits, case.left_out)) for r in case.replicates],
        fits=fits,
        odd_peaks=odd_peaks(fits),
        sizes=_sizes(case, fits),
        parameters=parameters,
        variances=[
            (row, _prior_interval(run.variance_priors[row["of"]]))
            for row in parameters
            if row["parameter"] == "variance"
        ],
        genotypes=genotypes,
        floored=_floored(run),
        loci_left_out=_loci_left_out(case),
        say=statements,
        records=records,
        figures=figures,
        finite=math.isfinite,
    )


def odd_peaks(fits: Sequence[PeakFit]) -> list[PeakFit]:
    """Peaks far from their fit or probably drop-in, the oddest first."""
    odd = [fit for fit in fits if abs(fit.residual) > figures.ODD_RESIDUAL or fit.drop_in_probability > 0.5]
    return sorted(odd, key=lambda fit: -abs(fit.residual))


def _first_rows(rows: list[LikelihoodRatio], *, named: bool) -> list[LikelihoodRatio]:
    """Of people screened unnamed: those with an LR above 1, and the next."""
    supported = sum(row.log10_lr > 0 for row in rows)
    return (rows if named or len(rows) <= _MOST_ON_FIRST_PAGE else rows[: supported + 1])[
        :_MOST_ON_FIRST_PAGE
    ]


def _detailed(rows: list[LikelihoodRatio], *, named: bool) -> list[LikelihoodRatio]:
    """Of people screened unnamed, only those whom the results may include get a section."""
    chosen = rows if named else [row for row in rows if row.log10_lr > 0 or row.discordant_loci]
    return chosen[:_MOST_DETAILED]


def _sizes(case: Case, fits: Sequence[PeakFit]) -> list[float]:
    loci = {replicate.name: replicate.loci for replicate in case.replicates}
    return [loci[fit.sample][fit.locus].size(fit.allele) for fit in fits]


def _prior_interval(prior: Gamma) -> tuple[float, float]:
    from scipy.special import gammaincinv

    low, high = gammaincinv(prior.shape, [0.025, 0.975]) * prior.scale
    return low, high


def _floored(run: Deconvolution) -> dict[tuple[str, str], dict[str, tuple[float, float]]]:
    """By locus and allele, then by population: the frequency in the table, and the floor."""
    grouped: dict[tuple[str, str], dict[str, tuple[float, float]]] = {}
    loci = run.case.loci
    for entry in sorted(run.floored_alleles, key=lambda e: (loci.index(e.locus), e.allele or (math.inf,))):
        row = grouped.setdefault((entry.locus, records.label(entry.allele)), {})
        row[entry.population] = (max(entry.frequency, 0.0), entry.floor)
    return grouped


def _loci_left_out(case: Case) -> dict[tuple[str | None, str], list[LeftOut]]:
    grouped: dict[tuple[str | None, str], list[LeftOut]] = {}
    for entry in case.left_out:
        if entry.peak is None:
            grouped.setdefault((entry.sample, entry.reason), []).append(entry)
    return grouped
