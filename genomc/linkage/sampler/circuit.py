"""Compile the peeling of one family at one marker into a straight list of multiply-adds.

Each operation is `value[a] * value[b] + value[c] * value[d]`, and the last is the likelihood. Impossible
genotypes never get an operation, and alleles that no descendant shows are lumped as OTHER.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genomc.linkage.sampler.elimination import COPIED, FOUNDER, HELD, PENETRANCE, UNIT, Plan
from genomc.linkage.sampler.evidence import column
from genomc.linkage.sampler.jit import Ints, entry, kernel

ZERO, ONE, TAGS = 0, 1, 2
OTHER = 62
INCONSISTENT, TOO_BIG = 0, -1
Operations = NDArray[np.uint32]


class Inputs(NamedTuple):
    """Where each kind of input starts in a circuit's values. Before them come ZERO, ONE and the tags: a 1
    for each gene copy, which tells backward sampling whose allele a frequency stands for."""

    frequency: int
    transmission: int
    penetrance: int
    held: int
    operations: int
    alleles: int
    columns: int


class Locus(NamedTuple):
    """One family at one marker, counted from its first person and meiosis."""

    parent: Ints
    meiosis: Ints
    source: Ints
    male: NDArray[np.bool_]
    calls: NDArray[np.int8]
    typed: NDArray[np.bool_]
    doubted: NDArray[np.bool_]
    """Whose penetrance is an input. The others' calls are taken as true, which keeps tables sparse."""
    alleles: int
    dense: bool
    x_linked: bool


class Scratch(NamedTuple):
    operations: Operations
    terms: Ints
    """Rows of key, factor, factor: the products that will be summed by key into the next table."""
    entries: Ints
    """Rows of key and value, table after table."""
    tables: Ints
    buckets: Ints
    links: Ints
    named: Ints
    domain: Ints
    used: Ints

    @classmethod
    def of_size(cls, size: int, tables: int) -> "Scratch":
        shapes = [(size, 3), (size, 2), tables + 2, 4 * size, size, tables, tables, 3]
        return cls(np.empty((3 * size, 4), np.uint32), *(np.empty(shape, np.int64) for shape in shapes))


_OPERATIONS, _TERMS, _ENTRIES = range(3)


