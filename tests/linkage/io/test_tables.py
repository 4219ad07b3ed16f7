"""Spreadsheets and R/qtl crosses."""

import re

import pandas as pd
import pytest

from genomc.linkage import read_dataset, read_framework
from tests.linkage.io.helpers import calls, content, named, parents, refusal, write

PEOPLE = ["a,0,0", "b,0,0", "c,a,b", "d,a,b"]


def table(folder, header, *cells):
    rows = [f"{person},{genotypes}" for person, genotypes in zip(PEOPLE, cells, strict=True)]
    return write(folder, "sheet.csv", "\n".join([f"ID,Sire,Dam,{header}", *rows]))


@pytest.mark.parametrize(
    ("header", "cells", "alleles"),
    [
        ("M", ["120/124", "120/120", "124 | 120", "0/0"], ("120", "124")),
        ("M", ["120 124", "120/120", "120 124", ""], ("120", "124")),
        ("M", ["AG", "aa", "GA", "--"], ("A", "G")),
        ("M", ["A/G", "A/A", "G/A", "NA"], ("A", "G")),
        ("M", ["R", "A", "R", "N"], ("A", "G")),
        ("M", ["H", "A", "h", "-"], ("A", "B")),
        ("M", ["1", "0", "1.0", "NA"], ("A", "B")),
        ("M", ["0/1", "0/0", "1|0", "./."], ("0", "1")),
        ("M", ["12", "11", "21", "00"], ("1", "2")),
        ("M", ["lm", "ll", "lm", "--"], ("l", "m")),
        ("M,M.2", ["98,102", "98,98", "102,98", "0,0"], ("98", "102")),
        ("M.2,M", ["98,102", "98,98", "102,98", "0,0"], ("98", "102")),
        ("M_1,M_2", ["98,102", "98,098", "102,98.0", ","], ("98", "102")),
        ("M_1,M_2", ["9.8E+01,1.02E+02", "98,98", "102,98", "0E+00,0.00"], ("98", "102")),
        ("M", ["1E+00", "0E+00", "1.00", "NA"], ("A", "B")),
        ("Ma,Mb", ["98,102", "98,98", "102,98", ""], ("98", "102")),
        ("M,", ["98,102", "98,98", "102,98", "NA,NA"], ("98", "102")),
        ("M,M", ["98,102", "98,98", "102,98", "-,-"], ("98", "102")),
    ],
)
def test_each_way_of_writing_genotypes(tmp_path, header, cells, alleles):
    low, high = alleles
    expected = {"a": f"{low}/{high}", "b": f"{low}/{low}", "c": f"{low}/{high}"}
    assert content(read_dataset(table(tmp_path, header, *cells)))[1] == {"M": expected}


def test_numbered_markers_are_not_taken_for_allele_columns(tmp_path):
    dataset = read_dataset(table(tmp_path, "SNP_1,SNP_2,SNP_3", "1,0,1", "0,1,1", "1,1,2", "0,0,0"))
    assert dataset.names == ("SNP_1", "SNP_2", "SNP_3")


def test_other_columns_are_listed_and_not_mapped(tmp_path):
    cells = [
        f"{weight},2020-01-0{day},{call},A/G"
        for day, (weight, call) in enumerate([(31.5, "1/2"), (28, "1/1"), (4.25, "1/2"), (37, "1/1")], 1)
    ]
    dataset = read_dataset(table(tmp_path, "weight,birth date,M1,M2", *cells))
    assert dataset.names == ("M1", "M2")
    assert [name for name, _ in dataset.unplaced] == ["weight", "birth date"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1/2", "1/1", "1/2/2", "1/1"], "line 4: '1/2/2' at 'M' is not a genotype"),
        (
            ["2-Jan", "1-Jan", "2-Jan", "14/15"],
            "line 2: '2-Jan' at 'M' is not a genotype. A spreadsheet may have",
        ),
        (["1/2", "1/1", "fail/fail", "1/1"], "line 4: 'fail' at 'M' is unlike the marker's other alleles"),
        (["0", "-1", "1", "-1"], "the codes -1, 0 and 1 have no one meaning"),
    ],
)
def test_cells_that_are_not_genotypes_are_refused(tmp_path, cells, expected):
    assert expected in refusal(table(tmp_path, "M", *cells))


