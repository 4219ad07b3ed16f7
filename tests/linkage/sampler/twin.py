"""The map posterior by enumeration, for pedigrees of up to ten meioses. It shares no code with the sampler.

An inheritance vector has one bit for each meiosis: bit `2 * k + side` for the k-th child.
"""

from itertools import pairwise, permutations, product
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import roots_jacobi
from scipy.stats import poisson

from genomc.linkage.dataset import genotype_index
from genomc.linkage.pedigree import MALE


def indicators(pedigree):
    """(vector, meiosis)."""
    meioses = 2 * int((~pedigree.is_founder).sum())
    return np.arange(2**meioses)[:, None] >> np.arange(meioses) & 1


def beta_nodes(a, b, count):
    """Gauss quadrature for Beta(a, b)."""
    x, weights = roots_jacobi(count, b - 1, a - 1)
    return list(zip((x + 1) / 2, weights / weights.sum(), strict=True))


def dirichlet_nodes(concentration):
    if len(concentration) == 1:
        return [(np.ones(1), 1.0)]
    first, rest = beta_nodes(concentration[0], sum(concentration[1:]), 5), dirichlet_nodes(concentration[1:])
    return [(np.array([x, *(1 - x) * p]), u * v) for (x, u), (p, v) in product(first, rest)]


class Locus:
    """One marker's true genotypes, under each inheritance vector and each set of founder alleles."""

    def __init__(self, dataset, marker):
        pedigree, alleles = dataset.pedigree, len(dataset.markers[marker].alleles)
        self.recorded = dataset.penetrance(marker).astype(float)
        self.typed = np.flatnonzero(dataset.typed[marker])
        on_x = dataset.markers[marker].x_linked
        self.haploid = (pedigree.sex == MALE) & on_x
        bits = indicators(pedigree)
        self.possible = np.ones(len(bits), dtype=bool)
        # The founder copy that each gene copy descends from: (person, side, vector).
        origin, copies, child = np.zeros((len(pedigree), 2, len(bits)), dtype=int), 0, 0
        for person in range(len(pedigree)):
            for side in (1,) if self.haploid[person] else (1, 0):
                if pedigree.is_founder[person]:
                    origin[person, side], copies = copies, copies + 1
                else:
                    parent = origin[pedigree.parents[person, side]]
                    origin[person, side] = np.where(bits[:, 2 * child + side], parent[1], parent[0])
            if self.haploid[person]:
                origin[person, 0] = origin[person, 1]
            if not pedigree.is_founder[person]:
                # A sire gives his own sire's Y to sons, and his dam's X to daughters.
                self.possible &= (not on_x) | (bits[:, 2 * child] == (not self.haploid[person]))
                child += 1
        self.founders = np.array(list(product(range(alleles), repeat=copies)), dtype=np.int8).T
        self.index = np.array([[genotype_index(a, b) for b in range(alleles)] for a in range(alleles)])
        self.origin = origin
        self.sibling = {}
        for person in set(self.typed) & set(np.flatnonzero(~pedigree.is_founder)):
            sire, dam = dataset.genotypes[marker, pedigree.parents[person]]
            children = [(b, b) for b in dam] if self.haploid[person] else list(product(sire, dam))
            if np.min(children) >= 0:
                self.sibling[person] = np.mean([self.recorded[person, self.index[pair]] for pair in children])

    def emission(self, frequencies, error_rate, mistyped=None, sibling_rate=0):
        """P(records | vector); with `mistyped`, jointly with that person's call being wrong."""
        p = np.asarray(frequencies)
        joint = np.outer(self.possible, p[self.founders].prod(axis=0))
        for person in self.typed:
            fit = self.recorded[person][self.index]
            chance = p @ fit.diagonal() if self.haploid[person] else p @ fit @ p
            own = fit + sibling_rate * (self.sibling.get(person, fit) - fit)
            penetrance = ((1 - error_rate) * own + error_rate * chance) * ((fit == 0) | (person != mistyped))
            by_copies = penetrance[self.founders[:, None], self.founders[None, :]]
            joint *= by_copies[self.origin[person, 0], self.origin[person, 1]]
        return joint.sum(axis=1)


