"""`build_map` against the exact posterior of three markers, with each extension of the model in turn."""

from dataclasses import replace

import numpy as np
import pytest

from genomc.linkage import MapSettings, build_map, focus
from genomc.linkage.problem import prepare
from genomc.linkage.sampler import elimination
from genomc.linkage.sampler.schedule import Schedule
from tests.linkage.sampler import twin
from tests.linkage.sampler.cases import PEDIGREES, assert_mean, mixed, tiny, with_half_calls, with_likelihoods

pytestmark = pytest.mark.xdist_group("numba")

PAPER = MapSettings(
    one_group=True,
    theta_prior="uniform",
    fixed_frequencies=True,
    error_rate=0,
    precision=0.004,
    seed=1,
    threads=1,
)
FAMILY = "three generations"


def informative(name, **design):
    """The first simulation in which every marker shows all its alleles."""
    datasets = (tiny(name, seed, **design) for seed in range(1000))
    least = 2 if name == "selfed" else design.get("alleles", (3,))[0]
    return next(
        d for d in datasets if all(np.unique(calls[calls >= 0]).size >= least for calls in d.genotypes)
    )


def located(dataset):
    markers = (
        replace(marker, chromosome="1", bp=bp)
        for marker, bp in zip(dataset.markers, (20, 10, 30), strict=True)
    )
    return replace(dataset, markers=tuple(markers))


def check(dataset, settings):
    result = build_map(dataset, settings=settings)
    [group] = result.groups
    assert group.converged
    assert sorted(group.markers) == [0, 1, 2]
    exact = twin.three_point(result.dataset, settings)
    assert_mean(
        group.markers[group.draws["order"][:, :, 1, None]] == np.arange(3), exact.middle, resolution=0.005
    )
    maps = [side for side in range(exact.theta.size) if settings.no_crossovers != ("male", "female")[side]]
    maps = [1] if all(marker.x_linked for marker in dataset.markers) else maps
    assert_mean(group.draws["theta"].sum(axis=2)[..., maps], exact.theta[maps], resolution=0.01)
    assert_mean(group.draws["error_rate"], exact.error_rate, resolution=0.002)
    return group, exact


@pytest.mark.parametrize("name", list(PEDIGREES)[:-1])
def test_each_pedigree(name):
    check(informative(name), PAPER)


@pytest.mark.parametrize(
    "changes",
    [
        {"theta_prior": "adaptive"},
        {"sex_specific": True},
        {"sex_specific": True, "theta_prior": "adaptive"},
        {"fixed_frequencies": False},
        {"fixed_frequencies": False, "error_rate": 0.1},
        {"fixed_frequencies": False, "frequency_weight": 6.0},
        {"interference": 4},
        {"interference": 2, "sex_specific": True, "theta_prior": "adaptive", "precision": 0.002},
        {"physical_prior": 5.0},
        {"framework": ("M2", "M1", "M3")},
        {"framework": ("M1", "M3"), "framework_cm": {"M1": 0, "M3": 30}, "framework_sd": 0.3},
        {
            "framework": ("M1", "M2"),
            "framework_cm": {"M1": 5, "M2": 45},
            "framework_sd": 0.2,
            "map_function": "kosambi",
        },
    ],
    ids=lambda changes: " ".join(changes),
)
def test_each_setting(changes):
    check(located(informative(FAMILY)), replace(PAPER, **changes))


@pytest.mark.parametrize("sex", ["male", "female"])
def test_no_crossovers_in_one_sex(sex):
    dataset = informative("nuclear", female_ratio=1e6 if sex == "male" else 1e-6)
    group, _ = check(dataset, replace(PAPER, no_crossovers=sex))
    assert getattr(group, f"length_cm_{sex}") == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("error_rate", [0, 0.1])
