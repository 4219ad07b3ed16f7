"""Each kernel, with only the L-sampler beside it, keeps an exact six-marker posterior."""

from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

from genomc.linkage import MapSettings, focus
from genomc.linkage.dataset import MISSING
from genomc.linkage.problem import prepare
from genomc.linkage.sampler.jit import pack, unpack
from genomc.linkage.sampler.schedule import Schedule
from tests.linkage.io.helpers import simulated
from tests.linkage.sampler import twin
from tests.linkage.sampler.cases import assert_mean, tiny

pytestmark = pytest.mark.xdist_group("numba")

# Rates are floats, since an integer would compile the sampler again.
# Slides never move the ends of the map, and peeled blocks need three markers, so a few block moves join them.
ORDER_KERNELS = {
    "blocks": Schedule(loci=6.0, blocks=6.0),
    "slides": Schedule(loci=6.0, slides=12.0, soft=0.0, blocks=0.5),
    "soft slides": Schedule(loci=2.0, slides=24.0, soft=1.0, blocks=0.5),
    "summed blocks": Schedule(loci=6.0, summed_blocks=6.0),
    "peeled steps": Schedule(loci=6.0, peeled_steps=6.0),
    "peeled passes": Schedule(loci=6.0, peeled_passes=6.0),
    "peeled jumps": Schedule(loci=6.0, peeled_jumps=6.0),
    "peeled blocks": Schedule(loci=6.0, peeled_blocks=6.0, blocks=0.2),
}
# The L-sampler would hide another kernel's fault if it ran as often.
RATES = {"offspring": 1.0, "windows": 1.0, "meioses": 1.0, "founders": 1.0, "phases": 1.0}
RATES |= {
    "flips": 6.0,
    "local_flips": 6.0,
    "learnt_flips": 6.0,
    "bundles": 1.0,
    "discoveries": 4.0,
    "regrowths": 3.0,
}
INHERITANCE_KERNELS = {name: Schedule(loci=1.0, blocks=6.0, **{name: rate}) for name, rate in RATES.items()}
INHERITANCE_KERNELS["by circuit"] = Schedule(loci=1.0, blocks=6.0, flips=3.0, regrowths=2.0, circuits=1.0)
CASES = {
    "backcross to the sire": {"alleles": (3, 3), "error_rate": 0},
    "three generations": {"alleles": (2, 3), "error_rate": 0.05},
}


# The daughter has children enough for a change of phase, and at some markers none of her meioses can be seen.
SPARSE = "A b cAb DAc eAc FAc GAc"


def features(orders):
    """Which markers are neighbours, and which are at an end."""
    rank = np.argsort(orders, axis=-1)
    neighbours = [np.abs(rank[..., a] - rank[..., b]) == 1 for a, b in combinations(range(6), 2)]
    return np.concatenate([np.stack(neighbours, axis=-1), rank % 5 == 0], axis=-1)


@cache
def exact(name):
    case = CASES.get(name, {"alleles": (3, 3), "error_rate": 0.02})
    dataset = tiny(name, seed=3, theta=(0.1, 0.2, 0.15, 0.1, 0.2), **case)
    if name == SPARSE:
        genotypes = dataset.genotypes.copy()
        genotypes[1, 2:] = genotypes[2, 3:] = genotypes[3:, :2] = MISSING
        dataset = replace(dataset, genotypes=genotypes)
    settings = MapSettings(theta_prior="uniform", fixed_frequencies=True, error_rate=case["error_rate"])
    orders, probability = twin.order_posterior(dataset, settings)
    problem = prepare(dataset, settings)
    if settings.error_rate:
        problem = problem.doubting(problem.library.affordable([np.ones_like(problem.doubted)]))
    return problem, probability @ features(orders)


@pytest.mark.parametrize(
    ("name", "kernel"),
    [*product(CASES, ORDER_KERNELS | INHERITANCE_KERNELS), (SPARSE, "phases"), (SPARSE, "summed blocks")],
)
def test_a_kernel_keeps_the_posterior(name, kernel):
    problem, expected = exact(name)
    schedule = (ORDER_KERNELS | INHERITANCE_KERNELS)[kernel]
    rng = np.random.default_rng(1)
    uneven = focus.from_two_point(rng.random((6, 6)))._replace(
        effort=focus.cumulative(rng.uniform(1, 3, 6)), reach=np.array([1, 2, 3, 1, 2, 3])
    )
    draws = []
    for stream in range(4):
        chain = problem.imputed(stream, rng.permutation(6), 0.2, rng)
        meioses = chain.crossovers.size
        chain.learnt[0, :12, :2] = [rng.permutation(meioses)[:2] for _ in range(12)]
        chain.cells[:] = rng.integers([6, meioses], size=chain.cells.shape)
        chain.cell_effort[:] = focus.cumulative(rng.random(len(chain.cells)) ** 20)
        draws.append(problem.run(chain, schedule, uneven, 4200, 4, rng).order[200:])
    assert_mean(features(np.array(draws)), expected, resolution=0.015)


def test_a_wrong_phase_is_mended_though_its_crossovers_are_scattered():
    design = {"theta": (0.01,) * 7, "chromosomes": 1, "children": 30, "alleles": (20, 20), "shuffle": False}
    dataset = simulated("full-sib", **design, missing_rate=0, error_rate=0).dataset
    genotypes = dataset.genotypes.copy()
    genotypes[1:-1] = MISSING
    problem = prepare(replace(dataset, genotypes=genotypes), MapSettings(error_rate=0))
    rng, even = np.random.default_rng(1), focus.from_two_point(np.ones((8, 8)))
    chain = problem.imputed(0, np.arange(8), 0.01, rng)
    paternal = problem.target.families.gene % 2 == 0

    def recombinant():
        return unpack(chain.bits[0] ^ chain.bits[-1], paternal.size)[paternal].sum()

    # The sire's last marker is inverted, and each child crosses over to it at a place of its own.
    fewest = min(recombinant(), 30 - recombinant())
    if recombinant() == fewest:
        chain.bits[-1] ^= pack(paternal)
        chain.allele[-1, :2] = chain.allele[-1, 1::-1].copy()
    beyond = np.arange(8)[:, None] > rng.integers(7, size=paternal.size)
    chain.bits[:] = chain.bits[0] ^ (pack(beyond) & (chain.bits[0] ^ chain.bits[-1]))
    assert recombinant() == 30 - fewest > 20
    problem.run(chain, Schedule(phases=1.0), even, 1, 1, rng)
    assert recombinant() == fewest