def emissions(dataset, settings, usual, mistyped=(None, None)):
    """(marker, vector), with allele frequencies and markers' own error rates fixed or integrated out; then
    the same times the marker's expected number of errors."""
    rates = [[(rate, 1.0)] for rate in usual]
    if settings.error_rate is None:
        rates = [[(rate, 0.98), *((own, 0.02 * w) for own, w in beta_nodes(1, 10, 4))] for rate in usual]
    table = np.zeros((2, len(dataset.markers), len(indicators(dataset.pedigree))))
    for index, marker in enumerate(dataset.markers):
        locus, known = Locus(dataset, index), np.array(marker.frequencies)
        nodes = (
            [(known, 1.0)]
            if settings.fixed_frequencies
            else dirichlet_nodes(1 + settings.frequency_weight * known)
        )
        person = mistyped[1] if index == mistyped[0] else None
        for (p, u), (stranger, v), (sibling, w) in product(nodes, *rates):
            errors = locus.typed.size * stranger + len(locus.sibling) * sibling
            table[:, index] += np.outer([1, errors], u * v * w * locus.emission(p, stranger, person, sibling))
    return table


# Quadrature on [0, 0.5], crowded towards 0 where the adaptive prior has its spikes.
_U, _W = np.array(beta_nodes(1, 1, 80)).T
THETA, WIDTH = 0.5 * _U**4, 2 * _U**3 * _W


def order_posterior(dataset, settings):
    """Every order and its probability, under the uniform prior and a known error rate."""
    emission, bits = emissions(dataset, settings, (settings.error_rate, 0))[0], indicators(dataset.pedigree)
    r = np.arange(bits.shape[1] + 1)[:, None]
    link = (THETA**r * (1 - THETA) ** r[::-1]) @ WIDTH
    vectors = np.arange(len(bits))
    step = link[bits.sum(axis=1)[vectors[:, None] ^ vectors]]
    orders = np.array([order for order in permutations(range(len(emission))) if order[0] < order[-1]])
    forward = emission[orders[:, 0]]
    for markers in orders.T[1:]:
        forward = forward @ step * emission[markers]
    return orders, forward.sum(axis=1) / forward.sum()


def theta_prior(kind):
    """The joint weight of two intervals' nodes."""
    if kind == "uniform":
        return np.outer(WIDTH, WIDTH)

    def half_beta(b):
        return b * (1 - THETA) ** (b - 1) / (1 - 0.5**b) * WIDTH

    spacings = 2 ** np.linspace(0, 16, 129)
    mixtures = np.array(
        [0.9 * half_beta(b) + 0.08 * half_beta(max(b / 8, 1)) + 0.02 * half_beta(1) for b in spacings]
    )
    return mixtures.T @ mixtures


def double_recombination(interference):
    """(node, node): the chance of recombining in both intervals. By Mather's formula it follows from the
    chance of no chiasma in each, and in the two together."""
    period = interference + 1

    def fraction(morgans):
        no_chiasma = sum((1 - k / period) * poisson.pmf(k, 2 * period * morgans) for k in range(period))
        return (1 - no_chiasma) / 2

    length = np.array(
        [brentq(lambda d, theta=theta: fraction(d) - theta, 0, 50, xtol=1e-15) for theta in THETA]
    )
    return np.maximum(THETA[:, None] + THETA - fraction(length[:, None] + length), 0) / 2


class Exact(NamedTuple):
    middle: np.ndarray
    """The probability that each marker lies between the other two."""
    theta: np.ndarray
    """The mean sum of the two recombination fractions, for each map: one, or the sires' and the dams'."""
    error_rate: float
    evidence: float