@pytest.mark.parametrize("pseudoautosomal", [[], [0]])
def test_the_x_chromosome(pseudoautosomal, error_rate):
    # Every sire here has two children: the twin would count an only child's lack of crossovers on the X.
    dataset = mixed(informative("sib mating", x_linked=True), informative("sib mating"), pseudoautosomal)
    check(dataset, replace(PAPER, error_rate=error_rate, fixed_frequencies=False))


@pytest.mark.parametrize("recorded", [with_half_calls, with_likelihoods])
def test_partly_known_genotypes(recorded):
    check(recorded(informative(FAMILY)), replace(PAPER, error_rate=0.05, fixed_frequencies=False))


def test_the_default_model():
    check(
        informative("nuclear", alleles=(2, 2)),
        replace(PAPER, theta_prior="adaptive", error_rate=None, fixed_frequencies=False),
    )


@pytest.mark.parametrize("alleles", [2, 3])
def test_a_learnt_error_rate_and_which_genotype_is_wrong(alleles):
    dataset = informative("nuclear", alleles=(alleles, alleles))
    genotypes = dataset.genotypes.copy()
    genotypes[1, 1], genotypes[1, 2] = (0, 0), (1, 1)
    dataset, settings = replace(dataset, genotypes=genotypes), replace(PAPER, error_rate=None)
    group, exact = check(dataset, settings)
    wrong = [twin.three_point(dataset, settings, (1, person)).evidence / exact.evidence for person in (1, 2)]
    assert sum(wrong) >= 1
    assert group.error_probability[group.markers.tolist().index(1), 1:3] == pytest.approx(wrong, abs=0.04)


def noisy_sibship(**design):
    """Both parents are typed, and at the first marker two children have calls that they cannot give."""
    dataset = informative("A b cAb DAb eAb", **design)
    genotypes = dataset.genotypes.copy()
    genotypes[0, :2], genotypes[0, 2:] = [(0, 0), (0, 1)], [(1, 1), (1, 1), (0, 0)]
    return replace(dataset, genotypes=genotypes)


@pytest.mark.parametrize("design", [{"alleles": (2, 2)}, {"alleles": (3, 3)}, {"x_linked": True}], ids=str)
def test_both_kinds_of_error_and_a_marker_that_is_prone_to_them(design):
    check(noisy_sibship(**design), replace(PAPER, error_rate=None))


@pytest.mark.parametrize("alleles", [2, 3])
@pytest.mark.parametrize("rates", [{"refits": 10.0}, {"summed_blocks": 1.0, "summed_refits": 10.0}])
def test_refits_alone_keep_the_posterior_of_places_and_error_rates(alleles, rates):
    dataset, settings, usual = (
        noisy_sibship(alleles=(alleles, alleles)),
        replace(PAPER, error_rate=None),
        (0.01, 0.02),
    )
    problem, rng = prepare(dataset, settings), np.random.default_rng(1)
    problem = problem.doubting(problem.library.affordable([np.ones_like(problem.doubted)]))
    uneven = focus.from_two_point(rng.random((3, 3)))._replace(effort=np.array([0.6, 0.7, 1.0]))
    records = []
    for stream in range(4):
        chain = problem.imputed(stream, np.arange(3), 0.2, rng)
        chain.usual_error[:], chain.refit_effort[:] = usual, focus.cumulative(np.arange(1.0, 7))
        records.append(problem.run(chain, Schedule(loci=1.0, **rates), uneven, 4000, 3, rng))
    exact = twin.three_point(dataset, settings, usual=usual)
    assert_mean(
        np.array([r.order[:, 1, None] == np.arange(3) for r in records]), exact.middle, resolution=0.015
    )
    assert_mean(np.array([r.error_rate for r in records]), exact.error_rate, resolution=0.002)


def test_heavy_loops_are_updated_in_blocks(monkeypatch):
    monkeypatch.setattr(elimination, "_ALWAYS_EXACT", 3)
    monkeypatch.setattr(elimination, "_MOST_ENTRIES", 20)
    dataset = informative("sib mating")
    assert prepare(dataset, PAPER).target.circuits.held.size
    check(dataset, PAPER)
