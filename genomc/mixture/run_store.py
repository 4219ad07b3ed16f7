"""A deconvolution on disk: `run.json` for the case and settings, `draws.nc` for the draws."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

import genomc
from genomc import mcmc
from genomc.errors import InputError
from genomc.mcmc.devices import repeatable
from genomc.mcmc.hamiltonian import HamiltonianState
from genomc.mixture.case_store import case_from_dict, case_to_dict
from genomc.mixture.deconvolution import Deconvolution
from genomc.mixture.model import MixtureModel
from genomc.mixture.posterior import Control, Posterior, Record, Trace
from genomc.mixture.settings import Settings
from genomc.mixture.target import MixtureTarget
from genomc.output import to_json, write_text

FORMAT_VERSION = 1
RUN, DRAWS = "run.json", "draws.nc"


def save_run(run: Deconvolution, folder: Path) -> None:
    case = replace(run.case, references={person.name: person for person in run.known})
    records = {number: posterior.record for number, posterior in run.runs.items()}
    description = {
        "format_version": FORMAT_VERSION,
        "genomc": genomc.__version__,
        "settings": asdict(run.settings),
        "known": [person.name for person in run.known],
        "warnings": run.warnings,
        "case": case_to_dict(case),
        "runs": {
            str(number): {"rhat": min(r.rhat, 1e9), "converged": r.converged, "state": r.state._asdict()}
            for number, r in records.items()
        },
    }
    write_text(folder / RUN, to_json(description))
    trace, parameters = records[run.contributors].trace, run.runs[run.contributors].target.model.parameters
    mcmc.write_draws(
        folder / DRAWS,
        {
            "posterior": run.draws,
            "sample_stats": {
                "lp": trace.log_density,
                "diverging": trace.divergent,
                "log_weight": trace.log_weight,
            },
            **{f"sampler_{number}": record.trace._asdict() for number, record in records.items()},
        },
        dims={
            "template": ["replicate"],
            "proportion": ["contributor"],
            "degradation": ["replicate", "contributor"],
            "efficiency": ["locus"],
            "variance": ["variance_of"],
        },
        coords={
            "replicate": [replicate.name for replicate in case.replicates],
            "contributor": run.contributor_names,
            "locus": [f"{kit} {locus}" for kit, locus in parameters.efficiencies],
            "variance_of": list(run.variance_priors),
        },
    )


def load_run(folder: str | os.PathLike[str], *, device: str | None = None) -> Deconvolution:
    """Reopen a saved run. It answers with the digits that it would have given before it was saved."""
    path = Path(folder) / RUN
    try:
        description = json.loads(path.read_text(encoding="utf-8"))
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(
                str(path), f"genomc {description['genomc']} wrote it in a newer format. Upgrade."
            )
        case, groups = case_from_dict(description["case"]), mcmc.read_draws(path.with_name(DRAWS))
        settings = Settings(**description["settings"])
        known = [case.references[name] for name in description["known"]]
        records = {
            int(number): Record(
                Trace(**groups[f"sampler_{number}"]),
                HamiltonianState(**{name: np.array(value) for name, value in saved["state"].items()}),
                saved["rhat"],
                saved["converged"],
            )
            for number, saved in description["runs"].items()
        }
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            str(folder), "it holds no readable saved run. Give a folder that `genomc mixture --out` wrote."
        ) from error
    models = {
        n: MixtureModel(case, n, known, replace(settings, device=device or settings.device)) for n in records
    }
    with repeatable():
        runs = {n: Posterior(MixtureTarget(m, m.base), Control(), "", records[n]) for n, m in models.items()}
    return Deconvolution(runs, Control(), description["warnings"])
