import json
import os

from typer.testing import CliRunner

from genomc_cli.main import app


def toy_demo(folder, seed, *, overwrite):
    return {"converged": folder.name == "map", "seed": seed, "process": os.getpid()}, folder.name


def test_both_demos_run_at_once_and_either_can_fail_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("genomc_cli.demo._DEMOS", {"mixture": toy_demo, "map": toy_demo})
    done = CliRunner().invoke(app, ["demo", "--out", str(tmp_path), "--seed", "5", "--json"])
    result = json.loads(done.stdout)
    assert (done.exit_code, result["converged"]) == (3, False)
    assert [result[job]["converged"] for job in ("mixture", "map")] == [False, True]
    assert result["mixture"]["seed"] == result["map"]["seed"] == 5
    assert result["mixture"]["process"] != result["map"]["process"]
