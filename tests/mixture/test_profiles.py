import json
from dataclasses import replace

import pytest

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.kits import bundled_kits, find_kit
from genomc.mixture.profile_file import (
    parse_profile,
    profile_from_dict,
    profile_to_dict,
    profile_toml,
    read_profile,
    write_profile,
)
from genomc.mixture.profiles import load_profile
from genomc.mixture.spelling import is_autosomal

GLOBALFILER = find_kit("globalfiler")
# Laboratories keep their profiles, so this text must open in every later release.
VERSION_1 = """
profile_version = 1
name = "ours"
kit = "GF"
stutter_parent = "observed"
thresholds = { B = 50, G = 60.5 }
law = { power = 0.5, degrees = 8 }
allele_variance = { prior = { shape = 5, scale = 10 } }
stutter_variances = { back = { shape = 5, scale = 0.4 } }
drop_in = { rate = 0.01, decay = 0.05 }
efficiency = { variance = { shape = 2, scale = 0.02 }, means = { VWA = -0.3 } }

[[stutters]]
name = "back"
repeats = -1
bases = 0
variance = "back"
ratios.THO1 = { intercept = -0.01, slope = 0.004, alleles = { "9.3" = 0.011 } }
"""


def test_a_version_1_file_opens_with_usual_locus_names():
    profile = load_profile(parse_profile(VERSION_1, "ours.toml"), GLOBALFILER)
    ratio = profile.stutters[0].ratios["TH01"]
    assert (ratio.at(Allele(9, 3)), ratio.at(Allele(10)), ratio.at(Allele(1))) == (0.011, 0.03, 0.001)
    assert profile.efficiency.means == {"vWA": -0.3}
    assert profile.thresholds == {"B": 50, "G": 60.5}


@pytest.mark.parametrize("name", [None, "paper"])
@pytest.mark.parametrize("kit", bundled_kits(), ids=lambda kit: kit.name)
def test_every_kit_has_a_whole_profile_that_survives_saving(kit, name, tmp_path):
    profile = load_profile(name, kit)
    assert profile.calibrated == (kit.name in ("globalfiler", "identifiler-plus", "fusion6c"))
    assert set(profile.stutters[0].ratios) == set(filter(is_autosomal, kit.loci))
    write_profile(profile, tmp_path / "p.toml")
    assert load_profile(tmp_path / "p.toml", kit) == profile
    assert profile_from_dict(json.loads(json.dumps(profile_to_dict(profile)))) == profile


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    (tmp_path / "p.toml").write_bytes(VERSION_1.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_profile(tmp_path / "p.toml") == parse_profile(VERSION_1, "")


def test_the_paper_profile_is_table_3_with_stutter_of_stutter_in_its_double_back():
    paper, fitted = load_profile("Paper", GLOBALFILER), load_profile(None, GLOBALFILER)
    assert paper.allele_variance.prior.mean == pytest.approx(88.75, abs=0.01)
    assert paper.efficiency.variance.mean == pytest.approx(0.031, abs=1e-4)
    assert [(s.repeats, s.max_ratio) for s in paper.stutters] == [(-1, 0.3), (1, 0.15), (-2, 0.05)]
    back, _, direct = (stutter.ratios["vWA"] for stutter in fitted.stutters[:3])
    expected = back.at(Allele(17)) * back.at(Allele(16)) + direct.at(Allele(17))
    assert paper.stutters[2].ratios["vWA"].at(Allele(17)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("profile_version = 1", "profile_version = 2", "from a later genomc"),
        ("profile_version = 1", "", "Is it a laboratory profile"),
        ("rate = 0.01", "rat = 0.01", "drop_in.rat is not a key of a profile. Did you mean rate"),
        ("rate = 0.01", "rate = nan", "drop_in.rate is nan. It must be a number from 0 to 0.99"),
        ("rate = 0.01", "rate = true", "drop_in.rate is True"),
        ("rate = 0.01", "rate = 0,01", "line 10"),
        ("degrees = 8", "degrees = 7", "must be even"),
        ("B = 50", "Blue = 50", "Blue is not a dye"),
        ('"9.3" =', "9.3 =", "must be a number"),
        ('"9.3"', '"OL"', "OL is not an allele"),
        ("VWA = -0.3", "VWA = -0.3, vWA = 0", "given twice"),
        ('variance = "back"', 'variance = "all"', r"needs \[stutter_variances.all\]"),
        ("repeats = -1", "repeats = 0", "falls on its own parent"),
        ('"observed"', '"seen"', '"expected" or "observed"'),
    ],
)
def test_a_fault_is_named(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_profile(VERSION_1.replace(old, new), "ours.toml")


def test_a_profile_of_another_kit_or_of_no_name_is_refused():
    with pytest.raises(InputError, match="is for fusion6c, not globalfiler"):
        load_profile("Fusion 6C", GLOBALFILER)
    with pytest.raises(InputError, match="neither a file nor one of: default, paper"):
        load_profile("papr", GLOBALFILER)


def test_odd_text_survives():
    profile = replace(load_profile(None, GLOBALFILER), name='a "b"\n[c]')
    assert parse_profile(profile_toml(profile), "") == profile


def test_the_paper_profile_filters_only_small_two_base_stutter():
    peaks = {Allele(17, 2): 63, Allele(18): 900, Allele(26): 300, Allele(26, 2): 1000}
    filters = load_profile("paper", GLOBALFILER).filters
    assert [allele for f in filters for allele in f.removes("SE33", peaks, 4)] == [Allele(17, 2)]
    assert not any(f.removes("FGA", peaks, 4) for f in filters)
