"""`genomc map` and `genomc simulate map`, from the command line to the files that they write."""

import csv
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from genomc.linkage import MapSettings, build_map, haplotypes_table, read_dataset, save_map
from genomc.linkage.read.calls import normalise_calls
from genomc.mcmc import read_draws
from genomc_cli.main import app
from tests.browser import open_in_chromium
from tests.linkage.io.helpers import calls, content, named, simulated, write

pytestmark = pytest.mark.xdist_group("numba")

QUICK = ["--seed", "1", "--precision", "0.05", "--threads", "1"]
HOSTILE = ["<script>alert(1)</script>", "=1+1", "$x_{$", "标记"]


def genomc(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Simulated data, their truth, and a finished run."""
    folder = tmp_path_factory.mktemp("study")
    made = genomc(
        "simulate", "map", "--design", "8-F", "--families", 6, "--seed", 2, "--out", folder / "data", "--json"
    )
    data = folder / "data" / "simulated.pre"
    run = genomc("map", data, *QUICK, "--out", folder / "run", "--json")
    assert run.exit_code == 0
    return data, json.loads(made.stdout), folder / "run", json.loads(run.stdout)


def test_the_simulated_order_is_found(study):
    _, truth, _, result = study
    [group] = result["groups"]
    assert group["orders"][0]["order"] in (truth["true_order"], truth["true_order"][::-1])
    assert (result["schema_version"], result["converged"], result["seed"], result["unplaced"]) == (
        1,
        True,
        1,
        [],
    )


def test_the_saved_run_agrees_with_the_printed_one(study):
    data, _, run, result = study
    saved = json.loads((run / "result.json").read_text())
    assert saved["groups"] == result["groups"]
    assert [entry["file"] for entry in saved["provenance"]["inputs"]] == ["simulated.pre", "simulated.dat"]
    rows = result["groups"][0]["map"]
    assert pd.read_csv(run / "map.csv")["cm"].tolist() == pytest.approx([row["cm"] for row in rows], abs=1e-5)
    assert read_draws(run / "draws" / "LG1.nc")["posterior"]["order"].shape[::2] == (4, 8)
    for path in run.rglob("*.*"):
        assert str(data.parent).encode() not in path.read_bytes()


def test_the_exports_hold_the_map(study):
    data, _, run, result = study
    expected = [(row["marker"], pytest.approx(row["cm"], abs=0.006)) for row in result["groups"][0]["map"]]
    plink = read_dataset(run / "exports" / "plink.ped")
    assert [(marker.name, marker.cm) for marker in plink.markers] == expected
    assert content(plink) == content(read_dataset(data))
    heading, *lines = (run / "exports" / "mapchart.mct").read_text().strip().splitlines()
    assert (heading, [(line.split()[0], float(line.split()[1])) for line in lines]) == ("group LG1", expected)
    assert (
        list(pd.read_csv(run / "exports" / "rqtl_map.csv")[["marker", "pos"]].itertuples(index=False))
        == expected
    )


def test_the_summary_names_the_order_and_a_finished_run_is_kept(study):
    data, _, run, result = study
    assert " ".join(result["groups"][0]["orders"][0]["order"]) in genomc("map", data, *QUICK).stdout
    refused = genomc("map", data, "--out", run)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "--overwrite" in refused.stderr


def test_a_run_that_did_not_converge_says_so_first(study, tmp_path):
    run = genomc("map", study[0], "--seed", 1, "--max-time", 0.001, "--precision", 1e-5, "--out", tmp_path)
    assert run.exit_code == 3
    assert run.stdout.startswith("NOT CONVERGED")
    assert "<title>NOT CONVERGED" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--markers", "M1,M9"], "--markers: there is no marker 'M9'"),
        (["--framework", "absent.txt"], "absent.txt: no such file"),
        (["--theta-prior", "flat"], "--theta-prior: 'flat' is not adaptive or uniform"),
        (["--error-rate", "0.7"], "--error-rate: 0.7 is out of range"),
        (["--resume"], "--resume: it needs the --out folder"),
    ],
)
def test_bad_options_exit_2(study, options, expected):
    run = genomc("map", study[0], *options)
    assert run.exit_code == 2
    assert expected in run.stderr


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A run with hostile labels, physical positions, two chromosomes, both sexes' maps and a mixed sample."""
    simulation = simulated(
        "full-sib",
        markers=24,
        chromosomes=2,
        length_cm=60,
        children=60,
        alleles=(6, 6),
        shuffle=False,
        error_rate=0,
    )
    dataset = simulation.dataset
    names = [*HOSTILE, *dataset.names[4:]]
    markers = [
        replace(m, name=name, chromosome="@scaffold", bp=1000 * (n + 1))
        for n, (m, name) in enumerate(zip(dataset.markers, names, strict=True))
    ]
    ids = (*dataset.pedigree.ids[:2], *HOSTILE, *dataset.pedigree.ids[6:])
    genotypes = dataset.genotypes.copy()
    genotypes[:, 2] = genotypes[np.arange(24), np.random.default_rng(1).integers(6, 60, 24)]
    dataset = replace(
        dataset, markers=tuple(markers), genotypes=genotypes, pedigree=replace(dataset.pedigree, ids=ids)
    )
    result = build_map(
        dataset, settings=MapSettings(sex_specific=True, seed=1, precision=0.1, threads=1, max_time=20)
    )
    folder = tmp_path_factory.mktemp("awkward")
    save_map(result, folder)
    return result, folder


def test_a_mixed_sample_is_named(awkward):
    dataset = awkward[0].dataset
    assert named(dataset, "too many crossovers") + named(dataset, "too many mistyped genotypes") == [
        {HOSTILE[0]}
    ]


def test_haplotypes_are_the_genotypes_in_phase(awkward):
    result, _ = awkward
    table = haplotypes_table(result).set_index("marker")
    agree = [
        sorted(table.loc[marker, person].split("|")) == call.split("/")
        for marker in table.index
        for person, call in calls(result.dataset, marker).items()
    ]
    assert np.mean(agree) > 0.98
    for group in result.groups:
        recorded = result.dataset.genotypes[group.markers]
        assert (normalise_calls(group.haplotypes[:, :2]) == recorded[:, :2])[recorded[:, :2, 0] >= 0].all()
        for side in range(2):
            assert (group.haplotypes[:, 2:, side, None] == group.haplotypes[:, None, side]).any(axis=2).all()


def test_labels_stay_text_in_every_table(awkward):
    _, folder = awkward
    cells = {
        cell
        for path in folder.rglob("*.csv")
        for row in csv.reader(path.read_text(encoding="utf-8").splitlines())
        for cell in row
    }
    assert {"'=1+1", "'@scaffold"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    assert list(pd.read_csv(folder / "exports" / "allmaps.csv")) == [
        "Scaffold ID",
        "scaffold position",
        "LG",
        "genetic position",
    ]


def test_the_report_in_a_browser(awkward, tmp_path):
    page = open_in_chromium(awkward[1] / "report.html", tmp_path)
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in page
    assert all(
        text in page for text in ("=1+1", "标记", "LG2", "Genetic against physical position", "Female")
    )


def test_a_cross_is_exported_as_rqtl_reads_it(tmp_path):
    origin = simulated("full-sib", markers=6, chromosomes=1, length_cm=50, children=80).inheritance[:, 2:]
    codes = np.array(list("AHB"))[origin.sum(axis=2)]
    codes[0, :5], codes[1, :5] = "-", np.where(codes[1, :5] == "A", "A", "C")
    rows = [["id", *"abcdef"], ["", *"111111"], *([f"i{n}", *row] for n, row in enumerate(codes.T))]
    cross = write(tmp_path, "f2.csv", "\n".join(map(",".join, rows)))
    run = genomc("map", cross, *QUICK, "--out", tmp_path / "run", "--json")
    exported = read_dataset(tmp_path / "run" / "exports" / "rqtl_cross.csv")
    assert content(exported) == content(read_dataset(cross))
    assert list(exported.names) == [row["marker"] for row in json.loads(run.stdout)["groups"][0]["map"]]
