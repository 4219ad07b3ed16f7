import json
import re
import subprocess
import sys

import pytest

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.case_store import case_from_dict, case_to_dict
from genomc.mixture.check import check_file
from genomc.mixture.evidence import Call, Sample, read_evidence
from genomc.mixture.kits import bundled_kits, detect_kit, find_kit
from genomc.mixture.peaks import call_peaks
from genomc.mixture.prepare import prepare_case
from genomc.mixture.spelling import is_autosomal
from tests.mixture.files import BINS, EVIDENCE, FREQUENCIES, PANELS, REFERENCES, write

GLOBALFILER = find_kit("Global Filer")


def prepare(tmp_path, text=EVIDENCE, **options):
    return prepare_case(write(tmp_path, text), **{"threshold": 50, "kit": "globalfiler"} | options)


def profile_of(kit, heights, name="run", sizes=True):
    """A sample with the same repeats and heights at every locus, counted from the ladder's fifth rung."""
    loci = {}
    for locus in filter(is_autosomal, kit.loci):
        start = list(kit.loci[locus].ladder)[4]
        peaks = {start.shifted(step, 0, kit.loci[locus].repeat): height for step, height in heights.items()}
        loci[locus] = [
            Call(str(a), a, h, kit.loci[locus].size(a) if sizes else None) for a, h in peaks.items()
        ]
    return Sample(name, f"{name}.csv", loci)


def test_a_case_keeps_empty_loci_and_lists_all_that_it_leaves_out(tmp_path):
    frequencies = write(tmp_path, FREQUENCIES.replace("vWA", "TPOX"), "local.csv")
    references = write(tmp_path, REFERENCES, "people.csv")
    case = prepare(tmp_path, threshold="B=63,y=500", frequencies=frequencies, references=references)
    peaks = {name: dict(locus.peaks) for name, locus in case.replicates[0].loci.items()}
    assert peaks == {"D3S1358": {(15, 0): 705, (16, 0): 410}, "TH01": {(6, 0): 520}, "FGA": {}}
    reasons = {entry.locus: entry.reason for entry in case.left_out}
    assert (reasons["AMEL"], reasons["vWA"]) == ("not an autosomal locus", "no frequencies in local")
    assert reasons.keys() == GLOBALFILER.loci.keys() - peaks.keys() - {"Yindel", "DYS391"}
    assert [file.file for file in case.inputs] == ["table.csv", "people.csv", "local.csv"]
    assert case_from_dict(json.loads(json.dumps(case_to_dict(case)))) == case


@pytest.mark.parametrize(
    ("peak", "outcome"),
    [
        ("OL,183.1,300", Allele(17, 2)),
        (">19,197.2,300", Allele(21)),
        ("OL,183.5,300", "its size fits no allele"),
        ("OL,,300", "off ladder"),
        ("OMR,197.0,300", "off ladder"),
        ("OL,180.0,60", "a shoulder of peak 17"),
        ("OL,187.0,30", "pull-up from TH01 6 in the yellow dye"),
        ("17,181.4,90", "a second call of allele 17; the peak of 640 RFU is used"),
    ],
)
def test_an_odd_peak_is_sized_into_an_allele_or_listed(tmp_path, peak, outcome):
    case = prepare(tmp_path, EVIDENCE.replace("640,,,", f"640,{peak}"), threshold=25)
    peaks = dict(case.replicates[0].loci["vWA"].peaks)
    listed = [entry.reason for entry in case.left_out if entry.locus == "vWA"]
    if isinstance(outcome, Allele):
        assert (peaks.pop(outcome), listed) == (300, [])
        assert f"sized as allele {outcome}" in case.notes[0]
    else:
        assert listed[0].endswith(outcome)
        assert any("as tall as an allele" in warning for warning in case.warnings) == peak.endswith("300")
    assert peaks == {Allele(16): 55, Allele(17): 640}


