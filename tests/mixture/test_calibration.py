import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from typer.testing import CliRunner

from genomc.errors import InputError
from genomc.mixture.alleles import Allele
from genomc.mixture.calibration.calibrate import calibrate
from genomc.mixture.calibration.fit import score
from genomc.mixture.calibration.limits import find_saturation
from genomc.mixture.calibration.model import Model
from genomc.mixture.calibration.runs import match_runs
from genomc.mixture.case import Reference
from genomc.mixture.evidence import Call, Sample
from genomc.mixture.kits import find_kit
from genomc.mixture.profile import AlleleVariance, DropIn, Gamma
from genomc.mixture.profile_file import read_profile
from genomc.mixture.profiles import load_profile
from genomc.mixture.simulate import Design, simulate_mixture
from genomc_cli.main import app

KIT = find_kit("identifiler-plus")
# Far from where the fit starts, in every figure that is checked.
TRUTH = replace(
    load_profile(None, KIT),
    thresholds=dict.fromkeys("BGYR", 30.0),
    allele_variance=AlleleVariance(Gamma(5.0, 4.0), floor=0.03, low_template=100.0),
    drop_in=DropIn(0.06, 0.03, tail=5.0, artefacts=0.3, spawn=0.015),
    saturation=None,
)
PEOPLE = simulate_mixture(Design(non_donors=15), kit=KIT, seed=0).non_donors


def single_source(count, profile=TRUTH, heights=(200, 6000)):
    return [
        simulate_mixture(Design((1,), height, (3.0,), non_donors=0), kit=KIT, profile=profile,
                         donors=[PEOPLE[n % len(PEOPLE)]], seed=n)
        for n, height in enumerate(np.geomspace(*heights, count))
    ]  # fmt: skip


@pytest.fixture(scope="module")
def mixtures():
    return single_source(100)


@pytest.fixture(scope="module")
def samples(mixtures):
    return [replace(mixture.samples[0], name=f"run {n}") for n, mixture in enumerate(mixtures)]


@pytest.fixture(scope="module")
def calibration(samples):
    return calibrate(samples, PEOPLE, threshold=30, seed=1)


def test_the_fit_finds_the_profile_that_made_the_runs(calibration, mixtures):
    fitted = calibration.profile
    assert [run.donor for run in calibration.runs] == [mixture.donors[0].name for mixture in mixtures]
    variance = np.mean([mixture.truth.variances["allele"] for mixture in mixtures])
    assert fitted.allele_variance.prior.mean == pytest.approx(variance, rel=0.15)
    assert fitted.drop_in.rate == pytest.approx(0.06, rel=0.35)  # three errors of about 90 drop-ins
    assert fitted.drop_in.spawn == pytest.approx(0.015, rel=0.35)
    # Only the two alleles of a locus tell degradation from efficiency, with an error of 0.5 over these runs.
    assert fitted.degradation.median == pytest.approx(3, abs=1.5)
    sizes = {name: [] for name in TRUTH.efficiency.means}
    for run in calibration.runs:
        for name, locus in run.loci.items():
            sizes[name] += map(locus.size, run.genotypes[name])
    levels = [
        fitted.efficiency.means[name] - mean - (fitted.degradation.median - 3) * np.mean(sizes[name]) / 1000
        for name, mean in TRUTH.efficiency.means.items()
    ]
    assert np.std(levels) < 0.04
    errors = [
        np.log(fitted.stutters[0].ratios[locus].at(allele) / TRUTH.stutters[0].ratios[locus].at(allele))
        for person in PEOPLE
        for locus, genotype in person.genotypes.items()
        for allele in genotype
    ]
    assert abs(np.mean(errors)) < 0.02
    assert np.median(np.abs(errors)) < 0.05
    assert [stutter.name for stutter in fitted.stutters] == ["back", "forward", "double back"]


