"""Whole analyses against answers found another way: integration, brute force and textbook formulas."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from genomc.errors import InputError
from genomc.mixture import Design, common_donor, deconvolve, load_run, simulate_mixture
from genomc.mixture.alleles import Allele
from genomc.mixture.database import Database
from genomc.mixture.hypotheses import RELATIONSHIPS, Hypothesis, Relative, log_sum
from genomc.mixture.model import MixtureModel
from genomc.mixture.profile import Degradation
from genomc.mixture.settings import Settings
from genomc.mixture.target import MixtureTarget
from tests.mixture import twin

P = {allele.repeats: p for allele, p in twin.FREQUENCIES.items()}
PEOPLE = {
    "major": [(15, 16), (14, 14), (16, 17)],
    "minor": [(15, 18), (12, 17), (13, 13)],
    "stranger": [(12, 13), (15, 16), (18, 18)],
    "partial": [(15, 18), (), (13, 13)],
}
MIXTURE = [{14: 62, 15: 705, 16: 410, 18: 91}, {13: 70, 14: 980, 17: 120}, {13: 190, 16: 380, 17: 300}]
SINGLE = [{14: 150, 15: 1900, 16: 1800}, {13: 200, 14: 2900}, {15: 130, 16: 1700, 17: 1500}]


def agrees(estimate, truth, other_error=0.0):
    return abs(estimate.log10_lr - truth) < 4 * math.hypot(estimate.mcse, other_error) + 1e-3


def integrate(case, contributors, hypotheses, points=2**17):
    """ln P(peaks | hypothesis) in 8 independent quasi-random integrations over the model's own prior.

    The parameters are drawn here from their textbook distributions; no MCMC code takes part.
    """
    model, profile = MixtureModel(case, contributors, (), Settings(seed=0)), case.replicates[0].profile
    parameters, names, fading = model.parameters, list(case.loci), profile.degradation
    u = np.vstack([stats.qmc.Sobol(parameters.length, rng=seed).random(points // 8) for seed in range(8)])
    variance = np.stack(
        [
            stats.gamma(g.shape, scale=g.scale).ppf(x)
            for g, x in zip(parameters.variances.values(), u.T[parameters.variance], strict=True)
        ],
        1,
    )
    # The template comes from a narrower range than its prior, and is weighted back.
    near = stats.norm(6.2, 0.4)
    log_template = near.ppf(u[:, :1])
    gaps = stats.gamma(profile.concentration).isf(u[:, parameters.proportion])
    means = np.array([profile.efficiency.means.get(name, 0) for name in names])
    theta = np.hstack(
        [
            log_template,
            np.log(gaps / gaps.sum(1, keepdims=True)),
            stats.lognorm(fading.spread, scale=fading.median).ppf(u[:, parameters.degradation]),
            means + stats.norm.ppf(u[:, parameters.efficiency]) * np.sqrt(variance[:, -1:]),
            np.log(variance),
        ]
    )
    log_weight = (stats.norm(math.log(1000), 2.5).logpdf(log_template) - near.logpdf(log_template))[:, 0]
    log_weight += model.over_draws(model.likelihood(0).rest, theta)
    queries = [hypothesis.queries(contributors, len(names)) for hypothesis in hypotheses]
    values = np.split(model.evaluate(0, sum(queries, []), theta), np.cumsum([len(q) for q in queries])[:-1])  # noqa: RUF017
    totals = [h.combine(v, names)[1] + log_weight for h, v in zip(hypotheses, values, strict=True)]
    return [log_sum(t.reshape(len(t), 8, -1), (0, 2)) - math.log(t.size / 8) for t in totals]


def log10_ratio(numerator, denominator):
    return (log_sum(numerator) - log_sum(denominator)) / math.log(10), np.std(
        numerator - denominator, ddof=1
    ) / math.log(10) / 8**0.5


@pytest.fixture(scope="module", params=[twin.PAPER, twin.OBSERVED], ids=lambda profile: profile.name)
def mixture(request):
    profile = replace(request.param, degradation=Degradation(1.5, 0.8))
    return deconvolve(twin.make_case(profile, MIXTURE, people=PEOPLE), contributors=2, seed=1)


def test_the_joint_lr_and_the_evidence_equal_numerical_integration(mixture, monkeypatch):
    # So few working sets that the exact correction has work to do.
    monkeypatch.setattr("genomc.mixture.listed.WORKING_SETS", 6)
    monkeypatch.setattr("genomc.mixture.weighing.WORTH_A_RUN", 0)
    run = deconvolve(mixture.case, contributors=2, seed=2)
    model, names = run.runs[2].target.model, ["major", "minor", "partial"]
    people = [model.code(run.case.references[name]) for name in names]
    hypotheses = [
        Hypothesis(0, contributors, (person,)) for person in people for contributors in ((person,), ())
    ]
    *sides, nobody = integrate(run.case, 2, [*hypotheses, Hypothesis()])
    result = run.likelihood_ratio(names, precision=0.005 if model.listed else 0.003)
    assert result.converged
    assert any(lr.headline.refined for lr in result.results)
    for name, hp, hd in zip(names, sides[::2], sides[1::2], strict=True):
        truth, error = log10_ratio(hp, hd)
        assert error < 0.02
        assert agrees(result[name], truth, error)
    evidence = run.runs[2].evidence()
    assert abs(evidence.value - log_sum(nobody) + math.log(8)) < 4 * math.hypot(
        evidence.mcse, nobody.std() / 7**0.5
    )
    assert result["partial"].neutral_loci == ("D12S391",)
    assert result["partial"].headline.per_locus["D12S391"].log10_lr == pytest.approx(0, abs=1e-6)


def test_two_suspects_and_a_typed_bystander_equal_numerical_integration(mixture):
    model = mixture.runs[2].target.model
    major, minor, _ = typed = tuple(model.code(mixture.case.references[n]) for n in list(PEOPLE)[:3])
    both, one, neither = integrate(
        mixture.case, 2, [Hypothesis(0, c, typed) for c in ((major, minor), (major,), ())]
    )
    result = mixture.likelihood_ratio(["major", "minor"], joint=True, non_contributors="stranger")
    rows = {(row.hp, row.hd): row for row in result.results}
    assert agrees(rows["major + minor", "2 unknowns"], *log10_ratio(both, neither))
    assert agrees(rows["major + minor", "major + 1 unknown"], *log10_ratio(both, one))


def test_a_strangers_bound_allows_for_their_giving_only_a_trace(monkeypatch):
    """Two people explain most of these peaks, which no draw of the three-person posterior comes near."""
    design = Design((4, 4, 1), template=900, non_donors=1)
    case = simulate_mixture(design, kit="identifiler plus", seed=2).case()
    run = deconvolve(case, contributors=3, seed=1)
    exempt = run.likelihood_ratio("other1", precision=0.1)["other1"].headline
    assert exempt.upper_bound < -3
    assert not exempt.refined

    rough = MixtureTarget.rough_evidence
    monkeypatch.setattr(MixtureTarget, "rough_evidence", lambda self: rough(self) + 1000)
    sampled = run.likelihood_ratio("other1", precision=0.1)["other1"].headline
    assert sampled.refined
    assert exempt.upper_bound - 5 < sampled.overall.log10_lr < exempt.upper_bound


def test_the_sub_source_lr_is_the_mean_over_ranks(mixture):
    lr = mixture.likelihood_ratio("minor")["minor"].headline
    assert lr.by_rank[1].log10_lr > lr.by_rank[0].log10_lr
    assert math.log10(np.mean([10**rank.log10_lr for rank in lr.by_rank])) == pytest.approx(
        lr.overall.log10_lr
    )


def test_the_papers_method_averages_weights_locus_by_locus(monkeypatch):
    run = deconvolve(
        twin.make_case(twin.PAPER, MIXTURE, people=PEOPLE), contributors=2, method="paper", seed=1
    )
    model, theta = run.runs[2].target.model, np.vstack(list(run.runs[2].theta))
    minor, by_rank = model.code(run.case.references["minor"]), np.ones(2)
    for index, sets in enumerate(model.likelihood(0).sets):
        weights = (
            model.likelihood(0)
            .set_log_likelihoods(index, torch.as_tensor(theta.T))
            .softmax(0)
            .mean(1)
            .numpy()
        )

        def support(fixed, index=index, sets=sets, weights=weights):
            table = model.scenes[0].log_prior(Hypothesis(typed=(minor,)).query(index, fixed))
            return weights @ np.exp(table[np.arange(sets.shape[1]), sets].sum(1))

        by_rank *= np.array([support([minor[index], ()]), support([(), minor[index]])]) / support([(), ()])
    plain = run.likelihood_ratio("minor", precision=0.01)["minor"]
    assert agrees(plain, math.log10(by_rank.mean()))

    monkeypatch.setattr("genomc.mixture.weighing.WORTH_A_RUN", 0)
    with_hp = run.likelihood_ratio("minor", precision=plain.mcse / 1.5)["minor"]
    assert with_hp.headline.refined
    assert agrees(with_hp, plain.log10_lr, plain.mcse)


def match_probability(pair, fst):
    p, q = ((1 - fst) * P[allele] for allele in pair)
    return ((2 * fst + p) * (3 * fst + p) if pair[0] == pair[1] else 2 * (fst + p) * (fst + q)) / (
        (1 + fst) * (1 + 2 * fst)
    )


@pytest.fixture(scope="module")
def single():
    return deconvolve(twin.make_case(twin.OBSERVED, SINGLE, people=PEOPLE), contributors=1, fst=0.03, seed=1)


def test_a_clean_single_source_profile_gives_one_over_the_match_probability(single):
    lr = single.likelihood_ratio("major", lower_bound=True)["major"]
    by_locus = [-math.log10(match_probability(pair, 0.03)) for pair in PEOPLE["major"]]
    assert agrees(lr, sum(by_locus))
    assert [locus.log10_lr for locus in lr.headline.per_locus.values()] == pytest.approx(by_locus, abs=1e-3)
    assert agrees(common_donor(single, single).overall, sum(by_locus))

    rng, shifts = np.random.default_rng(0), 0
    for a, b in PEOPLE["major"]:
        p, q = (
            0.97 * column
            for column in rng.dirichlet(700 * np.array(list(P.values())), 50_000).T[[a - 12, b - 12]]
        )
        shifts -= np.log10(
            ((0.06 + p) * (0.09 + p) if a == b else 2 * (0.03 + p) * (0.03 + q)) / (1.03 * 1.06)
        )
    assert lr.headline.lower_bound == pytest.approx(np.quantile(shifts, 0.01), abs=0.02)


@pytest.mark.parametrize(
    ("relative", "ibd"),
    [
        ("parent", (0, 1, 0)),
        ("sibling", (0.25, 0.5, 0.25)),
        ("half-sibling", (0.5, 0.5, 0)),
        ("cousin", (0.75, 0.25, 0)),
    ],
)
def test_relatives_on_a_single_source_follow_the_textbook(single, relative, ibd):
    def given_ibd(pair):
        one = np.mean([((1 + (pair[0] == pair[1])) * 0.03 + 0.97 * P[allele]) / 1.03 for allele in pair])
        return np.array([match_probability(pair, 0.03), one, 1])

    vwa, d12, other = map(given_ibd, PEOPLE["major"])
    lr = single.likelihood_ratio("major", relative=relative)["major"]
    assert agrees(lr, -math.log10((vwa @ RELATIONSHIPS[relative] @ d12) * (other @ ibd)))
    assert lr.hd == f"a {relative} of major"


@pytest.mark.parametrize("relative", ["sibling", "half-sibling", "cousin"])
def test_descent_at_the_linked_loci_equals_a_listing_of_meioses(relative):
    def meioses(parent):
        return [
            ((parent[i][0], parent[j][1]), (0.883 if i == j else 0.117) / 2) for i in (0, 1) for j in (0, 1)
        ]

    def children(father, mother):
        return [((a, b), p * q) for (a, p), (b, q) in itertools.product(meioses(father), meioses(mother))]

    a, b, c, d = ([(name + "1",) * 2, (name + "2",) * 2] for name in "abcd")
    pairs = list(itertools.product(children(a, b), children(a, c if relative == "half-sibling" else b)))
    if relative == "cousin":
        pairs = [
            (((x, c[0]), p * r), ((y, d[0]), q * s))
            for (one, p), (two, q) in pairs
            for (x, r), (y, s) in itertools.product(meioses(one), meioses(two))
        ]
    joint = np.zeros((3, 3))
    for (one, p), (two, q) in pairs:
        joint[tuple(len({h[k] for h in one} & {h[k] for h in two}) for k in (0, 1))] += p * q
    assert joint == pytest.approx(RELATIONSHIPS[relative])


def test_a_relative_in_a_mixture_equals_brute_force(mixture):
    model, theta = mixture.runs[2].target.model, mixture.runs[2].theta[0, :1]
    real, coded = mixture.case.references["major"].genotypes, model.code(mixture.case.references["major"])
    hypothesis, values = (
        Hypothesis(typed=(coded,), relative=Relative(coded, "sibling")),
        model.parameters.named(theta[0]),
    )
    queries = hypothesis.queries(2, 3)
    _, fast = hypothesis.combine(model.evaluate(0, queries, theta), list(real))
    free = model.evaluate(0, Hypothesis(typed=(coded,)).queries(2, 3), theta).sum()

    def by_ibd(index, genotype):
        none, first, second, both = (
            twin.locus_likelihood(model.scenes[0], index, values, (fixed, ()), genotype)
            for fixed in ((), genotype[:1], genotype[1:], genotype)
        )
        return np.array([none, (first + second) / 2, both]) / none

    vwa, d12, other = (by_ibd(index, genotype) for index, genotype in enumerate(real.values()))
    slow = (vwa @ RELATIONSHIPS["sibling"] @ d12) * (other @ [0.25, 0.5, 0.25])
    assert fast[0, 0] - free == pytest.approx(math.log(slow), abs=1e-4)


def everybody():
    """All people of the test population, as a database, with their probabilities at F_ST 0."""
    genotypes = list(itertools.combinations_with_replacement(twin.FREQUENCIES, 2))
    codes = np.array(list(itertools.product(range(len(genotypes)), repeat=3)), dtype=np.int32)
    chances = np.array([(1 + (a != b)) * twin.FREQUENCIES[a] * twin.FREQUENCIES[b] for a, b in genotypes])
    loci = twin.LOCI[:3]
    names = [f"p{index}" for index in range(len(codes))]
    return Database(
        names, dict.fromkeys(loci, genotypes), dict(zip(loci, codes.T, strict=True)), {}
    ), chances[codes].prod(1)


def test_search_non_donors_and_common_donor_equal_sums_over_everybody():
    first, second = (
        deconvolve(twin.make_case(twin.OBSERVED, peaks), contributors=2, fst=0, seed=1)
        for peaks in (MIXTURE, [{15: 300, 18: 250, 12: 80}, {12: 210, 17: 260}, {13: 400, 14: 70}])
    )
    database, chances = everybody()
    lrs, others = (
        run.genotype_table.log10_lrs(run.genotype_table.encode(database)) for run in (first, second)
    )
    assert chances @ 10**lrs == pytest.approx(1, abs=1e-3)

    found = first.search(database, top=3)
    assert {hit.suspect for hit in found.results} == {f"p{row}" for row in np.argsort(-lrs)[:3]}
    assert found.results[0].log10_lr == pytest.approx(lrs.max(), abs=0.1)

    test = first.non_donor_test(2.0)
    assert abs(test.log10_chance - math.log10(chances[lrs >= 2].sum())) < 4 * test.mcse
    share = chances[lrs > -2].sum()
    assert abs(np.mean(test.log10_lrs > -2) - share) < 4 * math.sqrt(share / len(test.log10_lrs))

    shared = math.log10(chances @ 10 ** (lrs + others))
    assert common_donor(first, second).overall.log10_lr == pytest.approx(shared, abs=0.01)


def test_genotypes_and_peak_fits_describe_the_mixture(mixture):
    major = mixture.genotypes()["Unknown 1"]
    assert major["L0"][0].alleles == (Allele(16), Allele(17))
    assert all(sum(g.probability for g in listed) == pytest.approx(1, abs=5e-3) for listed in major.values())
    fits = mixture.peak_fits()
    assert len(fits) == 10
    assert all(abs(fit.residual) < 2.5 and 0.4 < fit.expected / fit.observed < 2.5 for fit in fits)


def test_the_probabilities_of_numbers_of_contributors_equal_numerical_integration():
    case = twin.make_case(twin.OBSERVED, [{15: 600, 16: 480, 18: 56}, {14: 950, 17: 60}], people=PEOPLE)
    run = deconvolve(case, contributors=range(1, 3), seed=1)
    major = run.runs[1].target.model.code(case.references["major"])
    hypotheses = [Hypothesis(), Hypothesis(0, (major,), (major,)), Hypothesis(typed=(major,))]
    one, two = (integrate(case, number, hypotheses, 2**15) for number in (1, 2))
    odds, error = log10_ratio(two[0], one[0])
    share = 1 / (1 + 10**odds)
    allowed = math.hypot(run.contributor_probability_errors[1], error * math.log(10) * share * (1 - share))
    assert abs(run.contributor_probabilities[1] - share) < 4 * allowed
    lr = run.likelihood_ratio("major")["major"]
    assert agrees(lr, *log10_ratio(np.logaddexp(one[1], two[1]), np.logaddexp(one[2], two[2])))
    assert lr.hd == "1 to 2 unknowns"


def test_too_few_contributors_is_an_error_that_names_the_locus_and_is_skipped_in_a_range():
    case = twin.make_case(twin.OBSERVED, [{15: 900}, {12: 1000, 14: 1100, 16: 900, 18: 950}])
    with pytest.raises(InputError, match=r"1 is too few\. D12S391 shows 4 alleles"):
        deconvolve(case, contributors=1)
    run = deconvolve(case, contributors=(1, 2), seed=1)
    assert run.contributor_probabilities == {2: 1.0}
    with pytest.raises(InputError, match="from 1 to 6"):
        deconvolve(case, contributors=7)


def test_an_impossible_genotype_is_an_exclusion_in_strict_json():
    run = deconvolve(twin.make_case(twin.PAPER, SINGLE, people=PEOPLE), contributors=1, seed=1)
    result = run.likelihood_ratio("stranger", lower_bound=True)
    (row,) = result.to_dict()["results"]
    assert result.converged
    assert (row["log10_lr"], row["excluded"]) == (None, True)


def test_a_known_contributor_and_loci_without_peaks():
    case = twin.make_case(twin.OBSERVED, [*MIXTURE[:2], {}], people=PEOPLE)
    result = deconvolve(case, contributors=2, known="major", seed=1).likelihood_ratio("minor")
    assert result.converged
    assert result["minor"].hp == "major + minor"
    assert result["minor"].log10_lr > 0
    untyped = deconvolve(case, contributors=2, known="partial", max_time=0).case
    assert [entry.locus for entry in untyped.left_out] == ["D12S391"]


def test_a_saved_run_gives_the_same_digits_and_holds_no_suspect(mixture, tmp_path):
    mixture.save(tmp_path)
    fresh = mixture.likelihood_ratio("minor", precision=0.01)
    reopened = load_run(tmp_path)
    assert not reopened.case.references
    assert (
        reopened.likelihood_ratio(mixture.case.references["minor"], precision=0.01).results == fresh.results
    )


def test_a_saved_run_keeps_its_evidence_under_another_working_set(tmp_path, monkeypatch):
    case = twin.make_case(twin.PAPER, MIXTURE)
    with monkeypatch.context() as patch:
        patch.setattr("genomc.mixture.listed.WORKING_SETS", 3)
        run = deconvolve(case, contributors=2, seed=2)
        run.save(tmp_path)
        before = run.runs[2].evidence()
    after = load_run(tmp_path).runs[2].evidence()
    assert abs(run.runs[2].record.trace.log_weight.mean()) > 8 * math.hypot(before.mcse, after.mcse)
    assert abs(after.value - before.value) < 4 * math.hypot(before.mcse, after.mcse)


def test_an_interrupted_analysis_resumes_to_the_same_digits(tmp_path, monkeypatch):
    monkeypatch.setattr("genomc.mixture.posterior.CHECKPOINT_INTERVAL", 0)
    case = twin.make_case(twin.OBSERVED, MIXTURE, people=PEOPLE)

    def analyse(stop_after=math.inf, **options):
        calls = itertools.count()

        def progress(_):
            if next(calls) > stop_after:
                raise KeyboardInterrupt

        run = deconvolve(case, contributors=2, progress=progress, **options)
        return run.likelihood_ratio("minor", precision=0.005, progress=progress).to_dict()

    with pytest.raises(KeyboardInterrupt):
        analyse(3, seed=4, checkpoints=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        analyse(14, checkpoints=tmp_path, resume=True)
    assert analyse(checkpoints=tmp_path, resume=True) == analyse(seed=4)
    with pytest.raises(InputError, match="other inputs"):
        deconvolve(case, contributors=3, checkpoints=tmp_path, resume=True)


def test_a_run_out_of_time_has_not_converged():
    run = deconvolve(twin.make_case(twin.OBSERVED, MIXTURE, people=PEOPLE), contributors=2, max_time=0)
    assert run.likelihood_ratio(max_time=0).to_dict()["converged"] is False
