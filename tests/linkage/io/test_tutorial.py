import re
import shlex
from pathlib import Path

import pytest

from genomc.linkage import read_dataset
from tests.linkage.io.helpers import write
from tests.linkage.io.test_command import genomc

pytestmark = pytest.mark.xdist_group("numba")

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("map-tutorial.md", "sh")).splitlines():
        run = genomc(*shlex.split(line)[1:])
        assert run.exit_code == 0, f"{line}\n{run.output}"
    [program] = blocks("map-tutorial.md", "python")
    exec(program, {})
    assert Path("from_python/map.csv").read_text() == Path("run/map.csv").read_text()


def test_the_example_files_are_read(tmp_path):
    examples = [
        read_dataset(write(tmp_path, "example.csv", text)) for text in blocks("map-formats.md", "text")
    ]
    assert [dataset.names for dataset in examples] == [("D1M3", "D1M75", "DXM64"), ("BM1824", "INRA23")]