@entry
def compile_circuit(plan: Plan, locus: Locus, inputs: Inputs, scratch: Scratch) -> int:
    """Leave the circuit in `scratch.operations` and return its length, or INCONSISTENT or TOO_BIG."""
    _find_domains(plan.held, locus, scratch.named, scratch.domain)
    used, tables, entries, terms = scratch.used, scratch.tables, scratch.entries, scratch.terms
    # Table t is entries[tables[t + 1] : tables[t + 2]], so that UNIT comes first.
    entries[0, 0], entries[0, 1] = 0, ONE
    tables[UNIT + 1], tables[UNIT + 2] = 0, 1
    used[_OPERATIONS], used[_ENTRIES] = 0, 1
    factors = plan.factors.shape[0]
    for table in range(factors + plan.steps.shape[0]):
        used[_TERMS] = 0
        if table < factors:
            _factor_terms(plan.factors[table], locus, inputs, scratch.named, scratch.domain, terms, used)
        else:
            _product_terms(plan.steps[table - factors], scratch)
        if used[_TERMS] == 0:
            return INCONSISTENT
        room = min(len(entries) - used[_ENTRIES], (len(scratch.operations) - used[_OPERATIONS]) // 3)
        if used[_TERMS] + 1 >= room:
            return TOO_BIG
        rescale = table >= factors and plan.steps[table - factors, 4] != 0
        _sum_terms(rescale, inputs.operations, scratch)
        tables[table + 2] = used[_ENTRIES]
    _emit(entries[used[_ENTRIES] - 1, 1], ONE, ZERO, ZERO, inputs.operations, scratch.operations, used)
    return _drop_unused(scratch.operations, used[_OPERATIONS], inputs.operations, scratch.buckets)


@kernel
def _find_domains(held: Ints, locus: Locus, named: Ints, domain: Ints) -> None:
    """For each gene copy, the alleles that it must tell apart, and the values that it can take."""
    every, genes = (1 << locus.alleles) - 1, locus.parent.size
    for gene in range(genes):
        named[gene] = 0
    for gene in held:
        named[gene] = every
    for gene in range(genes - 1, -1, -1):
        person = gene >> 1
        first, second = int(locus.calls[person, 0]), int(locus.calls[person, 1])
        exact = False
        if locus.typed[person] and not (locus.x_linked and locus.male[person] and gene & 1 == 0):
            exact = not (locus.dense or locus.doubted[person] or second < 0)
            shown = every if locus.dense else 1 << first | 1 << max(first, second)
            named[gene] = shown if exact else named[gene] | shown
        domain[gene] = named[gene] if exact or named[gene] == every else named[gene] | 1 << OTHER
        for side in range(2):
            if locus.parent[gene] >= 0 and (locus.meiosis[gene] >= 0 or side == locus.source[gene]):
                named[2 * locus.parent[gene] + side] |= named[gene]
    for gene in range(genes):
        if locus.parent[gene] >= 0:
            offered = domain[2 * locus.parent[gene]] | domain[2 * locus.parent[gene] + 1]
            domain[gene] &= offered | int(offered & ~named[gene] != 0) << OTHER


@kernel
def _factor_terms(
    factor: Ints, locus: Locus, inputs: Inputs, named: Ints, domain: Ints, terms: Ints, used: Ints
) -> None:
    kind, gene, place, shift, shift_a, shift_b = (
        factor[0],
        factor[1],
        factor[2],
        factor[3],
        factor[4],
        factor[5],
    )
    if kind in (FOUNDER, HELD):
        for allele in range(locus.alleles):
            value = _lump(allele, named[gene])
            if domain[gene] >> value & 1 and kind == FOUNDER:
                _term(value << shift, inputs.frequency + allele, TAGS + gene, terms, used)
            elif domain[gene] >> value & 1:
                _term(value << shift, inputs.held + place * inputs.alleles + allele, ONE, terms, used)
        return
    person = gene >> 1
    pair = gene if kind == PENETRANCE else 2 * locus.parent[gene]
    for index_a in range(locus.alleles + 1):
        a = index_a if index_a < locus.alleles else OTHER
        if kind == COPIED:
            value = _lump(a, named[gene])
            if domain[pair + locus.source[gene]] >> a & 1 and domain[gene] >> value & 1:
                _term(value << shift | a << shift_a, ONE, ONE, terms, used)
            continue
        for index_b in range((locus.alleles + 1) * (domain[pair] >> a & 1)):
            b = index_b if index_b < locus.alleles else OTHER
            if not domain[pair + 1] >> b & 1:
                continue
            if kind == PENETRANCE:
                shown = b if locus.x_linked and locus.male[person] else a
                fit = column(locus.dense, int(locus.calls[person, 0]), int(locus.calls[person, 1]), shown, b)
                weight = ONE if fit or not locus.typed[person] else ZERO
                if locus.typed[person] and (locus.dense or locus.doubted[person]):
                    weight = inputs.penetrance + person * inputs.columns + fit
                if weight != ZERO:
                    _term(a << shift | b << shift_a, weight, ONE, terms, used)
                continue
            pinned = locus.x_linked and gene & 1 == 0
            # Both copies give the same value, and their probabilities sum to one.
            either = not pinned and _lump(a, named[gene]) == _lump(b, named[gene])
            for side in range(1 if either else 2):
                value = _lump(b if side else a, named[gene])
                if domain[gene] >> value & 1 and not (pinned and side != locus.source[gene]):
                    weight = ONE if either else inputs.transmission + 2 * locus.meiosis[gene] + side
                    _term(value << shift | a << shift_a | b << shift_b, weight, ONE, terms, used)


@kernel
def _lump(allele: int, named: int) -> int:
    return allele if named >> allele & 1 else OTHER


@kernel
def _term(key: int, a: int, b: int, terms: Ints, used: Ints) -> None:
    row = min(used[_TERMS], len(terms) - 1)
    terms[row, 0], terms[row, 1], terms[row, 2] = key, a, b
    used[_TERMS] += 1


@kernel
def _empty_buckets(buckets: Ints, keys: int) -> int:
    size = 2
    while size < 2 * keys:
        size *= 2
    for bucket in range(size):
        buckets[bucket] = -1
    return size - 1


@kernel
def _hash(key: int) -> int:
    return (key ^ key >> 30) * 0x2545F4914F6CDD1D >> 32


@kernel
def _product_terms(step: Ints, scratch: Scratch) -> None:
    """A hash join on the shared variables."""
    left, right, shared, kept = step[0], step[1], step[2], step[3]
    entries, tables, buckets, links = scratch.entries, scratch.tables, scratch.buckets, scratch.links
    mask = _empty_buckets(buckets, tables[right + 2] - tables[right + 1])
    for b in range(tables[right + 1], tables[right + 2]):
        bucket = _hash(entries[b, 0] & shared) & mask
        links[b], buckets[bucket] = buckets[bucket], b
    for a in range(tables[left + 1], tables[left + 2]):
        b = buckets[_hash(entries[a, 0] & shared) & mask]
        while b >= 0 and scratch.used[_TERMS] < len(scratch.terms):
            if (entries[a, 0] ^ entries[b, 0]) & shared == 0:
                key = (entries[a, 0] | entries[b, 0]) & kept
                _term(key, entries[a, 1], entries[b, 1], scratch.terms, scratch.used)
            b = links[b]


@kernel
def _sum_terms(rescale: bool, first: int, scratch: Scratch) -> None:
    """Append the table that adds up the terms of each key."""
    terms, entries, buckets, used = scratch.terms, scratch.entries, scratch.buckets, scratch.used
    operations, cofactor = scratch.operations, scratch.links
    mask, start = _empty_buckets(buckets, used[_TERMS]), used[_ENTRIES]
    for term in range(used[_TERMS]):
        key, a, b = terms[term, 0], terms[term, 1], terms[term, 2]
        bucket = _hash(key) & mask
        while buckets[bucket] >= 0 and entries[buckets[bucket], 0] != key:
            bucket = (bucket + 1) & mask
        row = buckets[bucket]
        if row < 0:
            row = buckets[bucket] = used[_ENTRIES]
            used[_ENTRIES] += 1
        else:
            a, b = _emit(entries[row, 1], cofactor[row], a, b, first, operations, used), ONE
        entries[row, 0], entries[row, 1], cofactor[row] = key, a, b
    total = ZERO
    for row in range(start, used[_ENTRIES]):
        if entries[row, 1] == ONE:
            entries[row, 1] = cofactor[row]
        elif cofactor[row] != ONE:
            entries[row, 1] = _emit(entries[row, 1], cofactor[row], ZERO, ZERO, first, operations, used)
        if rescale:
            total = _emit(entries[row, 1], ONE, total, ONE, first, operations, used)
    if rescale:
        # An operation that starts with ZERO is the reciprocal of its third operand.
        scale = _emit(ZERO, ZERO, total, ZERO, first, operations, used)
        for row in range(start, used[_ENTRIES]):
            entries[row, 1] = _emit(entries[row, 1], scale, ZERO, ZERO, first, operations, used)


@kernel
def _emit(a: int, b: int, c: int, d: int, first: int, operations: Operations, used: Ints) -> int:
    row = used[_OPERATIONS]
    operations[row, 0], operations[row, 1], operations[row, 2], operations[row, 3] = a, b, c, d
    used[_OPERATIONS] += 1
    return first + row


@kernel
def _drop_unused(operations: Operations, length: int, first: int, moved: Ints) -> int:
    """Keep what the last operation depends on: this is genotype elimination."""
    for row in range(length):
        moved[row] = row == length - 1
    for row in range(length - 1, -1, -1):
        for operand in range(4 * moved[row]):
            if operations[row, operand] >= first:
                moved[operations[row, operand] - first] = 1
    kept = 0
    for row in range(length):
        if moved[row]:
            for operand in range(4):
                value = np.int64(operations[row, operand])
                operations[kept, operand] = value if value < first else first + moved[value - first]
            moved[row] = kept
            kept += 1
    return kept
