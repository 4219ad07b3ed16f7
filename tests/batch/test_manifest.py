import pytest

from genomc.batch.manifest import read_manifest
from genomc.errors import InputError


def read(tmp_path, text, **defaults):
    (tmp_path / "cases.csv").write_text(text)
    return read_manifest(tmp_path / "cases.csv", defaults)


def test_cells_become_options_and_files_are_found_from_the_manifest(tmp_path):
    for name in ("lab.toml", "dogs.ped", "dogs.dat"):
        (tmp_path / name).touch()
    mixture, dogs = read(
        tmp_path,
        "Case;Evidence;Sample;Contributors;Profile;FST;Sex-specific;Max time;Note\n"
        '../a b;x.csv;"r1;4 | r2";2-3;lab.toml|paper;0,03;;;anything\n'
        ";dogs.ped;;;;;Yes;5;\n",
        max_time=60,
    )
    assert (mixture.name, mixture.command, mixture.fault) == ("_a_b", "mixture", None)
    assert mixture.options == {
        "files": [tmp_path / "x.csv"],
        "sample": ["r1;4", "r2"],
        "contributors": [2, 3],
        "profile": [tmp_path / "lab.toml", "paper"],
        "fst": 0.03,
        "max_time": 60,
    }
    assert (dogs.name, dogs.command) == ("dogs", "map")
    assert dogs.options == {"files": [tmp_path / "dogs.ped"], "sex_specific": True, "max_time": 5}
    assert tmp_path / "dogs.dat" in dogs.inputs


def test_a_bad_row_spoils_only_itself(tmp_path):
    jobs = read(tmp_path, "case,files,contributors,one group\na,x,02-Apr,\nb,x,2,yes\nc,,2,\nd,x,2.0,\n")
    assert [job.fault for job in jobs] == [
        "cases.csv: line 2: contributors is '02-Apr'. Give a number, or a range such as 2-4.",
        "cases.csv: line 3: a mixture has no option one_group. Empty that cell.",
        "cases.csv: line 4: the case has no files. Name them.",
        None,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("files,contributers\nx,2\n", "Did you mean contributors"),
        ("files,evidence\nx,y\n", "two columns give files"),
        ("case,files\nA,x\na,y\n", "line 3: the case on line 2 is also called 'a'"),
        ("case,files\n", "it has 0 cases"),
    ],
)
def test_a_fault_of_the_whole_manifest_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
