"""LINKAGE, CRI-MAP, MERLIN and PLINK, each on the same small family."""

import pytest

from genomc.linkage import read_dataset
from genomc.linkage.output.formats import write_linkage, write_plink
from tests.linkage.io.helpers import calls, content, parents, refusal, simulated, write

FAMILY = (
    {"3": ("1", "2"), "4": ("1", "2")},
    {"A": {"1": "1/2", "2": "1/3", "3": "2/3", "4": "1/1"}, "B": {"1": "1/2", "2": "2/2", "4": "1/2"}},
)
DAT = """
    3 0 0 5 << loci, risk locus, sex-linked, program
    0 0.0 0.0 0
    1 3 2
    3 3 # A
    0.2 0.3
    0.5
    1 2 # disease
    0.99 0.01
    2
    0 0 1
    0 0.5 1
    3 2 << ALLELE NUMBERS, NO. OF ALLELES Locus B
    0.4 0.6 << GENE FREQUENCIES
    0 0
    0.1 0.1
    1 0.1 0.45
"""
PRE = """
    f 1 0 0 1  2 1  1 1  1 2
    f 2 0 0 2  1 3  1 1  2 2
    f 3 1 2 1  3 2  2 2  0 0
    f 4 1 2 2  1 1  2 1  1 2
"""
POST = """
    f 1 0 0 3 0 0 1 1  2 1  1 1  1 2  Ped: f  Per: 1
    f 2 0 0 3 0 0 2 0  1 3  1 1  2 2  Ped: f  Per: 2
    f 3 1 2 0 4 4 1 0  3 2  2 2  0 0  Ped: f  Per: 3
    f 4 1 2 0 0 0 2 0  1 1  2 1  1 2  Ped: f  Per: 4
"""
GEN = "1 2\nA\nB\nf 4\n3 2 1 1 3 2\n0 0 4 2 1 0 1 1 1 2\n1 0 0 1 2 1 1 2\n2 0 0 3\n1 3 2 2\n"
MERLIN = {
    "m.dat": "A disease\nM A\nS2 old\nM B\nE END-OF-DATA\n",
    "m.ped": "f 1 . . m 1 2/ 1 9 9 1/2\nf 2 . . f 1 1/3 9 9 2 2\n"
    "f 3 1 2 1 x 3 2 9 9 ?/?\nf 4 1 2 2 2 1 1 9 9 1 2\nend\n",
    "m.freq": "M A\nF 0.2 0.3\nF 0.5\nM B\nA 2 0.6\nA 1 0.4\n",
    "m.map": "CHR MARKER POS\n7 B 1.5\n7 A 12\n",
}


@pytest.mark.parametrize(
    ("name", "text"), [("fam.pre", PRE), ("fam.ped", "FID IID PAT MAT SEX" + PRE), ("fam.ped", POST)]
)
def test_linkage(tmp_path, name, text):
    pedigree, parameters = write(tmp_path, name, text), write(tmp_path, "fam.dat", DAT)
    for given in ([pedigree], [parameters], [parameters, pedigree]):
        dataset = read_dataset(given)
        assert content(dataset) == FAMILY
        assert dataset.markers[0].frequencies == pytest.approx((0.2, 0.3, 0.5))
        assert set(dataset.sources) == {pedigree, parameters}


def test_loops_that_makeped_broke_are_rejoined(tmp_path):
    write(tmp_path, "loop.dat", "1 0 0 5\n0 0 0 0\n1\n3 2 # A\n0.5 0.5\n")
    rows = """
        1 1 0 0 3 0 0 1 1 1 2
        1 2 0 0 3 0 0 2 0 1 2
        1 3 1 2 5 4 4 1 0 1 2
        1 4 1 2 0 0 0 2 2 1 1
        1 5 3 6 0 0 0 2 0 1 1
        1 6 0 0 5 0 0 2 2 1 1
    """
    dataset = read_dataset(write(tmp_path, "loop.ped", rows))
    assert parents(dataset)["5"] == ("3", "4")
    assert dataset.pedigree.loops == 1


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "3 2  2 2  0 0",
            "3 2  2 2  0",
            "fam.pre: line 3: the row has 10 fields, but the 3 loci of fam.dat need 11",
        ),
        ("3 2  2 2  0 0", "3 2  2 2  0 0 1 1", "line 3: the row has 13 fields"),
        (
            "3 2  2 2",
            "4 2  2 2",
            "line 3: '3' of family 'f' has allele '4' at 'A', where fam.dat declares alleles 1 to 3",
        ),
        ("f 4 1 2 2", "f 4 1 2 7", "line 4: the sex of '4' is '7'"),
        ("f 4 1 2", "f 4 1 9", "line 4: dam '9' of '4' of family 'f' has no row"),
        ("0.4 0.6", "0.4 0.9", "fam.dat: line 13: the allele frequencies of 'B' sum to 1.3"),
        ("3 3 # A", "3 4 # A", "fam.dat: line 7: expected 4 numbers for the allele frequencies of 'A'"),
    ],
)
def test_linkage_faults(tmp_path, old, new, expected):
    write(tmp_path, "fam.dat", DAT.replace(old, new))
    assert expected in refusal(write(tmp_path, "fam.pre", PRE.replace(old, new)))


