from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genomc.mcmc.devices import Backend
from genomc.mixture import density
from genomc.mixture.alleles import Allele
from genomc.mixture.factorised import FactorisedLikelihood
from genomc.mixture.genotypes import Query, copies_of, pattern_index
from genomc.mixture.ladder import Ladders
from genomc.mixture.likelihood import Scene
from genomc.mixture.listed import ListedLikelihood
from genomc.mixture.loci import build_loci
from genomc.mixture.parameters import Parameters, Prior
from tests.mixture import twin

EXACT = Backend(dtype=torch.float64)


def scene_of(case, contributors, **options):
    return Scene(Parameters(case, contributors), build_loci(case, case.populations[0]), 0.02, **options)


def random_theta(scene, rng):
    prior = Prior(scene.parameters, scene.given)
    return prior(torch.as_tensor(prior.scatter(1, rng).T + rng.normal(0, 0.2, (prior.dimension, 1))))[0]


def gradient_of(scene, queries, theta):
    if scene.parameters.case.replicates[0].profile.stutter_parent == "observed":
        return FactorisedLikelihood(scene, EXACT).gradient(queries)
    return ListedLikelihood(scene, EXACT).working_gradient(queries, theta, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("genotypes", "expected"),
    [
        (((1, 2), (1, 3)), -26.193658),
        (((1, 2), (1, 1)), -32.659304),
        (((1, 2), (3, 4)), -34.802766),
        (((1, 1), (2, 2)), -32.746547),
    ],
)
@pytest.mark.parametrize("backend", [EXACT, Backend()])
def test_the_worked_locus(genotypes, expected, backend):
    frequencies = {Allele(a): p for a, p in {14: 0.11, 15: 0.27, 16: 0.24, 18: 0.15}.items()}
    scene = scene_of(
        twin.make_case(twin.PAPER, [{14: 62, 15: 705, 16: 410, 18: 71}], frequencies=frequencies), 2
    )
    scene.parameters.mid_sizes = [200]
    theta = torch.tensor([*np.log([800, 0.7, 0.3]), 1.5, 3, *np.log([1.1, 90, 200, 0.03])])[:, None]
    likelihood = ListedLikelihood(scene, backend)
    (row,) = np.flatnonzero((likelihood.sets[0] == pattern_index(copies_of(genotypes, 4))).all(1))
    assert likelihood.set_log_likelihoods(0, theta)[row].item() == pytest.approx(expected, abs=1e-5)


peaks = st.dictionaries(st.integers(13, 17), st.sampled_from([55, 80, 140, 400, 900, 3500]), max_size=3)
pairs = st.tuples(st.integers(12, 17), st.integers(12, 17))


@pytest.mark.parametrize("profile", [twin.PAPER, twin.OBSERVED], ids=lambda profile: profile.name)
@given(st.lists(peaks, min_size=1, max_size=2), pairs, pairs, st.booleans(), st.integers(0, 99))
def test_likelihood_and_gradient_equal_the_twin(profile, replicates, suspect, victim, with_known, seed):
    if profile is twin.PAPER:
        replicates = [dict(list(replicates[0].items())[: 3 - number]) for number in range(len(replicates))]
        replicates = [{allele: min(height, 900) for allele, height in run.items()} for run in replicates]
    case = twin.make_case(profile, *[[run] for run in replicates], people={"s": [suspect], "v": [victim]})
    scene = scene_of(case, 2 + with_known, known=(case.references["v"],) * with_known)
    rng, locus = np.random.default_rng(seed), scene.loci[0]
    theta, direction = (
        random_theta(scene, rng),
        torch.as_tensor(rng.normal(size=(scene.parameters.length, 1))),
    )
    real = tuple(sorted(case.references["s"].genotypes["vWA"], key=lambda a: (a not in locus.alleles, a)))
    coded = locus.genotype(case.references["s"])

    def slow(theta, fixed, memo=None):
        values = scene.parameters.named(theta[:, 0].numpy())
        with np.errstate(divide="ignore"):
            return np.log(twin.locus_likelihood(scene, 0, values, fixed, real, memo))

    free, memo = Query(0, ((), ()), coded), {}
    value, gradient = gradient_of(scene, [free], theta)(theta, True)
    assert value.item() == pytest.approx(slow(theta, ((), ()), memo), abs=1e-8)
    slope = (slow(theta + 1e-5 * direction, ((), ())) - slow(theta - 1e-5 * direction, ((), ()))) / 2e-5
    assert (gradient * direction).sum().item() == pytest.approx(slope, rel=1e-4, abs=1e-5)

    engine = (FactorisedLikelihood if profile is twin.OBSERVED else ListedLikelihood)(scene, EXACT)
    queries = [
        free,
        *(free._replace(fixed=f) for f in [(coded, ()), ((), coded), (coded[:1], ()), (coded, coded)]),
    ]
    fast = engine.evaluator(queries)(theta)[:, 0].numpy()
    expected = np.array(
        [slow(theta, fixed, memo) for fixed in [(real, ()), ((), real), (real[:1], ()), (real, real)]]
    )
    assert fast[1:] - fast[0] == pytest.approx(expected - value.item(), abs=1e-7)

    if np.isfinite(expected[0]):
        with_suspect = replace(scene, suspects=((coded,),))
        given_value, _ = gradient_of(with_suspect, [Query(0, ((),), coded)], theta)(theta, True)
        assert given_value.item() == pytest.approx(expected[0], abs=1e-7)


