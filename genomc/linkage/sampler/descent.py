"""The likelihood of given indicators, from the graph that typed people draw between the founders' copies.

Each typed person joins two founder copies, and a connected set of copies has at most two assignments of
alleles (Sobel and Lange 1996). The true genotypes of typed people are held, so that typing errors and half
calls need no case of their own. It is several times quicker than a circuit.
"""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.linkage.sampler.jit import Floats, inlined, kernel, popcount
from genomc.linkage.sampler.peeling import pass_down, peel, sample_peeled
from genomc.linkage.sampler.state import Chain, Graph, Target, Work

_ANY = -1
"""The set of all alleles."""


@inlined
def by_graph(target: Target, work: Work, marker: int) -> bool:
    """A wrong phase can hide as errors, or errors as crossovers, and only a circuit changes both at once. So
    some sweeps use circuits throughout, and dense markers always do."""
    return not (work.by_circuit[0] or target.evidence.dense[marker] or target.evidence.x_linked[marker])


@inlined
def is_blocked(target: Target, chain: Chain, work: Work, marker: int, family: int) -> bool:
    return chain.frozen[marker, family] and not by_graph(target, work, marker)


@kernel
def log_fit(
    target: Target, chain: Chain, work: Work, marker: int, family: int, adopt: bool, rng: Generator
) -> float:
    """ln P(a family's data at a marker | the indicators in `work.rows[1]`), up to a constant.

    To `adopt` them is to give them to the marker, and draw its alleles. `work.bridge` must copy the left row.
    """
    if not by_graph(target, work, marker):
        return _log_fit_by_circuit(target, chain, work, marker, family, adopt, rng)
    families = target.families
    people = slice(families.first_person[family], families.first_person[family + 1])
    genes = slice(2 * people.start, 2 * people.stop)
    descent = families.descent[families.first_descent[family] : families.first_descent[family + 1]]
    pass_down(descent, work.rows[1], work.graph.origin)
    typed, alleles = target.evidence.typed[marker, people], chain.allele[marker, genes]
    graph = Graph(work.graph.origin[genes], work.graph.allowed, work.graph.edges, work.graph.members)
    fit = _assign(typed, alleles, chain.frequency[marker], alleles.size - len(descent), graph, adopt, rng)
    for word in range(chain.bits.shape[1] * adopt):
        chain.bits[marker, word] = work.rows[1, word]
    return fit


@kernel
def _log_fit_by_circuit(
    target: Target, chain: Chain, work: Work, marker: int, family: int, adopt: bool, rng: Generator
) -> float:
    fit = peel(target, chain, work, marker, family, work.rows, 1, 1)
    if adopt:
        sample_peeled(target, chain, work, marker, family, rng)
    return fit


@inlined
def _assign(
    typed: NDArray[np.bool_],
    alleles: NDArray[np.int8],
    frequency: Floats,
    founders: int,
    graph: Graph,
    draw: bool,
    rng: Generator,
) -> float:
    """Sum over the founder alleles that give the typed people their genotypes, and perhaps draw one set."""
    origin, allowed, edges, count = graph.origin, graph.allowed, graph.edges, 0
    for founder in range(founders):
        allowed[founder] = _ANY
    for person in range(typed.size):
        if typed[person]:
            u, v = origin[2 * person], origin[2 * person + 1]
            a, b = 1 << (alleles[2 * person] & 63), 1 << (alleles[2 * person + 1] & 63)
            allowed[u] &= a | b
            allowed[v] &= (a | b) * ((u != v) | (a == b))
            if not (allowed[u] and allowed[v]):
                return -math.inf
            edges[count, 0], edges[count, 1] = u, v
            count += a != b
    count, fit, log_scale = _propagate(graph, count), 1.0, 0.0
    while count > 0:
        # What is left are copies that could each be either of two alleles: settling one settles its set.
        start, before = edges[0, 0], count
        both = allowed[start]
        low = allowed[start] = both & -both
        count, size, odds = _propagate(graph, count), 0, 1.0
        ratio = frequency[popcount((both ^ low) - 1)] / frequency[popcount(low - 1)]
        for end in range(2 * (before - count) * (count >= 0)):
            copy = edges[count + (end >> 1), end & 1]
            if allowed[copy] > 0:
                odds *= ratio if allowed[copy] == low else 1 / ratio
                graph.members[size], allowed[copy] = copy, -allowed[copy]
                size += 1
        other = draw and rng.random() * (1 + odds) >= 1
        for copy in graph.members[:size]:
            allowed[copy] = -allowed[copy] ^ (both * other)
        fit *= 1 + odds
        if fit > 1e200:
            fit, log_scale = 1.0, log_scale + math.log(fit)
    if count < 0:
        return -math.inf
    for founder in range(founders):
        if allowed[founder] != _ANY:
            fit *= frequency[popcount(allowed[founder] - 1)]
        elif draw:
            allowed[founder] = 1 << draw_allele(frequency, rng)
        if fit < 1e-200:
            fit, log_scale = 1.0, log_scale + math.log(fit)
    for gene in range(alleles.size * draw):
        alleles[gene] = popcount(allowed[origin[gene]] - 1)
    return log_scale + math.log(fit)


@inlined
def _propagate(graph: Graph, count: int) -> int:
    """A heterozygote with one copy settled settles the other. Moves the edges that are still open to the
    front and returns their number, or -1 at a contradiction."""
    allowed, edges, before = graph.allowed, graph.edges, -1
    while count != before:
        before, count = count, 0
        for edge in range(before):
            u, v = edges[edge, 0], edges[edge, 1]
            a, b = allowed[u], allowed[v]
            open_a, open_b = a & (a - 1) != 0, b & (b - 1) != 0
            if a == b and not open_a:
                return -1
            allowed[u], allowed[v] = a & ~(0 if open_b else b), b & ~(0 if open_a else a)
            edges[edge, 0], edges[edge, 1] = edges[count, 0], edges[count, 1]
            edges[count, 0], edges[count, 1] = u, v
            count += open_a & open_b
    return count


@inlined
def draw_allele(frequency: Floats, rng: Generator) -> int:
    """`frequency` may be padded with zeros."""
    u, allele = rng.random(), 0
    while allele < frequency.size - 1 and u >= frequency[allele] and frequency[allele + 1] > 0:
        u -= frequency[allele]
        allele += 1
    return allele
