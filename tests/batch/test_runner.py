import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from genomc.batch.runner import Job, Schedule, open_batch, run_jobs
from genomc.errors import InputError
from tests.batch.toy import work


def jobs(**fates):
    return [Job(name, "mixture", {"fate": fate}) for name, fate in fates.items()]


def calls(folder):
    return {path.stem: len(path.read_text()) for path in folder.glob("*.calls")}


def test_no_kind_of_failure_costs_another_case(tmp_path):
    batch = jobs(a="dies", b="fine", c="bad input", d="dies once", e="bug", f="stuck", g="fine")
    batch += [Job("h", "map", {"x": "nan"}), Job("i", "map", {}, fault="line 9: no files.")]
    outcomes = run_jobs(batch, work, tmp_path, 1, Schedule(2))
    assert [outcome.status for outcome in outcomes] == [
        "failed", "converged", "refused", "converged", "failed", "not converged", "converged", "failed",
        "refused",
    ]  # fmt: skip
    assert outcomes[2].message == "stain.csv: no peaks."
    assert str(tmp_path) not in outcomes[4].message
    assert calls(tmp_path) == dict.fromkeys("bcefgh", 1) | {"a": 2, "d": 2}


def test_only_what_changed_or_failed_runs_again(tmp_path):
    evidence = tmp_path / "stain.csv"
    evidence.write_text("before")
    batch = [*jobs(same="fine", bad="bad input", option="fine"), Job("file", "mixture", {}, (evidence,))]
    first = run_jobs(batch, work, tmp_path, 1, Schedule(1))
    evidence.write_text("after")
    batch[2] = Job("option", "mixture", {"x": 2})
    second = run_jobs(batch[::-1], work, tmp_path, 1, Schedule(2))[::-1]
    assert calls(tmp_path) == {"same": 1, "bad": 2, "option": 2, "file": 2}
    assert [x.result.get("seed") for x in first] == [x.result.get("seed") for x in second]
    assert len({x.result.get("seed") for x in first}) == 4


def test_a_folder_keeps_its_seed_and_its_command(tmp_path):
    seed = open_batch(tmp_path, "batch", None)
    assert open_batch(tmp_path, "batch", None) == seed
    for command, other in (("batch", seed + 1), ("validate", None)):
        with pytest.raises(InputError, match="give --overwrite"):
            open_batch(tmp_path, command, other)
    assert open_batch(tmp_path, "batch", 7, overwrite=True) == 7


def test_a_killed_batch_leaves_no_worker_and_resumes(tmp_path):
    script = (
        "import sys; from tests.batch.test_runner import *\n"
        "run_jobs(jobs(a='fine', b='slow', c='fine'), work, Path(sys.argv[1]), 1, Schedule(1))"
    )
    parent = subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[2])
    while not calls(tmp_path).get("b") and parent.poll() is None:
        time.sleep(0.05)
    workers = psutil.Process(parent.pid).children()
    parent.kill()
    parent.wait()
    assert workers
    assert all(x.status() == psutil.STATUS_ZOMBIE for x in psutil.wait_procs(workers, timeout=3)[1])
    outcomes = run_jobs(jobs(a="fine", b="slow", c="fine"), work, tmp_path, 1, Schedule(1))
    assert {outcome.status for outcome in outcomes} == {"converged"}
    assert calls(tmp_path) == {"a": 1, "b": 2, "c": 1}


def test_a_cluster_that_loses_a_worker_gives_the_local_results(tmp_path):
    distributed = pytest.importorskip("distributed")
    batch = jobs(a="fine", b="dies once", c="bad input", d="fine")
    (tmp_path / "local").mkdir()
    local = run_jobs(batch, work, tmp_path / "local", 1, Schedule(1))
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path / "dask",
    ) as cluster:
        remote = run_jobs(batch, work, tmp_path, 1, Schedule(scheduler=cluster.scheduler_address))
    assert [(x.status, x.result) for x in remote] == [(x.status, x.result) for x in local]
    assert calls(tmp_path)["b"] == 2
