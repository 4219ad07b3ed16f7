"""Peel one family at one marker by running its circuit, and sample backwards: the L-sampler."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.linkage.sampler.circuit import ONE, TAGS, ZERO, Inputs, Operations
from genomc.linkage.sampler.jit import Bits, Floats, Ints, get_bit, inlined, kernel, multiply_add, set_bit
from genomc.linkage.sampler.state import NOBODY, Chain, Target, Work


@kernel
def set_bridge(bridge: Floats, sex: int, left: float, right: float) -> None:
    """P(indicator | its neighbours'), given the two recombination fractions; 0.5 stands for no neighbour."""
    for flanks in range(4):
        zero = (left if flanks & 2 else 1 - left) * (right if flanks & 1 else 1 - right)
        one = (1 - left if flanks & 2 else left) * (1 - right if flanks & 1 else right)
        bridge[sex, flanks, 0], bridge[sex, flanks, 1] = zero / (zero + one), one / (zero + one)


@kernel
def peel(
    target: Target, chain: Chain, work: Work, marker: int, family: int, bits: Bits, left: int, right: int
) -> float:
    """ln P(the family's data at the marker | rows `left` and `right` of `bits`), under `work.bridge`.

    Calls that are not doubted count as 1: their penetrance is the same in every state that the circuit has.
    """
    _set_transmission(target, work, family, bits, left, right, work.bridge, 0)
    return _run_circuit(target, chain, work, marker, family)[0]


@kernel
def peel_ratio(
    target: Target, chain: Chain, work: Work, marker: int, family: int, around: tuple[int, int, int, int]
) -> float:
    """`peel` between the last two markers under `work.other_bridge`, less `peel` between the first two."""
    _set_transmission(target, work, family, chain.bits, around[0], around[1], work.bridge, 0)
    _set_transmission(target, work, family, chain.bits, around[2], around[3], work.other_bridge, 1)
    here, there = _run_circuit(target, chain, work, marker, family)
    return there - here


@inlined
def _set_transmission(
    target: Target, work: Work, family: int, bits: Bits, left: int, right: int, bridge: Floats, lane: int
) -> None:
    families, values, slot = target.families, work.values, np.uint64(target.circuits.inputs.transmission)
    for meiosis in range(families.first_meiosis[family], families.first_meiosis[family + 1]):
        flanks = np.uint64(2 * get_bit(bits, left, meiosis) + get_bit(bits, right, meiosis))
        sex = np.uint64(families.sex[np.uint64(meiosis)])
        values[slot, lane], values[slot + np.uint64(1), lane] = bridge[sex, flanks, 0], bridge[sex, flanks, 1]
        slot += np.uint64(2)


@kernel
def _run_circuit(target: Target, chain: Chain, work: Work, marker: int, family: int) -> tuple[float, float]:
    families, circuits, values, inputs = target.families, target.circuits, work.values, target.circuits.inputs
    _copy(chain.frequency[marker], values[inputs.frequency :])
    people = chain.penetrance[marker, families.first_person[family] : families.first_person[family + 1]]
    _copy(people, values[inputs.penetrance :])
    turn = chain.turn[0]
    first = circuits.first_held[turn, family]
    for place in range(circuits.first_held[turn, family + 1] - first):
        present = chain.allele[marker, circuits.held[first + place]]
        for allele in range(inputs.alleles):
            node = inputs.held + place * inputs.alleles + allele
            values[node, 0] = values[node, 1] = present == allele or present < 0
    start, stop = circuits.span[turn, marker, family, 0], circuits.span[turn, marker, family, 1]
    return _evaluate(circuits.operations[start:stop], values, inputs.operations)


@kernel
def _copy(table: NDArray[np.floating[Any]], values: Floats) -> None:
    for index in range(table.size):
        values[index, 0] = values[index, 1] = table.flat[index]


@kernel
def _evaluate(operations: Operations, values: Floats, first: int) -> tuple[float, float]:
    here, there = 0.0, 0.0
    for row in range(len(operations)):
        a, b, c, d = operations[row, 0], operations[row, 1], operations[row, 2], operations[row, 3]
        if a != ZERO:
            multiply_add(values, first + row, a, b, c, d)
        else:
            for lane in range(2):
                values[first + row, lane] = 1 / values[c, lane] if values[c, lane] > 1e-300 else 0.0
            here, there = here + math.log(values[c, 0]), there + math.log(values[c, 1])
    last = first + len(operations) - 1
    return here + math.log(values[last, 0]), there + math.log(values[last, 1])


@kernel
def sample_peeled(target: Target, chain: Chain, work: Work, marker: int, family: int, rng: Generator) -> None:
    """Draw the indicators and alleles of the family that has just been peeled."""
    families, circuits, turn = target.families, target.circuits, chain.turn[0]
    first, stop = families.first_meiosis[family], families.first_meiosis[family + 1]
    operations = circuits.operations[
        circuits.span[turn, marker, family, 0] : circuits.span[turn, marker, family, 1]
    ]
    alleles, drawn = chain.allele[marker, 2 * families.first_person[family] :], work.drawn[: stop - first]
    _descend(operations, work.values, circuits.inputs, work.stack, drawn, alleles, rng)
    for meiosis in range(first, stop):
        set_bit(chain.bits, marker, meiosis, drawn[meiosis - first])
    drop_alleles(target, chain, marker, family)


@kernel
def drop_alleles(target: Target, chain: Chain, marker: int, family: int) -> None:
    """Pass the founders' alleles down a family, as its indicators say."""
    families, alleles, bits = target.families, chain.allele[marker], chain.bits[marker]
    descent = families.descent[families.first_descent[family] : families.first_descent[family + 1]]
    pass_down(descent, bits, alleles)


@inlined
def pass_down(descent: NDArray[np.uint32], bits: Bits, labels: NDArray[Any]) -> None:
    """Give each inherited gene copy the label of the copy that it comes from."""
    for row in range(len(descent)):
        meiosis = np.int64(descent[row, 2])
        side = bits[meiosis >> 6] >> (meiosis & 63) & np.int64(descent[row, 3])
        labels[descent[row, 0]] = labels[np.uint64(np.int64(descent[row, 1]) + side)]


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
                share = share if share >= 0 else rng.random() * values[np.uint64(node), 0]
                left = values[np.uint64(a), 0] * values[np.uint64(b), 0]
                if share >= left and values[c, 0] * values[d, 0] > 0:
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
            drawn[meiosis] = rng.random() >= values[inputs.transmission + 2 * meiosis, 0]


@kernel
def remember(target: Target, chain: Chain, work: Work, marker: int, family: int) -> None:
    """Keep a marker's indicators in `work.rows[0]`, and a family's alleles there in `work.alleles`."""
    for word in range(chain.bits.shape[1]):
        work.rows[0, word] = chain.bits[marker, word]
    for gene in range(2 * target.families.first_person[family], 2 * target.families.first_person[family + 1]):
        work.alleles[gene] = chain.allele[marker, gene]


@kernel
def restore(target: Target, chain: Chain, work: Work, marker: int, family: int) -> None:
    for word in range(chain.bits.shape[1]):
        chain.bits[marker, word] = work.rows[0, word]
    for gene in range(2 * target.families.first_person[family], 2 * target.families.first_person[family + 1]):
        chain.allele[marker, gene] = work.alleles[gene]


@kernel
def redraw(
    target: Target, chain: Chain, work: Work, marker: int, family: int, left: int, right: int, rng: Generator
) -> None:
    """Draw a family's indicators and alleles at a marker, under `work.bridge`."""
    frozen = chain.frozen[marker, family]
    if not frozen and peel(target, chain, work, marker, family, chain.bits, left, right) > -math.inf:
        sample_peeled(target, chain, work, marker, family, rng)


@kernel
def locus_step(
    target: Target, chain: Chain, work: Work, rank: int, family: int, imputing: bool, rng: Generator
) -> None:
    """The L-sampler. Sequential imputation is the same step, blind to the marker on the right."""
    left = chain.order[rank - 1] if rank > 0 else NOBODY
    right = chain.order[rank + 1] if rank + 1 < chain.order.size and not imputing else NOBODY
    for sex in range(chain.theta.shape[1]):
        before = 0.5 if left == NOBODY else chain.theta[rank - 1, sex]
        set_bridge(work.bridge, sex, before, 0.5 if right == NOBODY else chain.theta[rank, sex])
    redraw(target, chain, work, chain.order[rank], family, left, right, rng)
