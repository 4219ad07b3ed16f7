"""Peel one family at one marker by running its circuit, and sample backwards: the L-sampler."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.linkage.sampler.circuit import ONE, TAGS, ZERO, Inputs, Operations
from genomc.linkage.sampler.jit import Bits, Floats, Ints, get_bit, inlined, kernel, set_bit
from genomc.linkage.sampler.state import NOBODY, Chain, Target, Work


@kernel
def set_bridge(bridge: Floats, sex: int, left: float, right: float) -> None:
    """P(indicator | its neighbours'), given the two recombination fractions; 0.5 stands for no neighbour."""
    for flanks in range(4):
        zero = (left if flanks & 2 else 1 - left) * (right if flanks & 1 else 1 - right)
        one = (1 - left if flanks & 2 else left) * (1 - right if flanks & 1 else right)
        bridge[sex, flanks, 0], bridge[sex, flanks, 1] = zero / (zero + one), one / (zero + one)


@inlined
def peel(
    target: Target, chain: Chain, work: Work, marker: int, family: int, bits: Bits, left: int, right: int
) -> float:
    """ln P(the family's data at the marker | rows `left` and `right` of `bits`), under `work.bridge`.

    Calls that are not doubted count as 1: their penetrance is the same in every state that the circuit has.
    """
    families, circuits, values, inputs = target.families, target.circuits, work.values, target.circuits.inputs
    for allele in range(inputs.alleles):
        values[inputs.frequency + allele] = chain.frequency[marker, allele]
    slot = np.uint64(inputs.transmission)
    for meiosis in range(families.first_meiosis[family], families.first_meiosis[family + 1]):
        flanks = np.uint64(2 * get_bit(bits, left, meiosis) + get_bit(bits, right, meiosis))
        sex = np.uint64(families.sex[np.uint64(meiosis)])
        values[slot], values[slot + np.uint64(1)] = work.bridge[sex, flanks, 0], work.bridge[sex, flanks, 1]
        slot += np.uint64(2)
    people = chain.penetrance[marker, families.first_person[family] : families.first_person[family + 1]]
    _copy(people, values[inputs.penetrance :])
    turn = chain.turn[0]
    first = circuits.first_held[turn, family]
    for place in range(circuits.first_held[turn, family + 1] - first):
        present = chain.allele[marker, circuits.held[first + place]]
        for allele in range(inputs.alleles):
            values[inputs.held + place * inputs.alleles + allele] = present == allele or present < 0
    start, stop = circuits.span[turn, marker, family, 0], circuits.span[turn, marker, family, 1]
    return _evaluate(circuits.operations[start:stop], values, inputs.operations)


@kernel
def _copy(table: NDArray[np.float32], values: Floats) -> None:
    for index in range(table.size):
        values[index] = table.flat[index]


@kernel
def _evaluate(operations: Operations, values: Floats, first: int) -> float:
    results, log_scale = values[first:], 0.0
    for row in range(len(operations)):
        a, b, c, d = operations[row, 0], operations[row, 1], operations[row, 2], operations[row, 3]
        if a != ZERO:
            results[row] = values[a] * values[b] + values[c] * values[d]
        elif values[c] > 1e-300:
            results[row] = 1 / values[c]
            log_scale += math.log(values[c])
        else:
            return -math.inf
    return log_scale + math.log(results[len(operations) - 1])


@inlined
def sample_peeled(target: Target, chain: Chain, work: Work, marker: int, family: int, rng: Generator) -> None:
    """Draw the indicators and alleles of the family that has just been peeled."""
    families, circuits, turn = target.families, target.circuits, chain.turn[0]
    first, stop = families.first_meiosis[family], families.first_meiosis[family + 1]
    gene, last = 2 * families.first_person[family], 2 * families.first_person[family + 1]
    operations = circuits.operations[
        circuits.span[turn, marker, family, 0] : circuits.span[turn, marker, family, 1]
    ]
    alleles, drawn = chain.allele[marker], work.drawn[: stop - first]
    _descend(operations, work.values, circuits.inputs, work.stack, drawn, alleles[gene:], rng)
    for meiosis in range(first, stop):
        set_bit(chain.bits, marker, meiosis, drawn[meiosis - first])
    for copy in range(gene, last):
        if families.parent[copy] >= 0:
            side = (
                families.source[copy] if families.meiosis[copy] < 0 else drawn[families.meiosis[copy] - first]
            )
            alleles[copy] = alleles[2 * families.parent[copy] + side]


@kernel
def _descend(
    operations: Operations,
    values: Floats,
    inputs: Inputs,
    stack: Ints,
    drawn: Ints,
    alleles: NDArray[np.int8],
    rng: Generator,
) -> None:
    """From the likelihood down, follow one term of each sum. The inputs reached spell out one draw."""
    for meiosis in range(drawn.size):
        drawn[meiosis] = -1
    stack[0], height = inputs.operations + len(operations) - 1, 1
    a: Any
    b: Any
    while height:
        height -= 1
        node, a, b, share = stack[np.uint64(height)], ZERO, ONE, -1.0
        # A long sum is a chain of operations, and one uniform number serves for all of it.
        while b == ONE and node >= inputs.operations:
            row = np.uint64(node - inputs.operations)
            a, b = np.int64(operations[row, 0]), np.int64(operations[row, 1])
            c, d = operations[row, 2], operations[row, 3]
            if a != ZERO and c != ZERO:
                share = share if share >= 0 else rng.random() * values[np.uint64(node)]
                left = values[np.uint64(a)] * values[np.uint64(b)]
                if share >= left and values[c] * values[d] > 0:
                    a, b, share = np.int64(c), np.int64(d), share - left
            node = a
        if TAGS <= b < inputs.frequency:
            alleles[b - TAGS] = a - inputs.frequency
        for operand in (a, b):
            stack[np.uint64(height)] = operand
            height += int(operand >= inputs.operations)
            if inputs.transmission <= operand < inputs.penetrance:
                drawn[np.uint64((operand - inputs.transmission) >> 1)] = (operand - inputs.transmission) & 1
    # A meiosis that was never reached made no difference to the data.
    for meiosis in range(drawn.size):
        if drawn[meiosis] < 0:
            drawn[meiosis] = rng.random() >= values[inputs.transmission + 2 * meiosis]


@inlined
def remember(target: Target, chain: Chain, work: Work, marker: int, family: int) -> None:
    """Keep a marker's indicators in `work.rows[0]`, and a family's alleles there in `work.alleles`."""
    for word in range(chain.bits.shape[1]):
        work.rows[0, word] = chain.bits[marker, word]
    for gene in range(2 * target.families.first_person[family], 2 * target.families.first_person[family + 1]):
        work.alleles[gene] = chain.allele[marker, gene]


@inlined
def restore(target: Target, chain: Chain, work: Work, marker: int, family: int) -> None:
    for word in range(chain.bits.shape[1]):
        chain.bits[marker, word] = work.rows[0, word]
    for gene in range(2 * target.families.first_person[family], 2 * target.families.first_person[family + 1]):
        chain.allele[marker, gene] = work.alleles[gene]


@kernel
def redraw(
    target: Target, chain: Chain, work: Work, marker: int, left: int, right: int, skip: Bits, rng: Generator
) -> None:
    """Draw a marker's indicators and alleles under `work.bridge`, in families that are not in `skip`."""
    families = target.families
    for family in range(len(families.family_mask)):
        first = families.first_meiosis[family]
        skipped = first < families.first_meiosis[family + 1] and get_bit(skip, 0, first)
        if skipped or chain.frozen[marker, family]:
            continue
        if peel(target, chain, work, marker, family, chain.bits, left, right) > -math.inf:
            sample_peeled(target, chain, work, marker, family, rng)


@kernel
def locus_step(target: Target, chain: Chain, work: Work, rank: int, imputing: bool, rng: Generator) -> None:
    """The L-sampler. Sequential imputation is the same step, blind to the marker on the right."""
    left = chain.order[rank - 1] if rank > 0 else NOBODY
    right = chain.order[rank + 1] if rank + 1 < chain.order.size and not imputing else NOBODY
    for sex in range(chain.theta.shape[1]):
        before = 0.5 if left == NOBODY else chain.theta[rank - 1, sex]
        set_bridge(work.bridge, sex, before, 0.5 if right == NOBODY else chain.theta[rank, sex])
    for word in range(work.rows.shape[1]):
        work.rows[0, word] = 0
    redraw(target, chain, work, chain.order[rank], left, right, work.rows, rng)
