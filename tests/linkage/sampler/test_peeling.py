import numpy as np
import pytest

from genomc.linkage import MapSettings
from genomc.linkage.problem import prepare
from genomc.linkage.sampler import descent
from genomc.linkage.sampler.jit import pack
from genomc.linkage.sampler.peeling import peel, set_bridge
from genomc.linkage.sampler.state import new_work
from tests.linkage.sampler import twin
from tests.linkage.sampler.cases import PEDIGREES, tiny, with_half_calls, with_likelihoods

pytestmark = pytest.mark.xdist_group("numba")

KINDS = {
    "calls": lambda name: tiny(
        name, alleles=(3, 4) if name != "two sires, two dams" and name != "two pieces" else (3, 3)
    ),
    "half calls": lambda name: with_half_calls(tiny(name)),
    "SNPs with errors": lambda name: tiny(name, alleles=(2, 2), error_rate=0.2),
    "likelihoods with errors": lambda name: with_likelihoods(tiny(name)),
    "X-linked": lambda name: tiny(name, x_linked=True),
}
# (sex, left and right).
THETA = np.array([[0.05, 0.3], [0.2, 0.1]])


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, kind) for name in PEDIGREES for kind in KINDS if (name, kind) != ("selfed", "X-linked")],
)
def test_peeling_equals_enumeration(name, kind):
    """The likelihood of the middle marker, given random indicators at both neighbours."""
    dataset, rng = KINDS[kind](name), np.random.default_rng(1)
    settings = MapSettings(sex_specific=True, fixed_frequencies=True, error_rate=0.1 * ("errors" in kind))
    problem = prepare(dataset, settings)
    families, work = problem.target.families, new_work(problem.target)
    chain = problem.imputed(0, np.arange(3), 0.2, rng)
    flanks = rng.random((3, families.gene.size)) < 0.5
    for sex in range(2):
        set_bridge(work.bridge, sex, *THETA[sex])
    peeled = sum(
        peel(problem.target, chain, work, 1, family, pack(flanks), 0, 2)
        for family in range(len(families.family_mask))
    )

    # A meiosis that the sampler does not track has no neighbours; on the X, a sire's is not random at all.
    bits, children = twin.indicators(dataset.pedigree), np.flatnonzero(~dataset.pedigree.is_founder).tolist()
    transmission = np.tile([1.0 if kind == "X-linked" else 0.5, 0.5], (len(bits), len(children)))
    for meiosis, (person, side) in enumerate(zip(*np.divmod(families.gene, 2), strict=True)):
        chances = np.where(
            flanks[[0, 2], meiosis] != np.array([[0], [1]]), THETA[side], 1 - THETA[side]
        ).prod(axis=1)
        column = 2 * children.index(families.person[person]) + side
        transmission[:, column] = (chances / chances.sum())[bits[:, column]]
    emission = twin.Locus(dataset, 1).emission(dataset.markers[1].frequencies, settings.error_rate)
    assert peeled == pytest.approx(np.log(transmission.prod(axis=1) @ emission), abs=1e-5)


@pytest.mark.parametrize("name", PEDIGREES)
def test_the_founder_graph_equals_enumeration(name, monkeypatch):
    """The likelihood of every inheritance vector, possible or not; and the alleles drawn give the calls."""
    monkeypatch.setattr(descent, "popcount", lambda word: int(word).bit_count())
    dataset, rng = tiny(name, seed=2), np.random.default_rng(1)
    problem = prepare(dataset, MapSettings(fixed_frequencies=True, error_rate=0))
    target, work = problem.target, new_work(problem.target)
    families, chain = target.families, problem.imputed(0, np.arange(3), 0.2, rng)
    children = np.flatnonzero(~dataset.pedigree.is_founder).tolist()
    places = np.array([2 * children.index(families.person[gene // 2]) + gene % 2 for gene in families.gene])
    markers = np.flatnonzero(~target.evidence.dense)
    assert markers.size
    for marker in markers:
        emission = twin.Locus(dataset, marker).emission(dataset.markers[marker].frequencies, 0)
        typed = target.evidence.typed[marker]
        for vector in range(2**places.size):
            bits = vector >> np.arange(places.size) & 1
            work.rows[1], expected = pack(bits), emission[bits @ 2**places]
            for adopt in (False, True)[: 1 + (expected > 0)]:
                fit = sum(
                    descent.log_fit(target, chain, work, marker, family, adopt, rng)
                    for family in range(len(families.family_mask))
                )
                assert adopt or np.exp(fit) == pytest.approx(expected, rel=1e-6)
            drawn = np.sort(chain.allele[marker].reshape(-1, 2))
            assert (drawn[typed] == target.evidence.calls[marker, typed]).all()
