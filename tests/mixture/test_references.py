import pytest
from hypothesis import given
from hypothesis import strategies as st

from genomc import tables
from genomc.errors import InputError
from genomc.mixture.database import read_database
from genomc.mixture.references import read_genotype, read_references
from tests.mixture.files import REFERENCES, WIDE_REFERENCES, alleles, write

LAYOUTS = [
    REFERENCES,
    REFERENCES.replace(",", ";").replace(".", ",").replace("TH01", "THO1"),
    WIDE_REFERENCES,
    f"```csv\n{WIDE_REFERENCES}```\n",
    "Name;D3S1358;VWA;TH01\nAnn;16/15;17 17;6,9,3\n\nBo;14, 18;16,19;7,9\n",
    "ID,D3S1358,,vWA,,TH01,\nAnn,15,16,17,17,6,9.3\nBo,14,18,16,19,7,9\n",
    "Who,D3S1358_1,D3S1358_2,vWA.1,vWA.2,TH01a,TH01b\nAnn,15,16,17,17,6,9.3\nBo,14,18,16,19,7,9\n",
]


@pytest.mark.parametrize("text", LAYOUTS)
def test_every_layout_gives_the_same_people_to_both_readers(tmp_path, text):
    ann, bo = read_references(write(tmp_path, text))
    assert ann.genotypes == {"D3S1358": alleles("15 16"), "vWA": alleles("17 17"), "TH01": alleles("6 9.3")}
    assert (bo.name, bo.genotypes["TH01"], ann.notes) == ("Bo", alleles("7 9"), {})
    database = read_database(write(tmp_path, text))
    assert [database.reference(index) for index in range(len(database.names))] == [ann, bo]


@pytest.mark.parametrize(
    ("cells", "genotype", "note"),
    [
        (("12", ""), "12 12", "read as a homozygote"),
        (("9,3",), "9.3 9.3", "read as a homozygote"),
        (("3,9",), "3 9", ""),
        (("18", "16", "19"), "16 18 19", "three alleles"),
        (("N/A", "-"), "", ""),
        (("0", "0"), "", ""),
        (("12", "F"), "", "untyped"),
        (("<6", "8"), "", "untyped"),
    ],
)
def test_each_reading_of_a_genotype_is_stated(cells, genotype, note):
    reading = read_genotype("TH01", cells)
    assert (reading.alleles, reading.fault, bool(reading.note)) == (alleles(genotype), None, bool(note))
    assert note in (reading.note or "")


@pytest.mark.parametrize("read", [read_references, read_database])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Ann,VWA,17,18", "line 8: 'Ann' has .* vWA"),
        ("Cy,FGA,14.18,", "line 8: FGA: '14.18' is not an allele"),
        ("Cy,FGA,20 21 22,23", "line 8: FGA has 4 alleles"),
        (",FGA,20,21", "line 8: the row has no sample name"),
        ("Cy,,20,21", "line 8: the row has no marker"),
    ],
)
def test_faults_name_their_line(tmp_path, read, row, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, f"{REFERENCES}{row}\n"))


@pytest.mark.parametrize("read", [read_references, read_database])
@pytest.mark.parametrize("spelling", ["ANN", "Ann.", "\uff21nn"])
def test_a_person_is_not_split_between_two_spellings(tmp_path, read, spelling):
    with pytest.raises(InputError, match=f"'Ann' and '{spelling}' are spelt almost alike"):
        read(write(tmp_path, REFERENCES.replace("Ann,vWA", f"{spelling},vWA")))


def test_two_typed_people_may_differ_only_in_letter_case(tmp_path):
    people = read_references(write(tmp_path, REFERENCES.replace("Bo", "ANN")))
    assert [person.name for person in people] == ["Ann", "ANN"]


def test_one_name_cannot_be_two_people_in_two_files(tmp_path):
    other = write(tmp_path, REFERENCES.replace("15,16", "15,17"), "other.csv")
    with pytest.raises(InputError, match=r"line 2 of table\.csv"):
        read_references(write(tmp_path, REFERENCES), other)


CELLS = st.sampled_from(["", "8", "9.3", "12.0", "OL", "N/A"])
KEYS = st.tuples(st.sampled_from("abcdefg"), st.sampled_from(["TH01", "FGA", "AMEL"]))


@given(st.dictionaries(KEYS, st.tuples(CELLS, CELLS)))
def test_the_database_reader_agrees_with_the_plain_one_across_blocks(tmp_path_factory, rows):
    lines = ["Sample,Marker,Allele1,Allele2", "z,FGA,20,21", *(",".join(k + v) for k, v in rows.items())]
    path = write(tmp_path_factory.mktemp("database"), "\n".join(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_BLOCK_CELLS", 12)
        database = read_database(path)
    fast = {name: database.reference(index).genotypes for index, name in enumerate(database.names)}
    assert fast == {person.name: person.genotypes for person in read_references(path)}
