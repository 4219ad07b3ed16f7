import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genomc.linkage import read_dataset
from genomc.linkage.pedigree import FEMALE, MALE, UNKNOWN_SEX
from tests.linkage.io.helpers import calls, content, named, parents, refusal, write

HEADER = "id,sire,dam,sex,M1\n"
COUSINS = [
    "a,0,0,M,1/2",
    "b,0,0,F,3/4",
    "c,a,b,M,1/3",
    "d,a,b,F,2/4",
    "e,0,0,F,5/5",
    "f,0,0,M,6/6",
    "g,c,e,M,1/5",
    "h,f,d,F,4/6",
    "i,g,h,F,1/4",
]


def sheet(folder, *rows):
    return write(folder, "herd.csv", HEADER + "\n".join(rows))


@given(st.permutations(COUSINS))
def test_rows_may_come_in_any_order(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("rows")
    dataset = read_dataset(sheet(folder, *rows))
    assert content(dataset) == content(read_dataset(sheet(folder, *COUSINS)))
    assert (dataset.pedigree.parents.max(axis=1) < np.arange(9)).all()
    assert dataset.pedigree.loops == 1


def test_all_faults_are_reported_together_with_lines_and_names(tmp_path):
    message = refusal(
        sheet(tmp_path, "a,0,0,F,1/2", "b,0,0,F,1/2", "b,0,0,F,1/1", "c,a,b,M,1/1", "d,0,x,M,1/1")
    )
    assert message.splitlines() == [
        "herd.csv: 3 problems",
        "  line 4: the id 'b' is already used on line 3. Give each person one row.",
        "  line 5: sire 'a' of 'c' is recorded as female on line 2. Are the sire and dam columns swapped?",
        "  line 6: dam 'x' of 'd' has no row. Add one, or write 0 for an unknown parent.",
    ]


@pytest.mark.parametrize(
    ("rows", "cycle"),
    [
        (["a,a,m,M,1/2"], "'a' → 'a'"),
        (["a,c,m,M,1/2", "b,a,m,M,1/2", "c,b,m,M,1/2"], "'a' → 'b' → 'c' → 'a'"),
    ],
)
def test_a_person_who_is_their_own_ancestor_is_named(tmp_path, rows, cycle):
    assert f"own ancestor (parent → child: {cycle})" in refusal(sheet(tmp_path, *rows, "m,0,0,F,1/1"))


def test_children_of_one_known_parent_are_half_siblings(tmp_path):
    dataset = read_dataset(sheet(tmp_path, "x,0,m,M,1/2", "y,,m,F,1/1", "m,0,0,F,1/3"))
    assert parents(dataset) == {"x": ("sire of x", "m"), "y": ("sire of y", "m")}
    assert calls(dataset, "M1") == {"x": "1/2", "y": "1/1", "m": "1/3"}
    assert dataset.pedigree.added.sum() == 2


def test_a_plant_may_be_selfed_or_be_both_sire_and_dam(tmp_path):
    dataset = read_dataset(sheet(tmp_path, "p,,,,1/2", "q,,,,3/4", "s,p,p,,1/1", "t,p,q,,1/3", "u,q,p,,2/4"))
    assert parents(dataset) == {"s": ("p", "p"), "t": ("p", "q"), "u": ("q", "p")}
    assert (dataset.pedigree.sex == UNKNOWN_SEX).all()
    assert not dataset.findings


def test_a_parent_of_several_needs_no_row_but_a_misspelt_one_is_refused(tmp_path):
    dataset = read_dataset(sheet(tmp_path, "m,,,F,1/2", "x,bull,m,,1/3", "y,bull,m,,2/4"))
    assert parents(dataset) == {"x": ("bull", "m"), "y": ("bull", "m")}
    assert named(dataset, "parent without a row") == [{"bull"}]
    assert "sire 'bull' of 'x' has no row" in refusal(
        sheet(tmp_path, "bul,,,M,1/2", "x,bull,,,1/3", "y,bull,,,2/4")
    )


def test_a_parent_is_found_in_another_case_or_with_a_decimal_point(tmp_path):
    dataset = read_dataset(sheet(tmp_path, "Bull,0.0,0.0,1.0,1/2", "7,,,2.0,1/1", "x,BULL,7.0,,1/2"))
    assert parents(dataset) == {"x": ("Bull", "7")}


@pytest.mark.parametrize(("male", "female"), [("1", "2"), ("1", "0"), ("0", "1"), ("Male", "f")])
def test_sex_codes_are_read_from_the_parents(tmp_path, male, female):
    dataset = read_dataset(sheet(tmp_path, f"a,,,{male},1/2", f"b,,,{female},1/2", f"c,a,b,{female},1/2"))
    assert dataset.pedigree.sex.tolist() == [MALE, FEMALE, FEMALE]


def test_one_family_in_two_pieces_and_a_factorial_cross(tmp_path):
    founders = [f"{name},,,,1/2" for name in "abcdxy"]
    dataset = read_dataset(
        sheet(tmp_path, *founders, *(f"{s}{d},{s},{d},,1/2" for s, d in ("ac", "ad", "bc", "bd", "xy")))
    )
    assert [people.size for people in dataset.pedigree.components] == [8, 3]
    assert dataset.pedigree.loops == 1


def test_ids_may_repeat_between_families(tmp_path):
    rows = [f"{family},{row}" for family in "AB" for row in ("1,,,1/2", "2,,,1/1", "3,1,2,1/2")]
    dataset = read_dataset(write(tmp_path, "two.csv", "\n".join(["family,id,father,mother,M1", *rows])))
    assert parents(dataset) == {"A:3": ("A:1", "A:2"), "B:3": ("B:1", "B:2")}


def test_a_table_copied_out_of_markdown_gains_no_person(tmp_path):
    fenced = write(tmp_path, "fenced.csv", "```csv\n" + HEADER + "\n".join([*COUSINS, "```"]))
    assert read_dataset(fenced).pedigree.ids == read_dataset(sheet(tmp_path, *COUSINS)).pedigree.ids
