import io

import pandas as pd
import pytest

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.evidence import Call, choose_samples, read_evidence
from tests.mixture.files import EVIDENCE, write

FRAME = pd.read_csv(io.StringIO(EVIDENCE))


def test_peaks_are_read_as_written(tmp_path):
    (sample,) = read_evidence(write(tmp_path, EVIDENCE))
    assert list(sample.loci) == ["D3S1358", "vWA", "AMEL", "TH01", "FGA"]
    assert sample.loci["TH01"] == [Call("6", Allele(6), 520, 187.1), Call("9.3", Allele(9, 3), 480, 202.2)]
    assert (sample.loci["FGA"], sample.dyes["TH01"]) == ([], "Y")


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(line.rstrip(",") for line in EVIDENCE.splitlines()),
        EVIDENCE.replace("TH01", "THO1").replace("vWA", "VWA").replace("AMEL", "AM"),
        EVIDENCE.replace(",", ";").replace(".", ","),
        EVIDENCE.replace("Allele ", "Allele#").replace("Sample Name", "SampleName").replace(",B,", ",Blue,"),
        EVIDENCE.replace(",,,\n", ",N/A,N/A,N/A\n").replace(",14,", ",14.0,"),
        FRAME[sorted(FRAME.columns)].to_csv(sep="\t", index=False),
        "Case 12\n\n" + EVIDENCE.replace("stain,TH01", EVIDENCE.splitlines()[0] + "\nstain,TH01"),
    ],
    ids=[
        "short rows",
        "locus names",
        "decimal commas",
        "headers",
        "N/A",
        "blocks",
        "title and second header",
    ],
)
def test_dialects_give_the_same_sample(tmp_path, text):
    assert read_evidence(write(tmp_path, text)) == read_evidence(write(tmp_path, EVIDENCE))


def test_a_dataframe_and_a_row_for_each_peak_read_the_same(tmp_path):
    loci = read_evidence(write(tmp_path, EVIDENCE))[0].loci
    assert read_evidence(FRAME)[0].loci == loci
    rows = [f"{locus},{c.label},{c.size},{c.height}" for locus, calls in loci.items() for c in calls]
    text = "\n".join(["Marker,Allele,Size,Height", *rows, "FGA"])
    assert read_evidence(write(tmp_path, text))[0].loci == loci


def test_all_faults_are_named_in_one_pass(tmp_path):
    text = (
        EVIDENCE.replace(",15,", ",15 or so,")
        .replace(",640", ",")
        .replace(",520", ',"1,520"')
        .replace("900", "1900")
    )
    with pytest.raises(InputError) as caught:
        read_evidence(write(tmp_path, text + "stain,VWA,B,12,160,80\n,TPOX,B,8,340,99\n"))
    faults = [
        "'15 or so' is not an allele",
        "height of peak '17'",
        "thousands",
        "on line 3",
        "no sample name",
    ]
    assert [problem.line for problem in caught.value.problems] == [2, 3, 5, 7, 8]
    assert all(fault in p.message for fault, p in zip(faults, caught.value.problems, strict=True))


@pytest.mark.parametrize(
    ("height", "other", "value"),
    [("1,520", 80, 1520), ("1.520", 80, 1520), ("1\xa0520", 80, 1520), ("1.520", 80.5, 1.52)],
)
def test_thousands_are_told_from_decimals_by_the_other_heights(tmp_path, height, other, value):
    (sample,) = read_evidence(write(tmp_path, f"Marker;Allele;Height\nTPOX;8;{height}\nTPOX;9;{other}\n"))
    assert sample.loci["TPOX"][0].height == value


def test_reinjections_are_told_apart_by_their_file(tmp_path):
    text = "Sample File,Sample Name,Marker,Allele 1,Height 1\nA1.hid,s,TPOX,8,100\nA2.hid,s,TPOX,8,120\n"
    assert [sample.name for sample in read_evidence(write(tmp_path, text))] == ["A1.hid", "A2.hid"]


def test_samples_are_chosen_by_name_or_unique_prefix_and_never_pooled(tmp_path):
    text = "Sample,Marker,Allele,Height\nA1,TPOX,8,100\nA10,TPOX,8,110\nB7;x,TPOX,8,120\n"
    samples = read_evidence(write(tmp_path, text))
    assert [sample.name for sample in choose_samples(samples, ["A1", "b"])] == ["A1", "B7;x"]
    refusals = {(): "A1\n    A10\n    B7;x", ("A",): "fits 2", ("C",): "no sample", ("B", "B7"): "twice"}
    for wanted, message in refusals.items():
        with pytest.raises(InputError, match=message):
            choose_samples(samples, wanted)