def test_a_workbook_a_dataframe_and_separate_tables_give_the_same(tmp_path):
    path = table(tmp_path, "M1,M2", "A/G,C/T", "A/A,T/T", "A/G,", "A/A,C/T")
    expected, frame = content(read_dataset(path)), pd.read_csv(path)
    frame.to_excel(tmp_path / "sheet.xlsx", index=False, startrow=2)
    pedigree, genotypes = frame[["ID", "Sire", "Dam"]], frame[["ID", "M1", "M2"]][::-1]
    by_marker = (
        genotypes.set_index("ID").T.rename_axis(index="marker", columns=None).assign(chr="4", pos=[10, 20])
    )
    assert content(read_dataset(frame)) == content(read_dataset(tmp_path / "sheet.xlsx")) == expected
    assert content(read_dataset(genotypes, pedigree=pedigree)) == expected
    turned = read_dataset(by_marker, pedigree=write(tmp_path, "ped.txt", "\n".join(PEOPLE).replace(",", " ")))
    assert content(turned) == expected
    assert [(marker.chromosome, marker.bp) for marker in turned.markers] == [("4", 10), ("4", 20)]


F2 = """
    weight,sex,pgm,id,m1,m2,x1
    ,,,,1,1,X
    ,,,,0,12.5,3
    9.1,0,0,f,A,C,H
    8.7,0,1,g,H,D,A
    9.9,1,0,m,B,-,H
    9.4,1,0,n,H,H,A
"""


def test_an_f2_with_dominant_codes_and_the_x(tmp_path):
    dataset = read_dataset(write(tmp_path, "f2.csv", F2))

    def offspring(marker):
        return [calls(dataset, marker).get(person) for person in "fgmn"]

    assert offspring("m1") == ["A/A", "A/B", "B/B", "A/B"]
    assert offspring("m2") == ["B/?", "A/?", None, "A/B"]
    assert offspring("x1") == ["A/B", "B/B", "B/B", "A/A"]
    assert [calls(dataset, "x1")[parents(dataset)[person][0]] for person in "fg"] == ["A/A", "B/B"]
    assert [(m.chromosome, m.cm, m.x_linked) for m in dataset.markers] == [
        ("1", 0, False),
        ("1", 12.5, False),
        ("X", 3, True),
    ]
    assert dataset.certain.sum() == len(dataset.pedigree) - 4
    assert not named(dataset, "heterozygous male")


@pytest.mark.parametrize(
    ("homozygote", "heterozygote"), [("A", "H"), ("AA", "AB"), ("BB", "SB"), ("1", "2"), ("0", "1")]
)
def test_a_backcross_in_each_coding(tmp_path, homozygote, heterozygote):
    text = f"y,m1,m2\n,1,1\n1,{homozygote},{heterozygote}\n2,{heterozygote},NA\n"
    dataset = read_dataset(write(tmp_path, "bc.csv", text))
    sire, dam = parents(dataset)["row 1"]
    assert [calls(dataset, "m1")[person] for person in (sire, dam, "row 1", "row 2")] == [
        "A/A",
        "A/B",
        "A/A",
        "A/B",
    ]


def test_crosses_that_would_be_misread_are_refused(tmp_path):
    assert "Recombinant inbred lines" in refusal(write(tmp_path, "ril.csv", "y,a,b\n,1,1\n1,A,B\n2,B,B\n"))
    assert "line 5: 'Z' at 'm1' is not a genotype" in refusal(
        write(tmp_path, "f2.csv", F2.replace("g,H", "g,Z"))
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.csv", "Marker;cM\nb;10,5\na;0\n"),
        ("f.txt", "a 0\nb 10.5\n"),
        ("f.map", "1 a 0 100\n1 b 10.5 900\n"),
    ],
)
def test_a_framework_with_positions(tmp_path, name, text):
    assert read_framework(write(tmp_path, name, text)) == (("a", "b"), {"a": 0, "b": 10.5})


