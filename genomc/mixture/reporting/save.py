"""A result on disk: `result.json`, tables, the report, the saved run, and what a rerun needs."""

import os
from pathlib import Path
from typing import Any

from genomc.mixture.case_store import reference_to_dict
from genomc.mixture.reporting import records
from genomc.mixture.results import MixtureResult
from genomc.output import result_folder, to_json, write_csv, write_text
from genomc.provenance import provenance

REQUEST = "request.json"
REQUEST_VERSION = 1


def result_record(result: MixtureResult, *, non_donors: bool = False) -> dict[str, Any]:
    """What `--json` prints: the result, how its input was read, and its provenance."""
    run, question = result.deconvolution, result.question
    settings = {
        "contributors": list(run.contributor_probabilities),
        "known": [person.name for person in run.known],
        "non_contributors": [person.name for person in question.non_contributors],
        "relative": question.relative,
        "fst": run.settings.fst,
        "method": run.settings.method,
        "device": run.settings.device,
        "precision": result.precision,
        "max_time": question.max_time,
    }
    files = [file.to_dict() for file in run.case.inputs]
    people = {person.name: person for person in (*records.involved_people(result), *question.suspects)}
    readings = [f"{name}, {locus}: {note}." for name, p in people.items() for locus, note in p.notes.items()]
    return result.to_dict() | {
        "samples": [
            {
                "name": replicate.name,
                "kit": replicate.kit,
                "profile": replicate.profile.name,
                "thresholds": dict(replicate.profile.thresholds),
                "stutter_filtered": replicate.stutter_filtered,
            }
            for replicate in run.case.replicates
        ],
        "notes": [*run.case.notes, *readings],
        "non_donor_tests": records.non_donor_tests(result) if non_donors else [],
        "provenance": provenance((), settings, ["torch", "scipy"]) | {"inputs": files},
    }


def save_result(
    result: MixtureResult,
    folder: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    case_name: str | None = None,
    verbal_scale: bool = False,
) -> dict[str, Any]:
    """Write a result's folder, which `load_run` reopens and `rerun` repeats. Returns its `result.json`.

    It holds the genotypes of the known contributors and of people named in the question, and no others.
    `case_name` heads the report, and `verbal_scale` adds the ENFSI wording to it.
    """
    import pandas as pd

    from genomc.mixture.reporting.report import report_html

    run, record = result.deconvolution, result_record(result, non_donors=True)
    genotypes = run.genotypes()
    fits = run.peak_fits()
    tables = {
        "likelihood_ratios": records.likelihood_ratios(result),
        "per_locus": records.per_locus(result),
        "parameters": records.parameters(run),
        "genotypes": records.genotype_probabilities(genotypes),
        "database_profiles": records.database_profiles(genotypes),
        "peaks": [fit._asdict() | {"allele": str(fit.allele)} for fit in fits],
        "left_out": records.left_out(run),
        "floored": records.floored(run),
    }
    page = report_html(result, record, fits, genotypes, case_name=case_name, verbal_scale=verbal_scale)
    with result_folder(Path(folder), record, overwrite=overwrite) as staging:
        write_text(staging / "report.html", page)
        if not records.is_search(result):  # its hits are not to be kept, and its run is saved already
            run.save(staging)
            write_text(staging / REQUEST, to_json(_request(result, Path(folder))))
        for name, rows in tables.items():
            if rows:
                write_csv(staging / f"{name}.csv", pd.DataFrame(rows))
    return record


def _request(result: MixtureResult, folder: Path) -> dict[str, Any]:
    question, inputs = result.question, result.deconvolution.case.inputs
    return {
        "version": REQUEST_VERSION,
        "suspects": [person.name for person in question.suspects],
        "named": question.named,
        "joint": question.joint,
        "lower_bound": question.lower_bound,
        "people": [reference_to_dict(person) for person in records.involved_people(result)],
        "input_folders": sorted({way for file in inputs if (way := _way_to(file.folder, folder))}),
    }


def _way_to(target: Path | None, start: Path) -> str | None:
    """The relative path from a run's folder to an input's, if they lie near enough that it names no user."""
    home = Path.home()
    shared = next((p for p in start.resolve().parents if target and target.is_relative_to(p)), None)
    if target is None or shared is None or shared == shared.parent or shared in home.parents:
        return None
    way = Path(os.path.relpath(target, start.resolve()))
    return None if home.name in way.parts else way.as_posix()
