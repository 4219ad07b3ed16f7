"""What a worker does with one case. Each command loads its own libraries, so a map never waits for torch."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from genomc.batch.runner import Job
from genomc.errors import InputError

if TYPE_CHECKING:
    from genomc.mixture.results import MixtureResult

CASES = "cases"
_WEIGHING = {
    "precision": "precision",
    "relative": "relative",
    "non_contributor": "non_contributors",
    "together": "joint",
    "lower_bound": "lower_bound",
}


def run_case(job: Job, folder: Path) -> dict[str, Any]:
    """Save what the command's `--out` would, and return the few figures of the batch's own table."""
    out = folder / CASES / job.name
    return _run_map(dict(job.options), out) if job.command == "map" else _run_mixture(job.options, out)


def weigh_mixture(options: dict[str, Any]) -> "MixtureResult":
    from genomc import mixture

    options = dict(options)
    if "contributors" not in options:
        raise InputError("contributors", "the case has no number of contributors. Give it in that column.")
    fewest, most = options.pop("contributors")
    weighing = {name: options.pop(column) for column, name in _WEIGHING.items() if column in options}
    suspects, limit, start = options.pop("suspect", None), options.get("max_time"), time.monotonic()
    run = mixture.deconvolve(options.pop("files"), contributors=range(fewest, most + 1), **options)
    left = None if limit is None else max(limit - (time.monotonic() - start), 0)
    result = run.likelihood_ratio(suspects, max_time=left, **weighing)
    return replace(result, question=replace(result.question, max_time=limit))


def _run_mixture(options: dict[str, Any], out: Path) -> dict[str, Any]:
    from genomc import mixture

    result = weigh_mixture(options)
    answer = mixture.save_result(result, out, overwrite=True, case_name=out.name)
    keys = ("suspect", "hp", "hd", "population", "log10_lr", "mcse", "excluded")
    rows = [{key: row[key] for key in keys} for row in answer["results"]]
    return {key: answer[key] for key in ("converged", "max_rhat", "seed", "warnings")} | {"results": rows}


def _run_map(options: dict[str, Any], out: Path) -> dict[str, Any]:
    from genomc import linkage

    files = options.pop("files")
    reading = {key: options.pop(key) for key in ("pedigree", "markers", "x_linked") if key in options}
    if "framework" in options:
        options["framework"], options["framework_cm"] = linkage.read_framework(options["framework"])
    result = linkage.build_map(files, settings=linkage.MapSettings(**options), **reading)
    linkage.save_map(result, out, overwrite=True)
    answer = result.to_dict()
    groups = [{"markers": len(group["map"]), "length_cm": group["length_cm"]} for group in answer["groups"]]
    return {key: answer[key] for key in ("converged", "seed", "warnings")} | {"groups": groups}
