"""A validation study: every reference against every known mixture, and some of them again in other ways."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from genomc.batch.batch import BatchResult
from genomc.batch.cases import weigh_mixture
from genomc.batch.manifest import COLUMNS, name_or_file, number, read_manifest, several, text
from genomc.batch.runner import Job, Outcome, Report, Schedule, open_batch, run_jobs
from genomc.errors import InputError
from genomc.mixture.prepare import as_list, load_references
from genomc.output import result_folder, write_csv, write_text
from genomc.provenance import SCHEMA_VERSION, provenance
from genomc.tables import TableSource
from genomc.validation import metrics

MAIN, TOO_FEW, TOO_MANY = "main", "one too few", "one too many"
_NOT_VALIDATED = ("relative", "together", "lower_bound", "seed")
VALIDATION_COLUMNS = {
    "mixture": {key: parse for key, parse in COLUMNS["mixture"].items() if key not in _NOT_VALIDATED}
    | {"donors": several(text), "pg": several(number)}
}
_LR_COLUMNS = {
    "case": str, "run": str, "people": int, "suspect": str, "donor": bool, "pg": float, "share": float,
    "log10_lr": float, "mcse": float, "lowest_locus": object, "lowest_locus_log10_lr": float,
    "converged": bool,
}  # fmt: skip


@dataclass(frozen=True)
class Trial:
    """One analysis of a known mixture. `run` is MAIN, another seed, TOO_FEW or TOO_MANY."""

    case: str
    run: str
    job: Job
    donors: dict[str, float]  # pg of each, or NaN


@dataclass(frozen=True)
class Validation:
    trials: tuple[Trial, ...]
    outcomes: tuple[Outcome, ...]
    seed: int
    provenance: dict[str, Any]

    @cached_property
    def lrs(self) -> pd.DataFrame:
        """A row for each person tested in each analysis. An exclusion is −inf."""
        rows = []
        for trial, outcome in zip(self.trials, self.outcomes, strict=True):
            for row in outcome.result.get("results", ()):
                pg = trial.donors.get(row["suspect"], math.nan)
                truth = {
                    "donor": row["suspect"] in trial.donors,
                    "pg": pg,
                    "share": pg / sum(trial.donors.values()),
                }
                labels = {"case": trial.case, "run": trial.run, "people": len(trial.donors)}
                rows.append(labels | truth | row | {"converged": outcome.result["converged"]})
        return (
            pd.DataFrame(rows, columns=list(_LR_COLUMNS)).astype(_LR_COLUMNS).fillna({"log10_lr": -math.inf})
        )

    @cached_property
    def main(self) -> pd.DataFrame:
        return self.lrs[self.lrs.run == MAIN]

    @cached_property
    def samples(self) -> pd.DataFrame:
        """A row for each mixture."""
        extremes = self.main.groupby(["case", "donor"]).log10_lr
        lowest, highest = extremes.min(), extremes.max()
        return pd.DataFrame(
            {
                "case": trial.case,
                "people": len(trial.donors),
                "pg": " + ".join(f"{pg:.3g}" for pg in trial.donors.values() if not math.isnan(pg)),
                "status": outcome.status,
                "max_rhat": outcome.result.get("max_rhat"),
                "seconds": outcome.seconds,
                "lowest_donor": lowest.get((trial.case, True)),
                "highest_non_donor": highest.get((trial.case, False)),
                "message": " ".join([outcome.message, *outcome.result.get("warnings", ())]).strip(),
            }
            for trial, outcome in self._outcomes(MAIN)
        )

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        main = self.main
        wrong_numbers = [
            {
                "assumed": run,
                "refused": sum(not outcome.finished for _, outcome in self._outcomes(run)),
                **metrics.wrong_number(main, self.lrs[self.lrs.run == run]),
            }
            for run in (TOO_FEW, TOO_MANY)
            if self._outcomes(run)
        ]
        return {
            "by_contributors": metrics.by_contributors(main),
            "by_template": metrics.donors_by(main, "pg", metrics.TEMPLATE_BANDS),
            "by_share": metrics.donors_by(main, "share", metrics.SHARE_BANDS),
            "misled_donors": main[main.donor & (main.log10_lr < 0)].sort_values("log10_lr"),
            "non_donor_rates": metrics.non_donor_rates(main),
            "calibration": metrics.calibration(main),
            "wrong_number": pd.DataFrame(wrong_numbers),
        }

    @property
    def batch(self) -> BatchResult:
        """The main analysis of each mixture. A refusal of one contributor too few is no failure."""
        return BatchResult(tuple(outcome for _, outcome in self._outcomes(MAIN)), self.seed)

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema_version": SCHEMA_VERSION,
            "converged": self.batch.converged,
            "seed": self.seed,
            "statuses": self.batch.statuses,
            **{name: json.loads(table.to_json(orient="records")) for name, table in self.tables.items()},
            "precision": metrics.precision(self.lrs[~self.lrs.run.isin([TOO_FEW, TOO_MANY])]),
            "provenance": self.provenance,
        }

    def _outcomes(self, run: str) -> list[tuple[Trial, Outcome]]:
        return [pair for pair in zip(self.trials, self.outcomes, strict=True) if pair[0].run == run]


def validate(
    manifest: TableSource,
    out: Path | str,
    *,
    profile: str | Path | Sequence[str | Path] | None = None,
    frequencies: str | Path | Sequence[str | Path] | None = None,
    threshold: str | None = None,
    method: str | None = None,
    precision: float = 0.1,
    max_time: float | None = None,
    repeated: int = 10,
    seeds: int = 3,
    miscounted: int = 10,
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    progress: Report | None = None,
) -> Validation:
    """Run a manifest of known mixtures as a batch, and write its figures and report to `out`.

    The manifest is that of `run_batch`, with the columns `donors` and, optionally, `pg`. The options from
    `profile` to `max_time` fill its empty cells. Its first `repeated` mixtures are run with `seeds` seeds,
    and its first `miscounted` with one contributor too few and one too many.
    """
    from genomc.validation.report import render_report

    folder, here = Path(out), Path().resolve()
    named = {"profile": profile, "frequencies": frequencies}
    defaults: dict[str, Any] = {
        key: [name_or_file(str(x), here) for x in as_list(named[key])] for key in named
    }
    defaults |= {"threshold": threshold, "method": method, "precision": precision, "max_time": max_time}
    mains = [_main_trial(job) for job in read_manifest(manifest, defaults, VALIDATION_COLUMNS)]
    sound = [trial for trial in mains if not trial.job.fault]
    trials = mains + [_again(trial, f"seed {n + 2}") for trial in sound[:repeated] for n in range(seeds - 1)]
    for trial in sound[:miscounted]:
        for run, count in ((TOO_FEW, len(trial.donors) - 1), (TOO_MANY, len(trial.donors) + 1)):
            if count > len(trial.job.options.get("known", ())):
                trials.append(_again(trial, run, contributors=[count, count]))
    seed = open_batch(folder, "validate", seed, overwrite=overwrite)
    jobs = [trial.job for trial in trials]
    outcomes = run_jobs(jobs, weigh_everyone, folder, seed, Schedule(workers, scheduler), progress)
    files = [path for path in dict.fromkeys(path for job in jobs for path in job.inputs) if path.is_file()]
    settings = json.loads(
        json.dumps({k: v for k, v in defaults.items() if v}, default=lambda path: path.name)
    )
    validation = Validation(tuple(trials), tuple(outcomes), seed, provenance(files, settings, ["torch"]))
    with result_folder(folder, validation.to_dict(), overwrite=True) as staging:
        write_csv(staging / "samples.csv", validation.samples)
        write_csv(staging / "lrs.csv", validation.lrs)
        write_text(staging / "report.html", render_report(validation))
    return validation


def weigh_everyone(job: Job, folder: Path) -> dict[str, Any]:
    """The engine is told nothing of the truth. Only the LRs are kept, not hundreds of saved runs."""
    options = {key: value for key, value in job.options.items() if key != "donors"}
    if unknown := sorted(set(job.options["donors"]) - load_references(options.get("references", ())).keys()):
        raise InputError("donors", f"the references have no {', '.join(unknown)}. Use their names.")
    answer, rows = weigh_mixture(options).to_dict(), []
    for row in answer["results"]:
        loci = row["per_locus"]
        lowest = min(loci, key=lambda locus: -math.inf if loci[locus] is None else loci[locus], default=None)
        rows.append(
            {key: row[key] for key in ("suspect", "log10_lr", "mcse")}
            | {"lowest_locus": lowest, "lowest_locus_log10_lr": loci.get(lowest)}
        )
    return {key: answer[key] for key in ("converged", "max_rhat", "seed", "warnings")} | {"results": rows}


def _main_trial(job: Job) -> Trial:
    options = dict(job.options)
    donors = options.get("donors", [])
    amounts = options.pop("pg", [math.nan] * len(donors))
    fault = job.fault
    if not donors or len(set(donors)) != len(donors) or len(amounts) != len(donors) or 0 in amounts:
        fault = (
            fault or "name each donor once under `donors`, like A|B, with as many amounts above 0 under `pg`."
        )
    options.setdefault("contributors", [len(donors)] * 2)
    return Trial(
        job.name, MAIN, replace(job, options=options, fault=fault), dict(zip(donors, amounts, strict=False))
    )


def _again(trial: Trial, run: str, **options: Any) -> Trial:
    """The new name brings a new seed. No case's own name has a space in it."""
    job = replace(trial.job, name=f"{trial.job.name} {run}", options=trial.job.options | options)
    return replace(trial, run=run, job=job)