@pytest.mark.parametrize(
    ("peak", "parent", "kept"),
    [("19,189.0", 4000, False), ("19,189.0", 2000, True), ("16,189.0", 4000, True)],
)
def test_a_named_peak_goes_as_pull_up_only_far_under_its_parent_and_if_no_stutter(
    tmp_path, peak, parent, kept
):
    case = prepare(tmp_path, EVIDENCE.replace("16,177.0", peak).replace("187.1,520", f"189.2,{parent}"))
    assert (55 in case.replicates[0].loci["vWA"].peaks.values()) == kept
    assert ("pull-up from TH01 6 in the yellow dye" in [entry.reason for entry in case.left_out]) != kept


def test_a_run_whose_sizing_failed_is_refused():
    sample = profile_of(GLOBALFILER, {0: 900})
    for calls in list(sample.loci.values())[:8]:
        calls[0] = calls[0]._replace(label="OL", allele=None)
    with pytest.raises(InputError, match="sizing failed"):
        prepare_case(sample, threshold=50)


def test_real_alleles_relabelled_as_off_ladder_are_sized_back(shared):
    right = wrong = tried = 0
    for sample in read_evidence(shared / "mixture/provedit/globalfiler/2p_021016ADG.csv")[:6]:
        for name in filter(is_autosomal, sample.loci):
            *rest, top = sorted(sample.loci[name], key=lambda call: call.height)
            if top.allele and top.height > 150:
                hidden = Sample("run", "run.csv", sample.loci | {name: [*rest, top._replace(allele=None)]})
                peaks = call_peaks(hidden, GLOBALFILER, dict.fromkeys("BGYRP", 50))[0][name].peaks
                tried += 1
                right += peaks.get(top.allele) == top.height
                wrong += top.height in peaks.values() and peaks.get(top.allele) != top.height
    assert tried > 50 and right > 0.95 * tried and wrong == 0


def test_a_profile_lists_the_artefacts_that_it_filters(tmp_path):
    text = EVIDENCE + "stain,SE33,R,16.2,356,60,17,358,3000\n"
    default, paper = prepare(tmp_path, text), prepare(tmp_path, text, profile="paper")
    assert [len(case.replicates[0].loci["SE33"].peaks) for case in (default, paper)] == [2, 1]
    assert [entry.peak for entry in paper.left_out if "filtered by the profile" in entry.reason] == ["16.2"]


@pytest.mark.parametrize("kit", bundled_kits(), ids=lambda kit: kit.name)
@pytest.mark.parametrize("sizes", [True, False])
def test_every_kit_is_recognised_from_its_own_export(kit, sizes):
    assert detect_kit(profile_of(kit, {0: 900}, sizes=sizes)) is kit


def test_a_doubtful_or_wrong_kit_is_refused(tmp_path):
    sample = profile_of(find_kit("ESX 17"), {0: 900}, sizes=False)
    with pytest.raises(InputError, match="several kits: ngm-select, esi17, esx17"):
        detect_kit(Sample("run", "run.csv", dict(sorted(sample.loci.items()))))
    with pytest.raises(InputError, match="vWA is blue in the file and yellow in the kit"):
        prepare(tmp_path, kit="Fusion_6C")


def test_a_laboratory_brings_its_own_kit(tmp_path):
    write(tmp_path, BINS, "House_Bins_v1.txt")
    case = prepare(tmp_path, kit=write(tmp_path, PANELS, "House_Panels_v1.txt"))
    assert (case.replicates[0].kit, case.loci) == ("House_v1", ("D3S1358", "vWA", "TH01", "FGA"))
    assert case.replicates[0].loci["TH01"].size(Allele(6)) == 187
    assert [file.role for file in case.inputs] == ["evidence", "kit", "bins"]


def test_a_file_cut_above_the_bundled_thresholds_needs_its_own():
    cut = profile_of(GLOBALFILER, {-1: 150, 0: 2000, 3: 210})
    with pytest.raises(InputError, match=r"smallest peak is 150 RFU .*--threshold"):
        prepare_case(cut)
    assert prepare_case(cut, threshold=150).warnings == ()
    assert "perhaps cut" in prepare_case(cut, threshold=50).warnings[0]
    assert prepare_case(profile_of(GLOBALFILER, {-1: 150, 0: 2000, 3: 9})).warnings == ()


@pytest.mark.parametrize("threshold", ["fifty", "B=35,B=40", "Z=50", 0, float("nan")])
def test_a_bad_threshold_is_refused(tmp_path, threshold):
    with pytest.raises(InputError, match="--threshold"):
        prepare(tmp_path, threshold=threshold)


