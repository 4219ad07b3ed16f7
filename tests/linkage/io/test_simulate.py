import numpy as np
import pytest

from genomc.errors import InputError
from genomc.linkage import screen_dataset, simulate_map
from genomc.linkage.pedigree import MALE
from tests.linkage.io.helpers import simulated


def recombinants(simulation):
    """(interval, child, side), along the true order."""
    order = [simulation.dataset.names.index(name) for name in simulation.true_order]
    return np.diff(simulation.inheritance[order][:, ~simulation.dataset.pedigree.is_founder], axis=0) != 0


def test_the_papers_design():
    datasets = [simulate_map("8-M", seed=seed).dataset for seed in range(10)]
    assert {2 * int((~dataset.pedigree.is_founder).sum()) for dataset in datasets} == {396}
    assert {(len(dataset.pedigree.components), dataset.pedigree.loops) for dataset in datasets} == {(11, 0)}
    assert 0.45 < np.mean([1 - dataset.typed.mean() for dataset in datasets]) < 0.55
    assert simulate_map("8-M", seed=1).theta[0] == pytest.approx([0.15, 0.11, 0.12, 0.07, 0.09, 0.04, 0.11])


@pytest.mark.parametrize("interference", [0, 4])
def test_recombination_matches_the_stated_truth_in_each_sex(interference):
    simulation = simulated(
        "full-sib", markers=12, chromosomes=2, children=8000, female_ratio=2, interference=interference
    )
    theta = simulation.theta.T
    error = np.sqrt(theta * (1 - theta) / 8000)
    assert (np.abs(recombinants(simulation).mean(axis=1) - theta) < 4 * error).all()
    assert theta[5].tolist() == [0.5, 0.5]
    assert [len(group) for group in simulation.groups] == [6, 6]


def test_interference_thins_close_double_crossovers():
    none, strong = (
        recombinants(simulated("full-sib", theta=(0.1, 0.1), children=8000, interference=m))
        .all(axis=0)
        .mean()
        for m in (0, 4)
    )
    assert none == pytest.approx(0.01, abs=4 * np.sqrt(0.01 / 16000))
    assert strong < 0.003


@pytest.mark.parametrize("x_linked", [False, True])
def test_without_errors_genotypes_obey_mendel(x_linked):
    dataset = simulated("8-F", x_linked=x_linked).dataset
    assert screen_dataset(dataset, strict=True).names == dataset.names
    males = dataset.genotypes[:, dataset.pedigree.sex == MALE]
    assert (males[..., 0] == males[..., 1]).all() == x_linked


def test_errors_are_random_genotypes_at_the_stated_rate():
    simulation = simulated("str", untyped=(0,), missing_rate=0, error_rate=0.1, alleles=(40, 40))
    assert simulation.mistyped.mean() == pytest.approx(0.1, abs=4 * np.sqrt(0.09 / simulation.mistyped.size))


def test_a_seed_repeats_and_bad_designs_are_refused():
    assert (
        simulate_map("snp", seed=3).truth()
        == simulate_map("SNP", seed=3).truth()
        != simulate_map("snp", seed=4).truth()
    )
    with pytest.raises(InputError, match="rates must lie between 0 and 1"):
        simulated("snp", error_rate=2)
    with pytest.raises(InputError, match="Choose from 8-F"):
        simulate_map("9-F")
