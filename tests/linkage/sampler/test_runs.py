"""Whole runs: published answers, repeatability, groups and bins."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from genomc.errors import InputError
from genomc.linkage import MapSettings, build_map, read_dataset
from genomc.linkage.model import MapModel
from genomc.mcmc import Checkpoint
from tests.linkage.io.helpers import named, simulated

pytestmark = pytest.mark.xdist_group("numba")

QUICK = MapSettings(seed=1, precision=0.05, threads=1)


def unoriented(order):
    order = tuple(order)
    return min(order, order[::-1])


@pytest.mark.parametrize("name", ["exact_1", "exact_2"])
def test_the_exact_posteriors_of_looped_families(shared, name):
    path = shared / "linkage" / "simulated" / f"{name}.pre"
    truth = json.loads(path.with_suffix(".json").read_text())
    settings = replace(
        QUICK,
        one_group=True,
        theta_prior="uniform",
        fixed_frequencies=True,
        error_rate=truth["error_rate"],
        precision=0.005,
    )
    [group] = build_map(path, settings=settings).groups
    found = {unoriented(order.order): order.probability for order in group.orders}
    for entry in truth["exact_posterior"]:
        assert found.get(unoriented(entry["order"]), 0) == pytest.approx(entry["probability"], abs=0.02)


def test_the_order_in_crimaps_manual(shared):
    dataset = read_dataset(shared / "linkage" / "crimap_chr7a" / "chr7a.gen")
    [group] = build_map(dataset.select([2, 8, 9, 10]), settings=replace(QUICK, one_group=True)).groups
    assert unoriented(group.orders[0].order) == unoriented(dataset.names[locus] for locus in (2, 10, 9, 8))


@pytest.fixture(scope="module")
def genome():
    """Two chromosomes, a marker that is entered twice and one that is linked to nothing."""
    simulation = simulated("8-F", theta=(0.1, 0.08, 0.1, 0.5, 0.1, 0.1, 0.5), families=6, shuffle=False)
    dataset = simulation.dataset.select([*range(8), 1])
    return replace(dataset, markers=(*dataset.markers[:8], replace(dataset.markers[1], name="copy")))


@pytest.fixture(scope="module")
def mapped(genome):
    return build_map(genome, settings=replace(QUICK, precision=0.02))


def test_groups_and_unplaced_markers(mapped):
    assert [set(group.order) for group in mapped.groups] == [
        {"M1", "M2", "M3", "M4", "copy"},
        {"M5", "M6", "M7"},
    ]
    assert [name for name, _ in mapped.unplaced] == ["M8"]


def test_markers_that_never_recombine_share_a_bin_and_get_no_order(mapped):
    first, second = (row for row in mapped.groups[0].map if row.marker in ("M2", "copy"))
    assert first.bin == second.bin
    assert first.order_probability_next == pytest.approx(0.5, abs=4.5 * 0.02)
    assert not (first.framework and second.framework)


def test_a_seed_gives_the_same_digits_on_any_number_of_threads(genome, mapped):
    assert build_map(genome, settings=replace(mapped.settings, threads=8)).to_dict() == mapped.to_dict()


def resumed_after(reports, dataset, settings, folder, monkeypatch):
    monkeypatch.setattr("genomc.linkage.build.Checkpoint", partial(Checkpoint, interval=0))
    seen = []

    def interrupt(progress):
        seen.extend([progress] * (progress.draws > 0))
        if len(seen) == reports:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_map(dataset, settings=settings, checkpoint=folder, progress=interrupt)
    assert list(folder.iterdir())
    return build_map(dataset, settings=replace(settings, seed=None), checkpoint=folder, resume=True)


def test_an_interrupted_run_resumes_to_the_same_digits(genome, mapped, tmp_path, monkeypatch):
    assert resumed_after(3, genome, mapped.settings, tmp_path, monkeypatch).to_dict() == mapped.to_dict()


def test_a_lost_chain_starts_again_and_a_resumed_run_does_the_same(tmp_path, monkeypatch):
    simulation = simulated("full-sib", markers=24, chromosomes=1, children=60, alleles=(6, 6), shuffle=False)
    settings, advance = replace(QUICK, one_group=True), MapModel.advance

    def stuck(model, chain, draws, rng):
        """Until it starts again, chain 0 reports a map with an arm reversed, and so longer."""
        chain, record = advance(model, chain, draws, rng)
        if chain.stream == 0 and not chain.born[0]:
            record["order"][..., :12], record["theta"][:, :, 11] = record["order"][..., 11::-1].copy(), 0.49
        return chain, record

    monkeypatch.setattr(MapModel, "advance", stuck)
    whole = build_map(simulation.dataset, settings=settings)
    [group] = whole.groups
    assert group.converged
    assert abs(np.corrcoef(group.markers, np.arange(24))[0, 1]) > 0.99
    assert group.draws["theta"].max() < 0.49
    for reports in (1, 4):
        folder = tmp_path / str(reports)
        assert (
            resumed_after(reports, simulation.dataset, settings, folder, monkeypatch).to_dict()
            == whole.to_dict()
        )


def test_a_grandparents_error_is_not_taken_for_crossovers():
    """It inverts a parent's phase at the end of the map, which would make most of a sibship recombinant."""
    design = {"families": 4, "markers": 22, "length_cm": 25, "alleles": (8, 8), "untyped": (0,)}
    dataset = simulated("snp", **design, missing_rate=0, error_rate=0, shuffle=False).dataset
    genotypes, pedigree = dataset.genotypes.copy(), dataset.pedigree
    parents = np.flatnonzero(~pedigree.is_founder & np.isin(np.arange(len(pedigree)), pedigree.parents))
    parent = next(p for p in parents if np.unique(genotypes[0, pedigree.parents[p]]).size == 4)
    couple = pedigree.parents[parent]
    genotypes[0, couple] = genotypes[0, couple[::-1]]
    [group] = build_map(replace(dataset, genotypes=genotypes), settings=replace(QUICK, one_group=True)).groups
    assert group.converged
    suspects, children = {s.person for s in group.suspects}, (pedigree.parents == parent).any(axis=1)
    assert {s.marker for s in group.suspects} == {dataset.names[0]}
    assert suspects >= {pedigree.labels[p] for p in couple}
    # Two errors make the marker look prone to them, so one child's last crossover may be doubted too.
    assert len(suspects) <= 3
    assert np.nansum(group.crossovers[children]) < children.sum()


