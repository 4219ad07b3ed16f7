"""Likelihood ratios for forensic DNA mixtures.

    run = deconvolve("stain.csv", contributors=2, references="people.csv", seed=1)
    result = run.likelihood_ratio("suspect")
    save_result(result, "run")

Names load on first use, so that reading a file does not wait for PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genomc.mixture.alleles import Allele as Allele
    from genomc.mixture.calibration.calibrate import calibrate as calibrate
    from genomc.mixture.case import Case as Case
    from genomc.mixture.case import Reference as Reference
    from genomc.mixture.comparison import common_donor as common_donor
    from genomc.mixture.database import read_database as read_database
    from genomc.mixture.deconvolution import Deconvolution as Deconvolution
    from genomc.mixture.deconvolution import deconvolve as deconvolve
    from genomc.mixture.evidence import read_evidence as read_evidence
    from genomc.mixture.frequencies import read_frequencies as read_frequencies
    from genomc.mixture.panels import read_kits as read_kits
    from genomc.mixture.prepare import prepare_case as prepare_case
    from genomc.mixture.profile_file import read_profile as read_profile
    from genomc.mixture.profile_file import write_profile as write_profile
    from genomc.mixture.profiles import load_profile as load_profile
    from genomc.mixture.references import read_references as read_references
    from genomc.mixture.reporting.save import result_record as result_record
    from genomc.mixture.reporting.save import save_result as save_result
    from genomc.mixture.results import LikelihoodRatio as LikelihoodRatio
    from genomc.mixture.results import MixtureResult as MixtureResult
    from genomc.mixture.review import rerun as rerun
    from genomc.mixture.run_store import load_run as load_run
    from genomc.mixture.saved import reopen as reopen
    from genomc.mixture.saved import search as search
    from genomc.mixture.simulate import Design as Design
    from genomc.mixture.simulate import simulate_mixture as simulate_mixture

_HOMES = {
    "reopen": "saved",
    "search": "saved",
    "rerun": "review",
    "save_result": "reporting.save",
    "result_record": "reporting.save",
    "Deconvolution": "deconvolution",
    "deconvolve": "deconvolution",
    "load_run": "run_store",
    "LikelihoodRatio": "results",
    "MixtureResult": "results",
    "common_donor": "comparison",
    "Allele": "alleles",
    "Case": "case",
    "Reference": "case",
    "prepare_case": "prepare",
    "read_database": "database",
    "read_evidence": "evidence",
    "read_frequencies": "frequencies",
    "read_kits": "panels",
    "read_references": "references",
    "calibrate": "calibration.calibrate",
    "load_profile": "profiles",
    "read_profile": "profile_file",
    "write_profile": "profile_file",
    "Design": "simulate",
    "simulate_mixture": "simulate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
