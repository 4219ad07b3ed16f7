"""Tiny pedigrees with simulated genotypes, small enough for the twin."""

from dataclasses import replace

import numpy as np

from genomc.linkage import Design, Pedigree, simulate_map
from genomc.linkage.convergence import batch_error
from genomc.linkage.dataset import MISSING

# A person is a letter, upper case for a male; `cAb` is c, the daughter of A and b. A dash marks the untyped.
PEDIGREES = {
    "nuclear": "A- b cAb DAb eAb FAb",
    "three generations": "A b- cAb- D eDc FDc GDc",
    "sib mating": "A- b- CAb dAb- eCd FCd",
    "selfed": "a- baa- cbb dbb ebb",
    "two sires, two dams": "A B- c d- eAc FAd gBc HBd",
    "two pieces": "A b- cAb DAb E f gEf HEf",
    "backcross to the sire": "A- b cAb- DAc eAc FAc",
}


def tiny(name, seed=1, **design):
    """A data set on one of `PEDIGREES`, or a pedigree written like them, with markers in their true order."""
    people = PEDIGREES.get(name, name).split()
    ids = [person[0] for person in people]
    sire, dam = np.array(
        [[ids.index(p) for p in person.rstrip("-")[1:]] or [-1, -1] for person in people], dtype=np.int32
    ).T
    sex = np.array([1 if person.isupper() else 2 for person in ids], dtype=np.int8)
    pedigree = Pedigree(tuple(ids), ("",) * len(ids), sire, dam, sex, np.zeros(len(ids), dtype=bool))
    design = Design(**{"theta": (0.1, 0.25), "alleles": (3, 3), "shuffle": False} | design)
    dataset = simulate_map(design, seed=seed, pedigree=pedigree).dataset
    return dataset.untype([index for index, person in enumerate(people) if person.endswith("-")])


def with_half_calls(dataset):
    genotypes = dataset.genotypes.copy()
    genotypes[::2, -1, 1] = genotypes[1::2, -2, 1] = MISSING
    return replace(dataset, genotypes=genotypes)


def with_likelihoods(dataset):
    """The calls blurred, as by a few reads."""
    rng = np.random.default_rng(1)
    tables = [dataset.penetrance(marker) for marker in range(len(dataset.markers))]
    blurred = [np.maximum(table, 0.3 * rng.random(table.shape, dtype=np.float32) ** 3) for table in tables]
    return replace(dataset, likelihoods=tuple(blurred))


def mixed(first, second, markers):
    """`first`, with these markers taken from `second`."""
    genotypes = first.genotypes.copy()
    genotypes[markers] = second.genotypes[markers]
    chosen = tuple((second if index in markers else first).markers[index] for index in range(len(genotypes)))
    return replace(first, genotypes=genotypes, markers=chosen)


def assert_mean(draws, exact, *, resolution):
    """Within 4.5 Monte Carlo errors, which must be small enough for that to mean something."""
    mean, error = draws.mean(axis=(0, 1), dtype=float), batch_error(draws)
    assert np.max(error) < resolution
    assert (np.abs(mean - exact) < 4.5 * error + resolution / 20).all(), f"{mean} ± {error}, not {exact}"