def test_the_fitted_likelihood_equals_a_plain_one_written_from_the_saved_profile(calibration):
    profile, model, rows, state = (
        calibration.profile,
        calibration.model,
        *calibration.batches,
        *calibration.states,
    )
    order = np.random.default_rng(1).permutation(len(calibration.runs))
    fast, variances = model.log_likelihood(rows, state).detach(), model.variances(state).detach()
    floors, drop_in = model.floors.exp().tolist(), profile.drop_in
    frequency = {
        (int(c), float(h)): float(p) for c, h, p in zip(rows.cell, rows.height, rows.frequency, strict=True)
    }
    law, excess = stats.t(profile.law.degrees), stats.lomax(drop_in.tail, scale=drop_in.tail / drop_in.decay)
    gaps = []
    for number in range(6):
        run = calibration.runs[order[number]]
        sizes = [locus.size(allele) for locus in run.loci.values() for allele in locus.peaks]
        for column, (name, locus) in enumerate(run.loci.items()):
            moments = {allele: np.ones(2) for allele in locus.peaks}
            for allele in set(run.genotypes[name]):
                fading = float(state.degradation[number].exp()) * (
                    locus.size(allele) - (min(sizes) + max(sizes)) / 2
                )
                level = float(state.template[number] + state.efficiency[number, column])
                a = run.genotypes[name].count(allele) * np.exp(
                    level + profile.efficiency.means[name] - fading / 1000
                )
                a /= 1 + sum(stutter.ratios[name].at(allele) for stutter in profile.stutters)
                molecules = profile.allele_variance.low_template / (a + 1) + a
                moments[allele] = 1 + np.array(
                    [a, a**2 * (float(variances[0, number]) / molecules + floors[0] ** 2)]
                )
            for k, stutter in enumerate(profile.stutters, 1):
                for parent in {*locus.peaks, *run.genotypes[name]}:
                    s = stutter.ratios[name].at(parent) * locus.peaks.get(parent, 0)
                    place = moments.setdefault(parent.shifted(stutter.repeats, 0, 4), np.ones(2))
                    place += s, float(variances[k, number]) * s + (floors[k] * s) ** 2
            spawned = sum(drop_in.spawn * (height / 1000) ** 1.5 for height in locus.peaks.values())
            total = (model.layout.spans[name] - len(moments)) * law.logcdf(2 * (30**0.5 - 1))
            total -= drop_in.rate + spawned
            for allele, (mean, variance) in moments.items():
                beside = max(locus.peaks.get(allele.shifted(0, n, 4), 0) for n in (-1, 1))
                height = locus.peaks.get(allele, max(30, profile.shoulder * beside))
                z = 2 * (np.sqrt(height / mean) - 1) * mean / np.sqrt(variance)
                if allele not in locus.peaks:
                    total += law.logcdf(z)
                    continue
                p = frequency[number * len(run.loci) + column, height]
                place = drop_in.rate * ((1 - drop_in.artefacts) * p + drop_in.artefacts / 30) + spawned / 30
                extra = place * excess.pdf(height - 30)
                total += place * excess.cdf(height - 30)
                total += np.log(
                    law.pdf(z) * np.sqrt(mean / height / variance) + extra / (1 + np.exp(-1.7 * z))
                )
            gaps.append(total - float(fast[number, column]))
    assert np.quantile(np.abs(gaps), 0.9) < 0.03  # the saved figures are rounded


def test_the_fitted_model_scores_better_than_the_unfitted(calibration):
    unfitted = Model(calibration.model.layout, calibration.model.law)
    scores = [
        score(model, calibration.batches[0], torch.Generator().manual_seed(1), draws=2).sum(1)
        for model in (calibration.model, unfitted)
    ]
    assert stats.ttest_rel(*scores).statistic > 5