def test_a_missing_companion_is_asked_for(tmp_path):
    assert "put fam.dat beside it" in refusal(write(tmp_path, "fam.pre", PRE))
    assert "holds no genotypes" in refusal(write(tmp_path, "other.dat", DAT))
    assert "no such file" in refusal(tmp_path / "absent.gen")


def test_crimap_puts_the_mother_first_and_ignores_line_breaks(tmp_path):
    dataset = read_dataset(write(tmp_path, "chr1.gen", GEN))
    assert content(dataset) == FAMILY
    assert dict(zip(dataset.pedigree.ids, dataset.pedigree.sex, strict=True)) == {
        "1": 1,
        "2": 2,
        "3": 1,
        "4": 2,
    }


def test_a_half_call_keeps_its_known_allele(tmp_path):
    dataset = read_dataset(write(tmp_path, "chr1.gen", GEN.replace("1 3 2 2\n", "0 3 2 2\n")))
    assert calls(dataset, "A")["2"] == "3/?"
    assert dataset.penetrance(0)[dataset.pedigree.ids.index("2")].tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GEN[:-4], "line 9: the file ends before the last allele of '2'"),
        (GEN + "g 1\n", "line 10: the file goes on"),
    ],
)
def test_crimap_faults(tmp_path, text, expected):
    assert expected in refusal(write(tmp_path, "chr1.gen", text))


def test_merlin(tmp_path):
    for name, text in MERLIN.items():
        write(tmp_path, name, text)
    dataset = read_dataset(tmp_path / "m.ped")
    assert content(dataset) == FAMILY
    assert [(m.chromosome, m.cm, m.frequencies) for m in dataset.markers] == [
        ("7", 12, pytest.approx((0.2, 0.3, 0.5))),
        ("7", 1.5, pytest.approx((0.4, 0.6))),
    ]


def test_plink_binary_matches_the_example_in_its_specification(tmp_path):
    (tmp_path / "p.bed").write_bytes(bytes([0x6C, 0x1B, 0x01, 0xDC, 0x0F, 0xE7, 0x0F, 0x6B, 0x01]))
    write(tmp_path, "p.bim", "1 snp1 0 1 G A\n1 snp2 0 2 1 2\n1 . 0 3 A C\n")
    write(tmp_path, "p.fam", "".join(f"{f} 1 0 0 1 0\n{f} 2 0 0 2 0\n{f} 3 1 2 1 2\n" for f in "12"))
    dataset = read_dataset(tmp_path / "p.bed")
    assert calls(dataset, "snp1") == {"1:1": "G/G", "1:2": "A/A", "2:1": "A/A", "2:2": "A/A", "2:3": "A/A"}
    assert calls(dataset, "1:3") == {"1:1": "C/C", "1:2": "A/C", "1:3": "A/C", "2:3": "A/A"}
    write(tmp_path, "p.bim", "1 snp1 0 1 G A\n")
    assert "its size does not fit" in refusal(tmp_path / "p.bed")


@pytest.mark.parametrize(("writer", "suffix"), [(write_linkage, ".pre"), (write_plink, ".ped")])
def test_written_files_read_back(tmp_path, writer, suffix):
    dataset = simulated("str", markers=12).dataset
    writer(dataset, tmp_path / "data")
    assert content(read_dataset(tmp_path / f"data{suffix}")) == content(dataset)


def test_files_of_one_pedigree_are_merged(tmp_path):
    dataset = simulated("8-M").dataset
    write_linkage(dataset.select([0, 1, 2]), tmp_path / "left")
    write_linkage(dataset.select([3, 4, 5, 6, 7]), tmp_path / "right")
    assert content(read_dataset(sorted(tmp_path.iterdir()))) == content(dataset)
    write_linkage(simulated("8-M", seed=2).dataset, tmp_path / "other")
    assert "other parents or another sex in other.pre" in refusal(
        tmp_path / "left.pre", tmp_path / "other.pre"
    )


def test_markers_are_chosen_by_list_or_file_in_any_spelling(tmp_path):
    data = write(tmp_path, "chr1.gen", GEN.replace("A\n", "'Loc_A\n"))
    for markers in (
        ["loc a"],
        "LOCA,",
        write(tmp_path, "a.txt", "'Loc_A\n"),
        write(tmp_path, "a.csv", "n,Marker\n1,loca\n"),
    ):
        assert read_dataset(data, markers=markers).names == ("'Loc_A",)
    assert "there is no marker 'C'" in refusal(data, markers="B,C")
