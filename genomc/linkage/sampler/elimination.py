"""The order in which a family's gene copies are summed out, as a list of products of two tables.

Loops need no special case: they only make some tables wider. Where a table would be too wide, some gene
copies are held at their present alleles, and a second plan holds others, so that the blocks overlap.
"""

import heapq
import math
from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from genomc.linkage.sampler.jit import Ints

FOUNDER, COPIED, TRANSMITTED, PENETRANCE, HELD = range(5)
FIELD = 6
"""Bits of a table's key for one gene copy's allele."""
UNIT = -1
"""The table that holds just the number 1."""

_ALWAYS_EXACT, _MOST_GENES, _MOST_ENTRIES = 5, 9, 200_000
# A product of this many factors is still far from underflow.
_RESCALE_EVERY = 96


class Factor(NamedTuple):
    kind: int
    subject: int
    """A gene copy; for a penetrance, the person's first."""
    scope: tuple[int, ...]


class Plan(NamedTuple):
    factors: Ints
    """Rows of kind, subject, place among the held copies, and the key shifts of up to three variables."""
    steps: Ints
    """Rows of two tables, the key bits that they share, those that are kept, and whether to rescale.
    Tables are numbered with the factors first and then the result of each step."""
    held: Ints


def family_factors(parent: Ints, meiosis: Ints, source: Ints) -> list[Factor]:
    """The arrays cover one family's gene copies, and `parent` counts from its first person."""
    factors = [Factor(PENETRANCE, gene, (gene, gene + 1)) for gene in range(0, parent.size, 2)]
    for gene, first in enumerate((2 * parent).tolist()):
        if first < 0:
            factors.append(Factor(FOUNDER, gene, (gene,)))
        elif meiosis[gene] < 0:
            factors.append(Factor(COPIED, gene, (gene, first + int(source[gene]))))
        else:
            factors.append(Factor(TRANSMITTED, gene, (gene, first, first + 1)))
    return factors


def plan_elimination(
    factors: Sequence[Factor],
    sizes: Sequence[float],
    *,
    spare: Collection[int] = (),
    widest: int = _MOST_GENES,
) -> Plan:
    """`sizes` estimates how many alleles each copy can have. Copies in `spare` are held only at need."""
    order, held = _greedy_order(factors, [math.log(size) for size in sizes], spare, widest)
    # Each use of a held copy becomes a variable of its own, tied to the present allele.
    fresh, place = count(len(sizes)), {gene: index for index, gene in enumerate(held)}
    cut, stand_ins = [], []
    for factor in factors:
        scope = tuple(next(fresh) if gene in place else gene for gene in factor.scope)
        cut.append(factor._replace(scope=scope))
        for gene, variable in zip(factor.scope, scope, strict=True):
            if gene in place:
                cut.append(Factor(HELD, gene, (variable,)))
                stand_ins.append(variable)
    products = _products([set(factor.scope) for factor in cut], stand_ins + order)
    shift = _key_shifts(products)

    def mask(variables: set[int]) -> int:
        return sum((2**FIELD - 1) << shift[variable] for variable in variables)

    rows = [[f.kind, f.subject, place.get(f.subject, 0), *(shift[v] for v in f.scope), 0, 0][:6] for f in cut]
    steps = [[p.left, p.right, mask(p.shared), mask(p.kept), p.rescale] for p in products]
    return Plan(*(np.array(values, dtype=np.int64) for values in (rows, steps, held)))


def _greedy_order(
    factors: Sequence[Factor], weights: Sequence[float], spare: Collection[int], widest: int
) -> tuple[list[int], list[int]]:
    """Always sum out the copy whose table is smallest. Returns the order and the copies to hold."""
    neighbours: list[set[int]] = [set() for _ in weights]
    for factor in factors:
        for gene in factor.scope:
            neighbours[gene].update(factor.scope)
    cost = [sum(weights[other] for other in around) for around in neighbours]
    queue = [(value, -gene) for gene, value in enumerate(cost)]
    heapq.heapify(queue)
    order: list[int] = []
    held: list[int] = []
    while queue:
        value, gene = heapq.heappop(queue)
        gene = -gene
        clique = neighbours[gene]
        if not clique or value != cost[gene]:
            continue
        too_big = len(clique) > _ALWAYS_EXACT and value > math.log(_MOST_ENTRIES)
        hold = len(clique) > widest or too_big
        if hold:
            gene = max(clique, key=lambda other: (other not in spare, len(neighbours[other]), other))
        (held if hold else order).append(gene)
        others, neighbours[gene] = neighbours[gene] - {gene}, set()
        for other in others:
            added = set() if hold else others - neighbours[other]
            neighbours[other] |= added
            neighbours[other].remove(gene)
            cost[other] += sum(weights[new] for new in added) - weights[gene]
            heapq.heappush(queue, (cost[other], -other))
    return order, held


class _Product(NamedTuple):
    left: int
    right: int
    shared: set[int]
    joined: set[int]
    kept: set[int]
    rescale: bool


def _products(scopes: list[set[int]], order: Sequence[int]) -> list[_Product]:
    """Multiply each variable's tables, narrowest first, summing out whatever no other table mentions."""
    users: dict[int, set[int]] = {variable: set() for variable in order}
    for table, scope in enumerate(scopes):
        for variable in scope:
            users[variable].add(table)
    depth = [1] * len(scopes)
    products: list[_Product] = []

    def multiply(left: int, right: int) -> int:
        other = set() if right == UNIT else scopes[right]
        joined = scopes[left] | other
        for variable in joined:
            users[variable] -= {left, right}
        kept = {variable for variable in joined if users[variable]}
        for variable in kept:
            users[variable].add(len(scopes))
        factors = depth[left] + (0 if right == UNIT else depth[right])
        products.append(_Product(left, right, scopes[left] & other, joined, kept, factors >= _RESCALE_EVERY))
        scopes.append(kept)
        depth.append(1 if products[-1].rescale else factors)
        return len(scopes) - 1

    total = UNIT
    for variable in order:
        if users[variable]:
            result, *rest = sorted(users[variable], key=lambda table: (len(scopes[table]), table))
            for table in rest or [UNIT]:
                result = multiply(result, table)
            if not scopes[result]:
                total = result if total == UNIT else multiply(total, result)
    return products


def _key_shifts(products: Sequence[_Product]) -> dict[int, int]:
    """Give variables that meet in a product different fields, so that no key ever needs repacking."""
    shift: dict[int, int] = {}
    for product in reversed(products):
        taken = {shift[variable] for variable in product.kept}
        free = (field for field in count(0, FIELD) if field not in taken)
        for variable in sorted(product.joined - product.kept):
            shift[variable] = next(free)
    return shift