def test_censored_sites_give_the_same_in_either_table(monkeypatch):
    case = twin.make_case(twin.OBSERVED, [{13: 55, 15: 3500, 16: 900}], [{15: 3400, 17: 80}])
    scene = scene_of(
        replace(case, replicates=[replace(r, stutter_filtered=True) for r in case.replicates]), 3
    )
    theta, queries = random_theta(scene, np.random.default_rng(0)), [Query(0, ((), (), ()), ())]
    with_dropout = FactorisedLikelihood(scene, EXACT)
    monkeypatch.setattr("genomc.mixture.factorised._FEW_ROWS", 0)
    apart = FactorisedLikelihood(scene, EXACT)
    assert (len(with_dropout.blocks), len(apart.blocks)) == (1, 2)
    torch.testing.assert_close(*(each.gradient(queries)(theta, True) for each in (with_dropout, apart)))


@pytest.mark.parametrize("degrees", [2, 8, 12, None])
def test_the_chance_of_dropout_keeps_its_digits_in_both_tails(degrees):
    law, mean = replace(twin.OBSERVED.law, degrees=degrees), torch.logspace(0, 5, 30)
    fast = density.censored(law, mean, mean, torch.tensor(900.0)).value
    slow = (stats.t(degrees) if degrees else stats.norm).logcdf(2 * (30 - mean.double().sqrt()))
    assert fast.numpy() == pytest.approx(slow, rel=1e-5, abs=2e-4)


@pytest.mark.parametrize("unknowns", [0, 1, 3, 4, 5])
def test_ladders_equal_a_listing_of_the_sets(unknowns):
    log_factors = torch.as_tensor(np.random.default_rng(1).normal(size=(3**unknowns, 8, 2))).requires_grad_()
    ladders, sums = [[0], [3, 1], *([[2, 4, 5, 6, 7]] if unknowns < 5 else [[2, 4, 5], [6, 7]])], []
    for ladder in ladders:
        genotypes = [(a, b) for a in range(len(ladder)) for b in range(a, len(ladder))]
        sets = np.zeros((1, len(ladder)), dtype=int)
        for _ in range(unknowns):
            sets = (3 * sets[:, None] + copies_of(tuple(genotypes), len(ladder) - 1).T).reshape(
                -1, len(ladder)
            )
        sums.append(log_factors[sets, ladder].sum(1).logsumexp(0))
    fast, weights = Ladders(ladders, unknowns, "cpu").posterior(log_factors.detach())
    assert torch.allclose(fast, torch.stack(sums))
    assert torch.allclose(weights, torch.autograd.grad(torch.stack(sums).sum(), log_factors)[0])


def test_a_sum_too_small_for_single_precision_is_not_zero():
    log_factors = torch.tensor([-200.0, 0.0, -200.0])[:, None, None].expand(3, 4, 1)
    assert Ladders([range(4)], 1, "cpu").log_sums(log_factors).item() == pytest.approx(np.log(6) - 400)


def test_the_prior_is_normalised_and_its_gradient_is_right():
    prior = Prior(Parameters(twin.make_case(twin.OBSERVED, [{15: 90}], [{15: 60}]), 3), first_free=1)
    rng = np.random.default_rng(2)
    position = torch.as_tensor(
        prior.scatter(3, rng).T + rng.normal(size=(prior.dimension, 3))
    ).requires_grad_()
    theta, value, pull_back = prior(position)
    slopes = torch.as_tensor(rng.normal(size=theta.shape))
    assert torch.allclose(
        pull_back(slopes), torch.autograd.grad((theta * slopes).sum() + value.sum(), position)[0]
    )

    small = Prior(Parameters(twin.make_case(twin.OBSERVED, [{15: 90}]), 3), first_free=1)
    centre = np.array([6.9, 0, 0.8, 0, 0, 0, 0, 3.6, 2, 1.3, -3.3])
    spread = np.array([2.5, 1.5, 1.2, 1.5, 1.5, 1.5, 1.1, 0.5, 0.6, 0.6, 0.6])
    noise = rng.standard_t(4, (200_000, small.dimension))
    log_proposal = (stats.t(4).logpdf(noise) - np.log(spread)).sum(1)
    weights = np.nan_to_num(
        np.exp(small(torch.as_tensor((centre + spread * noise).T))[1].numpy() - log_proposal)
    )
    error = weights.std() / np.sqrt(len(weights))
    assert error < 0.03
    assert abs(weights.mean() - 1) < 4 * error
