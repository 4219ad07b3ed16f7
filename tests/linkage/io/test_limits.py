import gzip

import pytest

from genomc.linkage import limits
from genomc.linkage.read import text, vcf
from tests.linkage.io.fuzzing import KINDS, write_files
from tests.linkage.io.helpers import refusal, write

FORMATS = [
    "LINKAGE pedigree",
    "CRI-MAP",
    "MERLIN .ped",
    "PLINK .ped",
    "PLINK .bed",
    "VCF",
    "R/qtl",
    "spreadsheet",
]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("what", ["markers", "people", "genotypes"])
def test_every_format_is_held_to_each_limit(tmp_path, monkeypatch, kind, what):
    monkeypatch.setattr(limits, f"MAX_{what.upper()}", 1)
    assert f"over the limit of 1 {what}" in refusal(write_files(KINDS[kind][0], tmp_path))


def test_a_declared_size_is_refused_before_anything_is_read(tmp_path):
    assert "200,000 markers" in refusal(write(tmp_path, "a.gen", "1 900000000"))
    assert "100,000 people" in refusal(write(tmp_path, "b.gen", "1 1 A f 900000000"))


def test_file_sizes(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 10)
    assert "over the limit" in refusal(write(tmp_path, "a.gen", "1 1 A f 1 1 0 0 0 1 1"))
    monkeypatch.setattr(vcf, "MAX_VCF_BYTES", 1000)
    (tmp_path / "a.vcf.gz").write_bytes(gzip.compress(b"##padding\n" * 1000))
    assert "over the limit" in refusal(
        tmp_path / "a.vcf.gz", pedigree=write(tmp_path, "p.csv", "id,sire,dam")
    )


def test_too_many_alleles(tmp_path):
    rows = "".join(f"p{n},,,{2 * n + 1}/{2 * n + 2}\n" for n in range(130))
    assert "marker 'M' is over the limit of 256 alleles" in refusal(
        write(tmp_path, "a.csv", "id,sire,dam,M\n" + rows)
    )
