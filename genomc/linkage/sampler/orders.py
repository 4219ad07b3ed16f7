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
    recombinants,
)
from genomc.linkage.sampler.state import NOBODY, Chain, Target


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
def rank_of(order: Ints, last_seen: Ints, marker: int) -> int:
    """Search outward from where the marker was last seen."""
    rank, step = last_seen[marker], 0
    while not (0 <= rank + step < order.size and order[rank + step] == marker):
        step = (step <= 0) - step
    last_seen[marker] = rank + step
    return rank + step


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


@kernel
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


@kernel
def block_step(target: Target, chain: Chain, rng: Generator) -> None:
    """Reverse a run of markers, or move it, indicators and all."""
    block = propose_block(chain.order.size, 1, rng)
    head, tail = chain.order[block.start], chain.order[block.start + block.size - 1]
    if accepts(log_relink(target, chain, block, head, tail), rng.standard_exponential()):
        apply(chain.order, block, target.prior.known_rank)