def test_a_small_group_of_miscalled_markers_is_left_out():
    design = {
        "theta": (0.05,) * 8 + (0.5, 0.01, 0.01, 0.01),
        "families": 1,
        "chromosomes": 1,
        "shuffle": False,
    }
    design |= {"children": 150, "alleles": (6, 6), "missing_rate": 0}
    sound, noisy = (simulated("full-sib", **design, error_rate=rate).dataset for rate in (0, 0.25))
    genotypes = sound.genotypes.copy()
    genotypes[9:, 2:] = noisy.genotypes[9:, 2:]
    result = build_map(replace(sound, genotypes=genotypes), settings=QUICK)
    assert [set(group.order) for group in result.groups] == [set(sound.names[:9])]
    assert named(result.dataset, "noisy group") == [set(sound.names[9:])] == [set(dict(result.unplaced))]


@pytest.mark.parametrize("converged", [True, False])
def test_fragments_are_cut_short_only_once_the_run_has_failed(genome, converged, monkeypatch):
    monkeypatch.setattr("genomc.linkage.build._FRAGMENT_SHARE", 0.9)
    sample, seen = MapModel.sample, []

    def watched(model, sampler, *, patient):
        seen.append(patient)
        return sample(model, sampler, patient=patient)._replace(converged=converged)

    monkeypatch.setattr(MapModel, "sample", watched)
    build_map(genome, settings=replace(QUICK, chains=2))
    assert seen == [True, converged]


def test_an_error_rate_too_high_for_typing_error_stops_the_run():
    dataset = simulated("8-F", families=4, error_rate=0.3).dataset
    with pytest.raises(InputError, match="too high to be typing error"):
        build_map(dataset, settings=replace(QUICK, one_group=True, max_time=20))


def test_a_conflict_through_untyped_people_is_an_input_error_without_typing_error():
    dataset = simulated(
        "full-sib", markers=3, chromosomes=1, children=8, alleles=(6, 6), error_rate=0
    ).dataset.untype([0, 1])
    genotypes = dataset.genotypes.copy()
    genotypes[1, 2:5] = np.arange(6).reshape(3, 2)
    with pytest.raises(InputError, match="at 'M2', no genotypes of the untyped people fit"):
        build_map(
            replace(dataset, genotypes=genotypes), settings=replace(QUICK, error_rate=0, one_group=True)
        )