def test_a_framework_of_names_keeps_its_order(tmp_path):
    assert read_framework(write(tmp_path, "f.txt", "b\n\na\nc\n")) == (("b", "a", "c"), None)


def test_a_crosss_sex_and_direction_may_have_decimal_points(tmp_path):
    pointed = re.sub(r"(?m)^(\s*[\d.]+),(\d),(\d),", r"\1,\2.0,\3.0,", F2)
    assert pointed != F2
    plain, dataset = (read_dataset(write(tmp_path, "f2.csv", text)) for text in (F2, pointed))
    assert (content(dataset), dataset.notes) == (content(plain), plain.notes)


def test_a_position_that_is_no_number_is_reported(tmp_path):
    people = write(tmp_path, "people.txt", "a 0 0\nb 0 0\nc a b\n")
    table = write(tmp_path, "a.csv", "marker,chr,pos,a,b,c\nm1,1,#REF!,0,1,1\nm2,1,20,2,1,1\n")
    dataset = read_dataset(table, pedigree=people)
    assert [marker.bp for marker in dataset.markers] == [None, 20]
    assert "taken as unknown: 'm1'" in dataset.notes[-1]


@pytest.mark.parametrize("order", [(4, 5, 6, 0, 1, 2, 3), (3, 4, 0, 5, 2, 6, 1)])
def test_a_crosss_phenotypes_may_stand_anywhere(tmp_path, order):
    rows = [line.strip().split(",") for line in F2.strip().splitlines()]
    moved = "\n".join(",".join(row[column] for column in order) for row in rows)
    plain, dataset = (read_dataset(write(tmp_path, "f2.csv", text)) for text in (F2, moved))
    assert (content(dataset), dataset.markers) == (content(plain), plain.markers)


def test_a_crosss_marker_without_a_chromosome_is_not_taken_for_a_phenotype(tmp_path):
    path = write(tmp_path, "bc.csv", "y,a,b,c,weight\n,1,1\n1,A,H,H,9.5\n2,H,A,-,8\n")
    assert "line 2: column 4 has a name and genotypes but no chromosome" in refusal(path)
    assert "column 5" not in refusal(path)


@pytest.mark.parametrize(
    ("text", "totals", "pedigree"),
    [
        ("id,sire,dam,M,N\na,0,0,1,0\nb,0,0,1,1\nc,a,b,2,1\n", "Total,,,4,2", None),
        ("marker,a,b,c\nM,1,1,2\nN,0,1,1\n", "TOTAL:,1,2,3", "a 0 0\nb 0 0\nc a b\n"),
        ("y,a,b\n,1,1\n1,A,H\n2,H,A\n", "Sum,,", None),
    ],
)
def test_a_row_of_totals_is_left_out_and_reported(tmp_path, text, totals, pedigree):
    pedigree = pedigree and write(tmp_path, "people.txt", pedigree)
    plain, dataset = (
        read_dataset(write(tmp_path, "a.csv", text + end), pedigree=pedigree) for end in ("", totals)
    )
    assert (content(dataset), dataset.pedigree.ids) == (content(plain), plain.pedigree.ids)
    assert "row of totals" in dataset.notes[-1]


def test_a_crosss_column_of_remarks_is_listed_and_not_mapped(tmp_path):
    remarked = F2.replace("x1\n", "x1,remark\n", 1)
    remarked = re.sub(r"(?m),(X|3|H|A)$", r",\1,checked", remarked)
    plain, dataset = (read_dataset(write(tmp_path, "f2.csv", text)) for text in (F2, remarked))
    assert (content(dataset), dataset.markers) == (content(plain), plain.markers)
    assert [name for name, _ in dataset.unplaced] == ["remark"]