def test_runs_of_strangers_and_mixtures_are_listed_and_a_missing_locus_is_read_from_the_runs(samples):
    stranger = replace(simulate_mixture(Design((1,)), kit=KIT, seed=77).samples[0], name="stranger")
    mixed = simulate_mixture(Design((8, 1), 4000), kit=KIT, donors=PEOPLE[:2], seed=1).samples[0]
    people = [Reference(p.name, {x: g for x, g in p.genotypes.items() if x != "FGA"}) for p in PEOPLE]
    runs, unused, inferred = match_runs([*samples, stranger, mixed], people, KIT, TRUTH.thresholds)
    assert [(x.sample, x.reason) for x in unused if x.locus is None] == [
        ("stranger", "no reference explains it"),
        ("mixture-1", "it seems to hold a second person"),
    ]
    assert inferred == ["FGA"]
    assert {run.donor: run.genotypes["FGA"] for run in runs} == {p.name: p.genotypes["FGA"] for p in PEOPLE}


def test_thresholds_come_from_the_noise_of_negative_controls(samples):
    rng = np.random.default_rng(1)
    tallest = {"B": 13, "G": 33, "Y": 13, "R": 19}
    controls = [
        Sample(f"blank {n}", "blanks", {
            x: [Call("OL", None, h + 1.0, None) for h in rng.integers(tallest[KIT.loci[x].dye], size=8)]
            for x in samples[0].loci
        })
        for n in range(12)
    ]  # fmt: skip
    fitted = calibrate(samples[::5], PEOPLE, controls=controls, threshold="R=50", steps=1, seed=1)
    assert fitted.profile.thresholds == {"B": 20, "G": 50, "Y": 20, "R": 50}
    assert fitted.to_dict()["controls"] == 12


def test_saturation_shows_in_the_stutter_of_clipped_peaks():
    samples = [mixture.samples[0] for mixture in single_source(30, heights=(1000, 12_000))]
    clipped = [
        replace(
            s,
            loci={x: [c._replace(height=min(c.height, 8000)) for c in s.loci[x]] for x in s.loci},
        )
        for s in samples
    ]
    assert not find_saturation(match_runs(samples, PEOPLE, KIT, TRUTH.thresholds).runs)[1]
    assert find_saturation(match_runs(clipped, PEOPLE, KIT, TRUTH.thresholds).runs) == (8000, True)


def test_filtered_files_and_wrong_references_are_refused(samples, mixtures):
    filtered = [
        replace(s, loci={x: [c for c in s.loci[x] if c.allele in m.donors[0].genotypes[x]] for x in s.loci})
        for s, m in zip(samples, mixtures, strict=True)
    ]
    with pytest.raises(InputError, match="stutter was filtered"):
        calibrate(filtered, PEOPLE)
    with pytest.raises(InputError, match=r"0 of 100 runs can be used; 100: no reference explains it"):
        calibrate(
            samples, [Reference("x", {"TH01": (Allele(3), Allele(3)), "FGA": (Allele(50), Allele(50))})]
        )


def test_the_command_writes_a_profile_and_a_report_and_repeats(mixtures, tmp_path):
    tables = [m.evidence_table().assign(**{"Sample Name": f"<b>{n}"}) for n, m in enumerate(mixtures[::7])]
    pd.concat(tables).to_csv(tmp_path / "runs.csv", index=False)
    replace(mixtures[0], donors=PEOPLE[:-1]).reference_table().to_csv(tmp_path / "people.csv", index=False)
    command = ["calibrate", str(tmp_path / "runs.csv"), "--references", str(tmp_path / "people.csv")]
    command += ["--out", str(tmp_path / "lab.toml"), "--threshold", "30", "--seed", "1"]
    result = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    report = (tmp_path / "lab.html").read_text(encoding="utf-8")
    assert (result["runs"], result["left_out"][0]["sample"]) == (14, "<b>2")
    assert "&lt;b&gt;2" in report
    assert str(tmp_path) not in report
    again = calibrate(tmp_path / "runs.csv", tmp_path / "people.csv", threshold=30, name="lab", seed=1)
    assert again.profile == read_profile(tmp_path / "lab.toml")
    assert CliRunner().invoke(app, command).exit_code == 2
