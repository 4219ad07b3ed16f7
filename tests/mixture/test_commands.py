"""The mixture commands from end to end, starting with the tutorial's own."""

import contextlib
import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from genomc.mixture import read_references
from genomc_cli.main import app
from tests.browser import open_in_chromium
from tests.mixture.files import EVIDENCE, FREQUENCIES, REFERENCES, write

TUTORIAL = (Path(__file__).parents[2] / "docs" / "mixture-tutorial.md").read_text(encoding="utf-8")


def genomc(line, status=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(line, status=0):
    return json.loads(genomc(f"{line} --json", status).stdout, parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def tutorial_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    with contextlib.chdir(folder):
        return folder, [genomc(line).stdout for line in re.findall("^genomc (.*)", TUTORIAL, re.MULTILINE)]


@pytest.fixture
def tutorial(tutorial_run, tmp_path, monkeypatch):
    """What the tutorial printed, in a copy of the folder that it left."""
    monkeypatch.chdir(shutil.copytree(tutorial_run[0], tmp_path / "copy"))
    return tutorial_run[1]


def test_the_tutorial_says_what_it_promises(tutorial, capsys):
    _, checked, weighed, sibling, numbers, unasked, searched, repeated = tutorial
    assert "kit: globalfiler" in checked and "202 profiles" in checked
    assert "more probable if the prosecution" in weighed and "99% bound" in weighed
    assert "donor1 + a sibling of donor2" in sibling
    assert "Contributors: 2" in numbers and "No one was tested" in unasked
    assert re.findall(r"^(\w+) \+", searched, re.MULTILINE)[:2] == ["donor1", "donor2"]
    assert "evidence.csv (evidence): unchanged" in repeated and "Every figure is identical" in repeated
    exec(re.search("```python\n(.*?)```", TUTORIAL, re.DOTALL)[1], {})
    saved = json.loads(Path("run/result.json").read_text())
    assert capsys.readouterr().out.split() == [str(saved["results"][0]["log10_lr"]), "True"]


def test_a_saved_folder_holds_no_path_and_no_uninvolved_genotype(tutorial):
    genomc("search stain case/references.csv --top 3 --out hits")
    for path in [*Path("run").iterdir(), *Path("hits").iterdir()]:
        assert str(Path.cwd().parent).encode() not in path.read_bytes()
    assert "other1" not in "".join(path.read_text() for path in Path("run").glob("*.json"))
    assert re.findall(r"(\w+) <span[^>]*>\(typed\)", Path("run/report.html").read_text(encoding="utf-8")) == [
        "donor1",
        "donor2",
    ]
    assert (
        "(typed)" not in Path("hits/report.html").read_text(encoding="utf-8")
        and not Path("hits/request.json").exists()
    )
    largest, _ = read_references("stain/database_profiles.csv")
    truth = read_references("case/references.csv")[0]
    assert len(largest.genotypes) >= 10 and largest.genotypes.items() <= truth.genotypes.items()


def test_a_rerun_says_when_an_input_or_a_figure_has_changed(tutorial):
    evidence, saved = Path("case/evidence.csv"), Path("run/result.json")
    evidence.write_text(evidence.read_text() + "\n")
    assert "evidence.csv has changed" in genomc("rerun run", 2).stderr
    saved.write_text(saved.read_text().replace('"mcse": 0.', '"mcse": 1.', 1))
    review = as_json("rerun run --allow-changed", 1)["rerun"]
    assert [file["state"] for file in review["inputs"]] == ["changed", "unchanged"]
    assert [line.split()[0] for line in review["differences"]] == ["results[0].mcse"]


def test_two_runs_of_one_stain_share_a_donor(tutorial):
    pairs = as_json("compare run stain")["by_pair"]
    assert max(pairs, key=lambda pair: pair["log10_lr"] or -999)["second"] == "Unknown 2"
    assert "one unknown person is in both" in genomc("compare run stain").stdout


@pytest.fixture
def small(tmp_path, monkeypatch):
    """The options for a four-locus case, in the working folder."""
    monkeypatch.chdir(tmp_path)
    for name, text in {"stain": EVIDENCE, "people": REFERENCES, "local": FREQUENCIES}.items():
        write(tmp_path, text, f"{name}.csv")
    return (
        "mixture stain.csv --contributors 1 --kit globalfiler --threshold 50 --frequencies local.csv --seed 1"
    )


def test_users_text_stays_text_in_the_page_and_in_every_table(small, tmp_path):
    sample = "=1+1<script>console.log(1)</script>"
    write(tmp_path, EVIDENCE.replace("stain", sample), "stain.csv")
    write(tmp_path, REFERENCES.replace("Ann", "<script>").replace("Bo", "=1+1"), "people.csv")
    genomc(
        f"{small} --references people.csv --suspect <script> --suspect =1+1 --case '<img src=x>' --out run"
    )
    cells = [
        cell
        for path in Path("run").glob("*.csv")
        for row in csv.reader(path.read_text().splitlines())
        for cell in row
    ]
    assert {f"'{sample}", "'=1+1"} <= set(cells) and not any(cell.startswith("=") for cell in cells)
    page = open_in_chromium(tmp_path / "run/report.html", tmp_path)
    assert "<script" not in page and "<img" not in page and "The DNA came from &lt;script&gt;." in page
    assert "This supports the defence proposition." in page


def test_odd_references_and_frequencies_give_a_finite_lr_and_are_listed(small, tmp_path):
    write(tmp_path, "Sample,D3S1358,VWA,THO1\nCy,15/16,17,\nDi,15/16,17/21,6/9.3\n", "more.csv")
    result = as_json(f"{small} --references people.csv more.csv")
    rows = {row["suspect"]: row for row in result["results"]}
    assert list(rows) == ["Ann", "Bo", "Cy", "Di"] and all(row["log10_lr"] for row in rows.values())
    assert rows["Cy"]["neutral_loci"] == ["TH01", "FGA"]
    assert "Cy, vWA: one allele is written, and is read as a homozygote." in result["notes"]
    assert ("D3S1358", "Q") in [(entry["locus"], entry["allele"]) for entry in result["floored"]]


def test_a_vanishing_lr_is_finite_and_a_lone_excluding_locus_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    genomc(
        "simulate mixture --proportions 1 --template 9000 --replicates 2 --non-donors 1 --seed 1 --out case"
    )
    people = Path("case/references.csv")
    people.write_text(re.sub("donor1,[^,]*", "donor1,9/10", people.read_text()))
    options = "--sample mixture-1 --sample mixture-2 --contributors 1 --frequencies nist-caucasian --seed 1"
    mistyped, stranger = as_json(
        f"mixture case/evidence.csv --references {people.as_posix()} {options} --out run"
    )["results"]
    assert stranger["log10_lr"] < -310 and mistyped["discordant_loci"] == ["D3S1358"]
    assert "The results at D3S1358 fit donor1 poorly" in Path("run/report.html").read_text(encoding="utf-8")


def test_a_run_that_did_not_converge_says_so_first(small):
    result = genomc(f"{small} --references people.csv --max-time 0 --out run", 3)
    assert result.stdout.startswith("NOT CONVERGED")
    assert re.search(
        "</h1>\n<p[^>]*>The calculation did not converge", Path("run/report.html").read_text(encoding="utf-8")
    )
    assert "--overwrite" in genomc(f"{small} --out run", 2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--contributors two", "as 3, or a range"),
        ("--contributors 7", "from 1 to 6"),
        ("--references people.csv --suspect Zed", "The references are: Ann, Bo"),
        ("--references absent.csv", "absent.csv: cannot be opened"),
        ("--references local.csv", "Expected the columns Sample Name"),
        ("--resume", "needs the --out folder"),
    ],
)
def test_bad_options_exit_2_with_a_way_forward(small, options, message):
    result = genomc(f"{small} {options} --json", 2)
    assert message in result.stderr and not result.stdout


def test_check_reports_on_every_file_even_after_a_fault(small, tmp_path):
    write(tmp_path, FREQUENCIES + "9.0,0.1\n", "twice.csv")
    write(tmp_path, "id,sire,dam\na,0,0\nb,0,0\nc,a,b\n", "herd.csv")
    write(tmp_path, "Dear reader\n", "letter.csv")
    files = as_json("check twice.csv stain.csv people.csv local.csv letter.csv herd.csv", 2)["files"]
    assert [f["kind"] for f in files] == [
        None,
        "evidence",
        "references",
        "allele frequencies",
        None,
        "map data",
    ]
    assert [fault["line"] for file in files for fault in file["faults"]] == [11, None]


def test_check_reads_manifests(small, tmp_path):
    write(tmp_path, "case,files,contributors\na,stain.csv,2\nb,absent.csv,2\nc,stain.csv,two\n", "cases.csv")
    write(tmp_path, "files,references,donors\nstain.csv,people.csv,Ann\n", "study.csv")
    cases, study = as_json("check cases.csv study.csv", 2)["files"]
    assert re.match(
        "line 4: contributors.*no file absent.csv", " ".join(f["message"] for f in cases["faults"])
    )
    assert study["kind"] == "manifest for genomc validate"


def test_the_demo_includes_its_donor_and_not_the_stranger(tmp_path):
    donor, stranger = as_json(f"demo mixture --seed 2 --out '{tmp_path}'")["results"]
    assert donor["log10_lr"] > 6 and stranger["log10_lr"] < 0 and (tmp_path / "report.html").exists()
