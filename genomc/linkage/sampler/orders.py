"""Order moves given the indicators. With θ integrated out, each costs a few popcounts."""

import math
from typing import NamedTuple

from numpy.random import Generator

from genomc.linkage.sampler.jit import (
    Ints,
    accepts,
    below,
    inlined,
    kernel,
    popcount,
    recombinants,
)
from genomc.linkage.sampler.parameters import pick
from genomc.linkage.sampler.state import NOBODY, Chain, Target, Work


class Block(NamedTuple):
    """Take out the `size` markers from rank `start`, and put them back so that they start at rank `to`."""

    start: int
    size: int
    to: int
    reverse: bool


@kernel
def flanks(order: Ints, block: Block, gap: int) -> tuple[int, int]:
    """The markers on each side of a gap of the order without the block."""
    left = gap - 1 if gap <= block.start else gap - 1 + block.size
    right = gap if gap < block.start else gap + block.size
    return order[left] if left >= 0 else NOBODY, order[right] if right < order.size else NOBODY


@kernel
def _reverse(order: Ints, start: int, stop: int) -> None:
    for step in range((stop - start) // 2):
        order[start + step], order[stop - 1 - step] = order[stop - 1 - step], order[start + step]


@kernel
def _rearrange(order: Ints, start: int, size: int, to: int, reverse: bool) -> None:
    _reverse(order, min(start, to), max(start, to) + size)
    _reverse(order, start if to > start else to + size, to if to > start else start + size)
    if not reverse:
        _reverse(order, to, to + size)


@kernel
def apply(order: Ints, block: Block, known_rank: Ints) -> bool:
    """Move the block, unless that breaks the framework's order, where the prior is 0."""
    _rearrange(order, block.start, block.size, block.to, block.reverse)
    moved_known = False
    for marker in order[block.to : block.to + block.size]:
        moved_known |= known_rank[marker] >= 0
    if moved_known:
        last, rises, falls = -1, False, False
        for marker in order:
            if known_rank[marker] >= 0:
                rises |= 0 <= last < known_rank[marker]
                falls |= last > known_rank[marker]
                last = known_rank[marker]
        if rises and falls:
            _rearrange(order, block.to, block.size, block.start, block.reverse)
            return False
    return True


@inlined
def log_bond(target: Target, a: int, b: int) -> float:
    """The physical map's say on two markers being neighbours."""
    rank = target.prior.physical_rank
    return target.prior.physical_log_odds * (a != NOBODY and b != NOBODY and abs(rank[a] - rank[b]) == 1)


@inlined
def log_link(target: Target, chain: Chain, a: int, b: int) -> float:
    """One interval's factor of the posterior, with θ integrated out."""
    total = log_bond(target, a, b)
    if a != NOBODY and b != NOBODY:
        for sex in range(chain.spacing.size):
            count = recombinants(chain.bits, a, b, target.families.sex_mask, sex)
            total += target.prior.log_link[chain.spacing[sex], sex, count]
    return total


@kernel
def log_relink(target: Target, chain: Chain, block: Block, head: int, tail: int) -> float:
    """The log ratio for moving a block that runs from `head` to `tail`."""
    total = 0.0
    for new in range(2):
        left, right = flanks(chain.order, block, block.to if new else block.start)
        first, last = (tail, head) if new and block.reverse else (head, tail)
        joined = log_link(target, chain, left, first) + log_link(target, chain, last, right)
        total += (2 * new - 1) * (joined - log_link(target, chain, left, right))
    return total


@kernel
def nearby(reach: int, rng: Generator) -> int:
    """A step of 1 to `reach` either way, most often a short one."""
    u = 2 * rng.random() - 1
    return int(math.copysign(math.exp(u * u * math.log(reach + 1)), u))


@kernel
def propose_block(markers: int, smallest: int, rng: Generator) -> Block:
    """The way back is as likely: the size stays, both ranks are uniform, and a reversal undoes itself."""
    size = min(int(smallest * (markers / smallest) ** rng.random()), markers - 1)
    places, u = markers - size + 1, rng.random()
    start = below(places, rng)
    if u < 0.15:
        start = (places - 1) * (u < 0.075)
    if u < 0.5:
        return Block(start, size, start, True)
    to = below(places, rng) if u < 0.7 else start + nearby(size, rng)
    return Block(start, size, to if 0 <= to < places else start, rng.random() < 0.5)


@inlined
def block_step(target: Target, chain: Chain, rng: Generator) -> None:
    """Reverse a run of markers, or move it, indicators and all."""
    block = propose_block(chain.order.size, 1, rng)
    head, tail = chain.order[block.start], chain.order[block.start + block.size - 1]
    if accepts(log_relink(target, chain, block, head, tail), rng.standard_exponential()):
        apply(chain.order, block, target.prior.known_rank)


@kernel
def find_free(target: Target, chain: Chain, work: Work) -> None:
    families = target.families
    for marker in range(chain.order.size):
        alleles, autosomal = chain.allele[marker], not target.evidence.x_linked[marker]
        for word in range(work.free.shape[1]):
            free = 0
            for meiosis in range(64 * word, min(64 * word + 64, families.gene.size)):
                gene = families.gene[meiosis]
                parent = 2 * families.parent[gene]
                free |= int((alleles[parent] == alleles[parent + 1]) & (autosomal | gene & 1)) << (
                    meiosis & 63
                )
            work.free[marker, word] = free


@inlined
def _log_slot(
    target: Target, chain: Chain, work: Work, marker: int, left: int, right: int, sex: int
) -> tuple[float, int]:
    """The weight of a marker between two others, summed over which side of it each unseen crossover falls.

    Also returns how many of those there are; `work.weights` then weighs each number that falls to the left.
    """
    bits, table = chain.bits, target.prior.log_link[chain.spacing[sex], sex]
    before, after, across, unseen = 0, 0, 0, 0
    for word in range(bits.shape[1]):
        mask, free = target.families.sex_mask[sex, word], work.free[marker, word]
        before += popcount((bits[marker, word] ^ bits[left, word]) & mask & ~free)
        after += popcount((bits[marker, word] ^ bits[right, word]) & mask & ~free)
        across += popcount((bits[left, word] ^ bits[right, word]) & mask)
        unseen += popcount((bits[left, word] ^ bits[right, word]) & mask & free)
    if unseen >= work.weights.size:
        return math.nan, 0
    base, ways, total = table[before] + table[after + unseen], 1.0, 1.0
    work.weights[0] = 1
    for count in range(1, unseen + 1):
        ways *= (unseen - count + 1) / count
        work.weights[count] = ways * math.exp(table[before + count] + table[after + unseen - count] - base)
        total += work.weights[count]
    return base - table[across] + (math.log(total) if unseen else 0.0), unseen


@kernel
def slide_step(target: Target, chain: Chain, work: Work, reach: int, rng: Generator) -> None:
    """Move one marker between inner gaps, with the meioses that it cannot see summed out.

    Imputed indicators copy their neighbours and would tie it down. The sum leaves out unseen double
    crossovers, so a marker that has one stays where it is.
    """
    order, bits = chain.order, chain.bits
    start = below(order.size, rng)
    block = Block(start, 1, start + nearby(reach, rng), False)
    if min(start, block.to) < 1 or max(start, block.to) > order.size - 2:
        return
    marker, left, right = order[start], order[start - 1], order[start + 1]
    for word in range(bits.shape[1]):
        if (
            (bits[marker, word] ^ bits[left, word])
            & (bits[marker, word] ^ bits[right, word])
            & work.free[marker, word]
        ):
            return
    log_ratio = 0.0
    for new in range(2):
        left, right = flanks(order, block, block.to if new else start)
        weight = (
            log_bond(target, left, marker) + log_bond(target, marker, right) - log_bond(target, left, right)
        )
        for sex in range(chain.spacing.size):
            weight += _log_slot(target, chain, work, marker, left, right, sex)[0]
        log_ratio += (2 * new - 1) * weight
    if not (accepts(log_ratio, rng.standard_exponential()) and apply(order, block, target.prior.known_rank)):
        return
    for sex in range(chain.spacing.size):
        unseen = _log_slot(target, chain, work, marker, left, right, sex)[1]
        wanted = pick(work.weights[: unseen + 1], rng) if unseen else 0
        for word in range(bits.shape[1]):
            free = work.free[marker, word] & target.families.sex_mask[sex, word]
            bits[marker, word] ^= (bits[marker, word] ^ bits[left, word]) & free
            crossing = (bits[left, word] ^ bits[right, word]) & free
            while crossing:
                lowest = crossing & -crossing
                if rng.random() * unseen < wanted:
                    bits[marker, word] ^= lowest
                    wanted -= 1
                crossing, unseen = crossing ^ lowest, unseen - 1
