import re

import pytest

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.frequencies import read_frequencies
from genomc.mixture.populations import load_populations
from tests.mixture.files import FREQUENCIES, LISTED_FREQUENCIES, STRIDER_CSV, STRIDER_XML, write

TH01 = {Allele(6): 0.25, Allele(9): 0.4, Allele(9, 3): 0.35}


def scaled(factor, suffix=""):
    return re.sub(
        r"(?<=,)(0\.\d+|1$)", lambda m: f"{float(m[0]) * factor:g}{suffix}", FREQUENCIES, flags=re.M
    )


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        (FREQUENCIES, ()),
        (FREQUENCIES.replace(",", ";").replace(".", ",").replace("TH01", "THO1"), ()),
        (FREQUENCIES.replace("Allele", "").replace(",,", ",NA,"), ()),
        (LISTED_FREQUENCIES, ()),
        (scaled(100), ("the values were read as percentages",)),
        (scaled(100, "%"), ("the values were read as percentages",)),
        (scaled(400).partition("N,")[0], ("the values were read as counts",)),
    ],
)
def test_frequencies_percentages_and_counts_agree(tmp_path, text, notes):
    (population,) = read_frequencies(write(tmp_path, text))
    assert population.frequencies["TH01"] == pytest.approx(TH01)
    assert (population.floors["TH01"], population.notes) == (5 / 400, notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FREQUENCIES + "9.0,0.1\n", "line 11: allele '9.0' is the same as '9' on line 3"),
        (FREQUENCIES.replace("0.45", "#REF!"), "line 7: vWA 16: '#REF!' is not a frequency"),
        (FREQUENCIES.replace("0.45", "45"), "the values of vWA sum to 45.55"),
        (FREQUENCIES.replace("9.3", "09-Mar"), "line 4: '09-Mar' is not an allele"),
        (FREQUENCIES.replace("FGA", "VWA"), "two columns are vWA"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_frequencies(write(tmp_path, text))


def test_a_table_that_does_not_sum_to_one_says_what_was_done(tmp_path):
    (population,) = read_frequencies(write(tmp_path, "Allele,TH01,FGA\n6,0.5,\n7,0.6,\n22,,0.7\n"))
    assert population.frequencies == {"TH01": {(6, 0): 0.5 / 1.1, (7, 0): 0.6 / 1.1}, "FGA": {(22, 0): 0.7}}
    assert re.search("rescaled.*only 0.700.*5/722", " ".join(population.notes))


def test_strider_counts_people_and_holds_several_populations(tmp_path):
    path = write(tmp_path, STRIDER_CSV)
    north, south, _ = read_frequencies(path)
    assert south.frequencies["TH01"] == {Allele(6): 0.4, Allele(9, 3): 0.6}
    assert north.sample_sizes == {"D3S1358": 400, "TH01": 400}
    assert read_frequencies(write(tmp_path, STRIDER_XML, "strider.xml")) == [north]
    assert load_populations([f"{path}#south_land"]) == [south]


def test_bundled_populations_are_whole_and_found_by_any_spelling():
    assert [p.name for p in load_populations()] == [
        f"nist-{n}" for n in ("african-american", "asian", "caucasian", "hispanic")
    ]
    (caucasian,) = load_populations(["NIST Caucasian", "nist_caucasian"])
    assert (caucasian.name, caucasian.floors["TH01"]) == ("nist-caucasian", 2.5 / 361)
    for population in load_populations(["nist", "fbi"]):
        assert all(0.97 < sum(locus.values()) < 1 + 1e-9 for locus in population.frequencies.values())
    with pytest.raises(InputError, match="nist-caucasian"):
        load_populations(["martian"])


@pytest.mark.parametrize(
    ("name", "file"),
    [("nist-caucasian", "nist1036_caucasian.csv"), ("fbi-caucasian", "fbi_extended_caucasian.csv")],
)
def test_bundled_populations_equal_the_published_tables(shared, name, file):
    bundled, published = load_populations([name, shared / "mixture/frequencies" / file])
    for locus, frequencies in published.frequencies.items():
        # The NIST table differs from the revised genotypes by one copy at each of these loci.
        slack = 1.01 / 722 if name == "nist-caucasian" and locus in ("D6S1043", "SE33") else 1e-4
        for allele in frequencies.keys() | bundled.frequencies[locus].keys():
            assert abs(bundled.frequencies[locus].get(allele, 0) - frequencies.get(allele, 0)) < slack