def three_point(dataset, settings, mistyped=(None, None), usual=None):
    """The posterior of three markers, under any settings. `usual` fixes the two usual error rates."""
    bits = indicators(dataset.pedigree)
    by_sex = settings.sex_specific or settings.no_crossovers or any(m.x_linked for m in dataset.markers)
    masks = [bits[:, side::2] for side in range(2)] if by_sex else [bits]
    both = double_recombination(settings.interference)
    first, second = np.maximum(THETA[:, None] - both, 0), np.maximum(THETA - both, 0)
    rates = [(usual or (settings.error_rate, 0), 1.0)]
    if settings.error_rate is None and not usual:
        rates = [
            ((a, b), u * v) for (a, u), (b, v) in product(beta_nodes(1, 100, 4), beta_nodes(0.25, 100, 3))
        ]
    tables = [emissions(dataset, settings, rate, mistyped) for rate, _ in rates]
    flipped = np.arange(len(bits))[:, None] ^ np.arange(len(bits))

    def joined(left, centre, right):
        """(left pattern, right pattern) of crossovers: the probability of the data."""
        return (left[flipped] * centre) @ right[flipped]

    def patterns(side, prior):
        """(left pattern, right pattern): their probability, with θ integrated out, in one sex."""
        crossed = masks[side]
        if by_sex and settings.no_crossovers == ("male", "female")[side]:
            return np.outer(~crossed.any(axis=1), ~crossed.any(axis=1)) * prior.sum()
        meioses, total, doubles = crossed.shape[1], crossed.sum(axis=1), crossed @ crossed.T
        table = np.zeros((meioses + 1,) * 3)
        for a, b, c in product(range(meioses + 1), repeat=3):
            if a + b + c <= meioses:
                neither = 1 - first - second - both
                table[a, b, c] = (
                    prior * first**a * second**b * both**c * neither ** (meioses - a - b - c)
                ).sum()
        return table[total[:, None] - doubles, total - doubles, doubles]

    mass, theta, error_rate = np.zeros(3), np.zeros(len(masks)), 0.0
    for middle in range(3):
        order = [(middle + 1) % 3, middle, (middle + 2) % 3]
        prior = theta_prior(settings.theta_prior) * _knowledge(dataset, settings, order)
        plain = [patterns(side, prior) for side in range(len(masks))]
        moments = [patterns(side, prior * (THETA[:, None] + THETA)) for side in range(len(masks))]
        for (_, weight), (table, errors) in zip(rates, tables, strict=True):
            data = weight * joined(*table[order])
            total = (data * np.prod(plain, axis=0)).sum()
            mass[middle] += total
            for marker in range(3):
                counted = np.where(np.arange(3)[:, None] == marker, errors, table)[order]
                error_rate += weight * (joined(*counted) * np.prod(plain, axis=0)).sum() / dataset.typed.sum()
            theta += [
                (data * np.prod([*plain[:side], moments[side], *plain[side + 1 :]], axis=0)).sum()
                for side in range(len(masks))
            ]
    return Exact(mass / mass.sum(), theta / mass.sum(), error_rate / mass.sum(), mass.sum())


def _knowledge(dataset, settings, order):
    """What the framework and the physical map say about an order and its (node, node) distances."""
    names = [dataset.names[marker] for marker in order]
    known = tuple(name for name in names if name in settings.framework)
    weight = np.full((THETA.size,) * 2, float(settings.framework in (known, known[::-1])))
    physical = np.argsort(np.argsort([marker.bp or 0 for marker in dataset.markers]))[order]
    weight *= settings.physical_prior ** (np.abs(np.diff(physical)) == 1).sum()
    morgans = np.arctanh(2 * THETA) / 2 if settings.map_function == "kosambi" else -np.log(1 - 2 * THETA) / 2
    along = [0, morgans[:, None], morgans[:, None] + morgans]
    anchors = [
        (along[rank], settings.framework_cm[name] / 100)
        for rank, name in enumerate(names)
        if name in (settings.framework_cm or {})
    ]
    for (start, known_start), (end, known_end) in pairwise(anchors):
        distance = abs(known_end - known_start)
        weight = weight * np.exp(
            -0.5 * ((end - start - distance) / (settings.framework_sd * distance + 0.001)) ** 2
        )
    return weight