def test_filtered_stutter_is_recognised_even_in_a_weak_run_of_the_same_file():
    def filtered(*samples, **options):
        return prepare_case(samples, threshold=50, **options).replicates[0].stutter_filtered

    bare, weak = profile_of(GLOBALFILER, {0: 5000}), profile_of(GLOBALFILER, {0: 200})
    assert (filtered(bare), filtered(weak), filtered(bare, stutter_filtered=False)) == (True, False, False)
    assert not filtered(profile_of(GLOBALFILER, {-1: 250, 0: 5000}))
    assert filtered(bare, Sample("weak", bare.source, weak.loci), sample="weak")


@pytest.mark.parametrize(("heights", "threshold"), [({0: 5000}, 150), ({0: 5000, 3: 90}, 90), ({0: 900}, 50)])
def test_a_filtered_locus_is_cut_at_a_share_of_its_tallest_peak(heights, threshold):
    case = prepare_case(profile_of(GLOBALFILER, heights), threshold=50, stutter_filtered=True)
    assert case.replicates[0].loci["TH01"].threshold == pytest.approx(threshold)


def test_replicates_may_come_from_two_kits():
    runs = [profile_of(GLOBALFILER, {0: 300}, "a"), profile_of(find_kit("fusion6c"), {0: 300}, "b")]
    case = prepare_case(runs, sample=["a", "b"], threshold=50)
    assert ([replicate.kit for replicate in case.replicates], len(case.loci)) == (
        ["globalfiler", "fusion6c"],
        23,
    )


def test_replicates_of_one_name_in_two_files_stay_apart(tmp_path):
    files = [write(tmp_path, EVIDENCE, "a.csv"), write(tmp_path, EVIDENCE.replace("705", "690"), "b.csv")]
    case = prepare_case(files, sample=["a.csv:st", "b.csv:stain"], threshold=50)
    assert [replicate.name for replicate in case.replicates] == ["a.csv:stain", "b.csv:stain"]


def test_limits_and_empty_evidence_are_refused():
    with pytest.raises(InputError, match="41 peaks of 50 RFU or more; the limit is 40"):
        prepare_case(profile_of(GLOBALFILER, dict.fromkeys(range(41), 60)), threshold=50)
    with pytest.raises(InputError, match="no peak reaches the threshold"):
        prepare_case(profile_of(GLOBALFILER, {0: 8}))
    runs = [profile_of(GLOBALFILER, {0: 300 + n}, f"r{n}") for n in range(9)]
    with pytest.raises(InputError, match="9 replicates are over the limit of 8"):
        prepare_case(runs, sample=[run.name for run in runs])


def test_reading_loads_no_heavy_library(tmp_path):
    code = (
        "import sys, genomc.mixture as m, genomc.mixture.check; m.prepare_case(sys.argv[1], threshold=50);"
        "print({'torch', 'pandas', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, write(tmp_path, EVIDENCE)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"


def test_the_small_public_files_are_read_as_what_they_are(shared):
    data = shared / "mixture"
    for path in [*data.glob("euroformix/*"), *data.glob("nfi/**/*.[ct][sx][vt]"), *data.glob("*/*/known*")]:
        name = str(path.relative_to(data))
        kind = "references" if re.search("ref|known", name) else "evidence"
        assert check_file(path).kind == ("allele frequencies" if "freq" in name else kind)


@pytest.mark.parametrize(
    ("file", "kit", "filtered"),
    [
        ("provedit/globalfiler/2p_021016ADG.csv", "globalfiler", False),
        ("provedit/identifiler_plus/2p_033016LEA.csv", "identifiler-plus", False),
        ("nfi/dataset_3.txt", "fusion6c", True),
    ],
)
def test_real_plates_give_their_kit_and_their_filter(shared, file, kit, filtered):
    samples = read_evidence(shared / "mixture" / file)
    for sample in samples[::3]:
        (run,) = prepare_case(samples, sample=sample.name, threshold=100 if filtered else None).replicates
        assert (run.kit, run.stutter_filtered) == (kit, filtered)
