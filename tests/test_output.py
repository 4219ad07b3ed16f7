import pandas as pd
import pytest

from genomc import output
from genomc.errors import InputError


def save(folder, name, **options):
    with output.result_folder(folder, {"name": name}, **options) as staging:
        output.write_text(staging / name, name)


def test_a_finished_run_is_replaced_only_on_request_and_other_files_stay(tmp_path):
    save(tmp_path, "old.csv")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        save(tmp_path, "new.csv")
    save(tmp_path, "new.csv", overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {"new.csv", "notes.txt", "result.json"}


def test_a_failed_write_leaves_the_earlier_run_whole(tmp_path):
    def fail():
        with output.result_folder(tmp_path, {}, overwrite=True) as staging:
            output.write_text(staging / "old.csv", "half")
            raise OSError("disk full")

    save(tmp_path, "old.csv")
    with pytest.raises(OSError, match="disk full"):
        fail()
    assert output.read_result(tmp_path)["name"] == (tmp_path / "old.csv").read_text() == "old.csv"


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    output.write_csv(tmp_path / "t.csv", pd.DataFrame({"=name": ["=1+1", "-1.5"], "lr": [-2.0, 3.0]}))
    assert (tmp_path / "t.csv").read_text() == "'=name,lr\n'=1+1,-2.0\n-1.5,3.0\n"


def test_json_is_strict():
    with pytest.raises(ValueError, match="JSON compliant"):
        output.to_json({"lr": float("inf")})
