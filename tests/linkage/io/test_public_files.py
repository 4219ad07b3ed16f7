"""Every public data set is read as its README describes it, or refused for a true reason."""

import pytest

from genomc.linkage import check_dataset, read_dataset, screen_dataset
from tests.linkage.io.helpers import calls, named, parents, refusal

# Rows, markers, X-linked markers.
SIZES = {
    **{
        f"ceph_marshfield/{kind}/map{number}.gen": (138, markers, 254 * (number == 23))
        for kind in ("clean", "raw")
        for number, markers in ((19, 229), (21, 111), (22, 101), (23, 264))
    },
    "crimap_chr7a/chr7a.gen": (442, 17, 0),
    "dogs_neff1999/auto.gen": (334, 271, 0),
    "dogs_neff1999/xlinked.gen": (334, 5, 5),
    "fastlink/pedfile.dat": (31, 2, 0),
    "manuka_vcf/Manuka_chr11.vcf": (179, 680, 0),
    "merlin_examples/asp.ped": (800, 20, 0),
    "merlin_examples/error.ped": (800, 20, 0),
    "merlin_examples/gene.ped": (96, 8, 0),
    "merlin_examples/x.ped": (20, 10, 10),
    "merlin_examples/parametric.ped": (16, 10, 0),
    "merlin_examples/haplo.ped": (9, 3, 0),
    "merlin_examples/basic2.ped": (6, 2, 0),
    "rqtl/listeria.csv": (120, 133, 2),
    "rqtl/mapthis.csv": (300, 100, 0),
    "swiftlink/east.ped": (28, 100, 0),
    "swiftlink/loop.ped": (9, 3, 0),
    "swiftlink/xlinked.ped": (15, 10, 10),
    "simulated/exact_2.pre": (96, 4, 0),
    "simulated/snp1000_1.pre": (331, 1000, 0),
}


@pytest.fixture
def data(shared):
    return shared / "linkage"


@pytest.mark.parametrize("name", SIZES)
def test_sizes_and_no_false_alarms(data, name):
    dataset = read_dataset(data / name)
    on_x = sum(marker.x_linked for marker in dataset.markers)
    assert ((~dataset.pedigree.added).sum(), len(dataset.markers), on_x) == SIZES[name]
    if "rqtl" not in name:
        assert {finding.kind for finding in screen_dataset(dataset).findings} <= {"X-linked"}


@pytest.mark.parametrize(
    ("name", "half_calls"), [("crimap_chr7a/chr7a.gen", 61), ("dogs_neff1999/auto.gen", 451)]
)
def test_half_calls(data, name, half_calls):
    assert ((read_dataset(data / name).genotypes < 0).sum(axis=2) == 1).sum() == half_calls


@pytest.mark.parametrize(
    "name", ["ceph_marshfield/clean/map23.gen", "dogs_neff1999/xlinked.gen", "merlin_examples/x.ped"]
)
def test_x_chromosomes_are_mendelian(data, name):
    dataset = read_dataset(data / name)
    assert screen_dataset(dataset, strict=True).names == dataset.names


def test_loops_positions_and_columns(data):
    assert read_dataset(data / "swiftlink/east.ped").pedigree.loops == 3
    assert [marker.cm for marker in read_dataset(data / "swiftlink/loop.ped").markers] == [10, 20, 30]
    fastlink = read_dataset(data / "fastlink/datafile.dat")
    assert [calls(fastlink, marker)["1:4"] for marker in fastlink.names] == ["1/3", "1/1"]
    assert parents(read_dataset(data / "manuka_vcf/Manuka_chr11.vcf"))["3"] == ("1", "2")
    assert "179 people in 1 family" in check_dataset([data / "manuka_vcf/Manuka_chr11_ped.csv"])[0][0]


def test_the_faults_planted_in_mapthis(data):
    dataset = screen_dataset(read_dataset(data / "rqtl/mapthis.csv"))
    assert len(named(dataset, "duplicate")) == 3
    assert [
        len(names) for kind in ("sparse individual", "sparse marker") for names in named(dataset, kind)
    ] == [6, 4]
    assert named(dataset, "distortion") == [{"C1M4", "C2M9", "C1M21", "C2M15", "C2M27"}]
    assert len(named(dataset, "switched alleles")[0]) == 18


def test_malformed_files_are_refused_for_what_is_wrong_with_them(data):
    message = refusal(data / "loki/jvped")
    assert "the id '2' is already used" in message
    assert "sire '3' of '9' has no row" in message
    for name in ("berka.csv", "berkx.csv"):
        assert "line 243: sire '291' of '301' is recorded as female" in refusal(data / "dogs_neff1999" / name)
