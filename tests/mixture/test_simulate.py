import numpy as np
import pytest
import torch
from scipy import stats
from typer.testing import CliRunner

from genomc.errors import InputError
from genomc.mixture import density
from genomc.mixture.alleles import Allele
from genomc.mixture.loci import Lane
from genomc.mixture.prepare import prepare_case
from genomc.mixture.simulate import Design, simulate_mixture
from genomc.mixture.simulate_peaks import draw_peaks
from genomc_cli.main import app


@pytest.mark.parametrize(
    ("kit", "profile"), [("globalfiler", None), ("identifiler-plus", "paper"), ("esx17", None)]
)
def test_the_files_read_back_as_the_case(kit, profile, tmp_path):
    mixture = simulate_mixture(Design(replicates=2), kit=kit, profile=profile, seed=3)
    mixture.save(tmp_path)
    read = prepare_case(
        tmp_path / "evidence.csv",
        references=tmp_path / "references.csv",
        sample=["mixture-1", "mixture-2"],
        kit=kit,
        profile=profile,
    )
    case = mixture.case()
    assert [r.loci for r in read.replicates] == [r.loci for r in case.replicates]
    assert case.replicates[0].loci != case.replicates[1].loci
    assert read.references == case.references


@pytest.mark.parametrize("profile", [None, "paper"])
def test_heights_follow_the_law_of_the_likelihood(profile):
    replicate = simulate_mixture(profile=profile, seed=1).case().replicates[0]
    lane, allele, rng = Lane(0, replicate, replicate.loci["TH01"]), Allele(7), np.random.default_rng(1)
    variances = dict.fromkeys((f"{name} stutter" for name in replicate.profile.stutter_variances), 2.0)
    heights = [
        draw_peaks(lane, {allele: 600.0}, variances | {"allele": 40.0}, {Allele(11): 1.0}, rng).get(
            allele, 0.1
        )
        for _ in range(1500)
    ]
    mean, law = 600 * lane.allelic_share(allele), replicate.profile.allele_variance
    variance = mean**2 * (40 / (law.low_template / (mean + 1) + mean) + law.floor**2)
    ranks = density.censored(replicate.profile.law, *map(torch.tensor, (mean, variance, heights))).value.exp()
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


def test_only_the_degraded_donor_fades():
    mixture = simulate_mixture(Design((1, 1), 20_000, degradation=(0, 10)), seed=2)
    slopes = []
    for donor, other in (mixture.donors, mixture.donors[::-1]):
        points = [
            (locus.size(allele), np.log(locus.peaks[allele] / mixture.truth.efficiencies[name]))
            for name, locus in mixture.case().replicates[0].loci.items()
            for allele in donor.genotypes[name]
            if len({*donor.genotypes[name]} - {*other.genotypes[name]}) == 2
        ]
        slopes.append(-1000 * stats.linregress(*np.transpose(points)).slope)
    assert slopes == pytest.approx([0, 10], abs=2)


def test_coancestry_adds_homozygotes():
    def homozygous(fst):
        people = simulate_mixture(Design(non_donors=300, fst=fst), seed=1).non_donors
        return np.mean([a == b for person in people for a, b in person.genotypes.values()])

    assert homozygous(0.3) == pytest.approx(0.3 + 0.7 * homozygous(0), abs=0.1)


def test_the_command_repeats_with_its_seed_and_refuses_nonsense(tmp_path):
    def run(folder, *options):
        return CliRunner().invoke(app, ["simulate", "mixture", "--out", str(tmp_path / folder), *options])

    for folder in "ab":
        assert "donor3 10.0%" in run(folder, "--proportions", "6:3:1", "--seed", "5").output
    assert (tmp_path / "a/evidence.csv").read_bytes() == (tmp_path / "b/evidence.csv").read_bytes()
    assert run("a").exit_code == run("c", "--proportions", "x").exit_code == 2
    with pytest.raises(InputError, match="one for each contributor"):
        Design(degradation=(1, 2, 3))
