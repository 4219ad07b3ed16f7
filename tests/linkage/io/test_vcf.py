import gzip

import numpy as np
import pytest

from genomc.linkage import read_dataset, screen_dataset
from tests.linkage.io.helpers import calls, content, named, parents, refusal, write

PEDIGREE = "id,mother,father,sex\nson,mum,dad,M\ngirl,mum,dad,F\n"


def vcf(folder, *records, samples="dad mum son girl", pedigree=PEDIGREE):
    lines = [f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}", *records]
    write(folder, "calls_ped.csv", pedigree)
    return write(
        folder,
        "calls.vcf",
        "##fileformat=VCFv4.2\n" + "".join("\t".join(line.split()) + "\n" for line in lines),
    )


def likelihoods(dataset, marker, person):
    return dataset.penetrance(marker)[dataset.pedigree.labels.index(person)]


def test_plain_calls_packed_or_not(tmp_path):
    path = vcf(tmp_path, "1 100 rs1 A G,T . PASS . GT:DP 0/1:9 2|0:8 1/.:3 ./.")
    (tmp_path / "calls.vcf.gz").write_bytes(gzip.compress(path.read_bytes()))
    dataset = read_dataset(path)
    assert calls(dataset, "rs1") == {"dad": "A/G", "mum": "A/T", "son": "G/?"}
    assert parents(dataset) == {"son": ("dad", "mum"), "girl": ("dad", "mum")}
    assert dataset.likelihoods == (None,)
    assert content(read_dataset([tmp_path / "calls.vcf.gz", tmp_path / "calls_ped.csv"])) == content(dataset)


def test_pl_gl_and_ad_become_likelihoods(tmp_path):
    records = [
        "1 1 pl A G . . . GT:AD:PL 0/0:9,0:0,3,30 0/1:5,5:50,0,50 1/1 ./.:.:.",
        "1 2 gl A G . . . GL -1,0,-2 0,0,0 . -5,-5,0",
        "1 3 ad A G . . . GT:AD 0/0:2,0 0/1:3,1 ./.:0,0 1/1:0,30",
    ]
    dataset = read_dataset(vcf(tmp_path, *records))
    assert likelihoods(dataset, 0, "dad") == pytest.approx([1, 10**-0.3, 0.001])
    assert likelihoods(dataset, 0, "son") == pytest.approx([0, 0, 1])
    assert likelihoods(dataset, 0, "girl").tolist() == likelihoods(dataset, 2, "son").tolist() == [1, 1, 1]
    assert likelihoods(dataset, 1, "dad") == pytest.approx([0.1, 1, 0.01])
    assert likelihoods(dataset, 2, "mum") == pytest.approx(
        np.array([0.99**3 * 0.01, 0.5**4, 0.01**3 * 0.99]) / 0.5**4
    )
    assert calls(dataset, "pl") == {"mum": "A/G", "son": "G/G"}


def test_replicate_samples_are_pooled(tmp_path):
    pedigree = "SampleID,IndividualID,Mother,Father,Family\nd1,1,,,\nd2,1,,,\nm,2,,,\nk,3,2,1,F\n"
    records = ["1 1 a A G . . . PL 0,10,40 20,0,20 0,9,9 0,9,9", "1 2 b A G . . . GT 0/0 0/1 0/1 0/1"]
    dataset = read_dataset(vcf(tmp_path, *records, samples="d1 d2 m k", pedigree=pedigree))
    assert likelihoods(dataset, 0, "1") == pytest.approx([0.1, 1, 1e-5])
    assert calls(dataset, "b") == {"2": "A/G", "3": "A/G"}
    assert parents(dataset) == {"3": ("1", "2")}


def test_every_record_is_placed_or_listed(tmp_path):
    records = [
        "2 10 . A G . . . GT 0/1 0/0 0/1 0/0",
        "2 10 . A C . . . GT 0/1 0/0 0/1 0/0",
        "2 20 . A G . . . GT ./. ./. ./. ./.",
        "2 30 . A G . . . GT 0/0 1/1 0/1 0/1",
        "2 40 . A G . q10 . GT 0/1 0/0 0/1 0/0",
        "2 50 . A . . . . GT 0/0 0/0 0/0 0/0",
        "chrY 60 . A G . . . GT 1 . 1 .",
    ]
    dataset = screen_dataset(read_dataset(vcf(tmp_path, *records)))
    assert dataset.names == ("2:10", "2:10#2")
    assert dict(dataset.unplaced) == {
        "2:20": "no genotypes",
        "2:30": "no informative parent",
        "2:40": "failed the file's filter q10",
        "2:50": "no alternative allele",
        "chrY:60": "on the Y chromosome or mitochondrial",
    }


def test_males_have_one_allele_on_the_x(tmp_path):
    dataset = read_dataset(
        vcf(tmp_path, "chrX 1 x A G . . . GT:PL 1:40,0 0/1:40,0,40 0/0:0,3,20 0/1:40,0,40")
    )
    assert dataset.markers[0].x_linked
    assert likelihoods(dataset, 0, "dad") == pytest.approx([1e-4, 0, 1])
    assert likelihoods(dataset, 0, "son") == pytest.approx([1, 0, 0.01])


def test_samples_outside_the_pedigree_are_named(tmp_path):
    dataset = read_dataset(vcf(tmp_path, "1 1 a A G . . . GT 0/1 0/0 0/1 0/0", samples="dad mum SON blank"))
    assert calls(dataset, "a") == {"dad": "A/G", "mum": "A/A", "son": "A/G"}
    assert named(dataset, "sample without a pedigree") == [{"blank"}]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("1 1 a A G . . . GT 0/1 0/0 0/1", "line 3: the record has 12 tab-separated columns"),
        (
            "1 1 a A G . . . GT 0/1 0/0 0/2 0/0",
            "line 3: the genotype '0/2' does not fit the record's 2 alleles",
        ),
        ("1 1 a A G . . . GT 0/1 0/0 0/0/1/1 0/0", "polyploid"),
        ("1 1 a A G . . . PL 0,1,2 0,1,2 0,1,2,3 0,1,2", "PL is '0,1,2,3'"),
        ("1 1 a A G . . . GL 0,-1,-2 0,-1,nan . .", "GL is '0,-1,nan'"),
        ("1 x a A G . . . GT 0/1 0/0 0/1 0/0", "POS is 'x'"),
    ],
)
def test_faulty_records(tmp_path, record, expected):
    assert expected in refusal(vcf(tmp_path, record))


def test_a_vcf_needs_its_own_pedigree(tmp_path):
    path = vcf(tmp_path, "1 1 a A G . . . GT 0/1 0/0", samples="s1 s2")
    assert "none of its ids" in refusal(path)
    (tmp_path / "calls_ped.csv").unlink()
    assert "Give --pedigree" in refusal(path)


@pytest.mark.parametrize("spelling", ["DAD", "dad.", "\uff44ad"])
def test_a_replicate_whose_id_is_spelt_differently_is_not_taken_for_another_person(tmp_path, spelling):
    pedigree = f"sample,id,dam,sire\nd1,{spelling},,\nd2,dad,,\nm,mum,,\nk,kid,mum,dad\n"
    path = vcf(tmp_path, "1 2 b A G . . . GT 0/1 0/1 0/1 0/1", samples="d1 d2 m k", pedigree=pedigree)
    assert f"line 2: '{spelling}' has no relatives, and is spelt almost like 'dad' on line 3" in refusal(path)
