"""The two commands from end to end, on cases small enough to take seconds."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from genomc import linkage
from genomc.mixture import Design, deconvolve, simulate_mixture
from genomc_cli.main import app


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    mixture = simulate_mixture(Design((1,), 300), kit="identifiler-plus", seed=1)
    mixture.save(folder / "stain")
    return folder


def invoke(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--workers", "1", "--json"])
    return result.exit_code, json.loads(result.stdout)


def test_a_batch_gives_the_library_s_digits_and_resumes(folder):
    data = linkage.simulate_map(linkage.DESIGNS["8-F"], seed=1).save(folder / "map")
    (folder / "cases.csv").write_text(
        "case,files,references,contributors,suspect,frequencies,precision,theta-prior\n"
        "stain,stain/evidence.csv,stain/references.csv,1,donor1,nist-caucasian,0.1,\n"
        "lost,nowhere.csv,stain/references.csv,1,,,,\n"
        f"map,{data},,,,,,flat\n"
    )
    status, result = invoke("batch", folder / "cases.csv", "--out", folder / "batch")
    stain, lost, bad_map = result["cases"]
    assert (status, result["statuses"]) == (2, {"converged": 1, "refused": 2})
    assert "nowhere.csv" in lost["message"]
    assert "is not adaptive or uniform" in bad_map["message"]
    assert str(folder) not in json.dumps(result)
    run = deconvolve(
        folder / "stain/evidence.csv",
        references=folder / "stain/references.csv",
        contributors=1,
        frequencies="nist-caucasian",
        seed=stain["result"]["seed"],
    )
    assert (
        stain["result"]["results"][0]["log10_lr"]
        == run.likelihood_ratio("donor1", precision=0.1).results[0].log10_lr
    )
    report = folder / "batch/cases/stain/report.html"
    written = report.stat().st_mtime_ns
    (folder / "cases.csv").write_text("".join((folder / "cases.csv").read_text().splitlines(True)[:2]))
    assert invoke("batch", folder / "cases.csv", "--out", folder / "batch") == (
        0,
        result | {"converged": True, "statuses": {"converged": 1}, "cases": [stain]},
    )
    assert report.stat().st_mtime_ns == written


def test_validation_reports_a_mislabelled_donor(folder):
    (folder / "known.csv").write_text(
        "case,files,references,donors,pg\n"
        "right,stain/evidence.csv,stain/references.csv,donor1,50\n"
        "wrong,stain/evidence.csv,stain/references.csv,other1,15\n"
        "<b>,stain/evidence.csv,stain/references.csv,<i>nobody,\n"
    )
    options = [
        "--frequencies",
        "nist-caucasian",
        "--repeated",
        1,
        "--seeds",
        2,
        "--miscounted",
        0,
        "--seed",
        1,
    ]
    status, result = invoke("validate", folder / "known.csv", "--out", folder / "study", *options)
    assert (status, result["statuses"]) == (2, {"converged": 2, "refused": 1})
    assert [(row["case"], row["suspect"]) for row in result["misled_donors"]] == [("wrong", "other1")]
    assert [(row["from"], row["donors_below_1"]) for row in result["by_template"]] == [(10, 1), (40, 0)]
    assert result["non_donor_rates"][3]["share"] == 0.25
    assert 0 < result["precision"]["pooled_sd"] < 0.3
    assert pd.read_csv(folder / "study/samples.csv").case.tolist() == ["right", "wrong", "_b_"]
    assert "the references have no &lt;i&gt;nobody" in (folder / "study/report.html").read_text("utf-8")
