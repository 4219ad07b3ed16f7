"""Draw one marker's place among many gaps at once, with θ and most of its indicators summed out.

Imputed indicators copy their neighbours and would tie a marker down. So its loose meioses follow the flanks
of each gap, and where those differ the crossover may fall on either side of it. Loose are the meioses of a
homozygous parent and, in a soft slide, those of childless people, whose true genotypes then follow too. The
sum leaves out double crossovers in loose meioses, so a marker that has one stays where it is.
"""

import math

from numpy.random import Generator

from genomc.linkage.sampler.jit import (
    Bits,
    Floats,
    below,
    get_bit,
    inlined,
    kernel,
    lowest_bit,
    pick,
    popcount,
    set_bit,
)
from genomc.linkage.sampler.meioses import penetrance_of
from genomc.linkage.sampler.offspring import pass_on
from genomc.linkage.sampler.orders import Block, apply, flanks, log_bond, rank_of
from genomc.linkage.sampler.state import MOST_LOOSE, Chain, Target, Work

# Rows of `work.rows`.
_LOOSE, _SOFT, _BEFORE = range(3)


@inlined
def _add_unseen(target: Target, chain: Chain, marker: int, loose: Bits) -> None:
    """The meioses of homozygous parents."""
    masks, alleles = target.families.parent_mask, chain.allele[marker]
    autosomal = not target.evidence.x_linked[marker]
    for row in range(len(masks)):
        homozygous = alleles[2 * masks[row, 0]] == alleles[2 * masks[row, 0] + 1]
        loose[masks[row, 2]] |= masks[row, 3] * (homozygous & (autosomal | masks[row, 1]))


@kernel
def slide_step(
    target: Target, chain: Chain, work: Work, marker: int, width: int, soft: bool, rng: Generator
) -> None:
    """The gaps are a random window of inner ones, around the marker's own."""
    order, bits, rows = chain.order, chain.bits, work.rows
    start = rank_of(order, work.rank, marker)
    if not 0 < start < order.size - 1:
        return
    childless = target.families.childless_mask[int(target.evidence.x_linked[marker])]
    for word in range(bits.shape[1]):
        rows[_LOOSE, word] = rows[_SOFT, word] = childless[word] * soft
    _add_unseen(target, chain, marker, rows[_LOOSE])
    for word in range(bits.shape[1]):
        own = rows[_BEFORE, word] = bits[marker, word]
        if (own ^ bits[order[start - 1], word]) & (own ^ bits[order[start + 1], word]) & rows[_LOOSE, word]:
            return
    low = start - below(width, rng)
    low, high = max(low, 1), min(low + width, order.size - 1)
    slots, block = work.slots[: high - low], Block(start, 1, start, False)

    passed, quiet, best = 0.0, False, -math.inf
    for slot in range(slots.size):
        gap = low + slot
        left, right = order[gap - (gap <= start)], order[gap + (gap >= start)]
        repeats, quiet = quiet, _are_alike(bits[left], bits[right])
        if repeats and quiet:
            slots[slot] = slots[slot - 1]
        else:
            weight, change = _weigh_gap(target, chain, work, marker, left, right, False, rng)
            slots[slot], passed = passed + weight, passed + change
    for slot in range(slots.size):
        if target.prior.physical_log_odds:
            left, right = flanks(order, block, low + slot)
            bonds = log_bond(target, left, marker) + log_bond(target, marker, right)
            slots[slot] += bonds - log_bond(target, left, right)
        best = max(best, slots[slot])
    if slots[start - low] == -math.inf:
        return
    for slot in range(slots.size):
        slots[slot] = math.exp(slots[slot] - best) if slots[slot] > best - 40 else 0.0
    block = Block(start, 1, low + pick(slots, rng), False)
    left, right = flanks(order, block, block.to)
    if block.to != start and apply(order, block, target.prior.known_rank):
        _weigh_gap(target, chain, work, marker, left, right, True, rng)
        for word in range(bits.shape[1]):
            changed = (bits[marker, word] ^ rows[_BEFORE, word]) & rows[_SOFT, word]
            pass_on(target, chain, marker, word, changed)


@inlined
def _are_alike(first: Bits, second: Bits) -> bool:
    differ = 0
    for word in range(first.size):
        differ |= first[word] ^ second[word]
    return differ == 0


@inlined
def _weigh_gap(
    target: Target, chain: Chain, work: Work, marker: int, left: int, right: int, draw: bool, rng: Generator
) -> tuple[float, float]:
    """The log weight of a gap, and the log penetrance of taking the right flank's indicators, both against
    the penetrance of taking the left's. To `draw` is to give the marker its indicators there."""
    bits, loose, sides = chain.bits, work.rows[_LOOSE], work.sides
    weight, change = 0.0, 0.0
    for sex in range(chain.spacing.size):
        before, after, across, count = 0, 0, 0, 0
        for word in range(bits.shape[1]):
            mask = target.families.sex_mask[sex, word]
            crossed, held = (bits[left, word] ^ bits[right, word]) & mask, mask & ~loose[word]
            before += popcount((bits[marker, word] ^ bits[left, word]) & held)
            after += popcount((bits[marker, word] ^ bits[right, word]) & held)
            across += popcount(crossed)
            if draw:
                bits[marker, word] ^= (bits[marker, word] ^ bits[left, word]) & mask & ~held
            crossed &= ~held
            while crossed:
                meiosis = 64 * word + lowest_bit(crossed)
                crossed &= crossed - 1
                ratio = 1.0
                if get_bit(work.rows, _SOFT, meiosis):
                    ratio, alone = _gain(target, chain, work, marker, left, right, meiosis)
                    gain = math.log(ratio)
                    weight, change = weight + max(gain, 0.0) if alone else -math.inf, change + gain
                row = min(count, MOST_LOOSE)
                work.stack[row], sides[row, 0], sides[row, 1] = meiosis, min(1 / ratio, 1.0), min(ratio, 1.0)
                count += 1
        link = target.prior.log_link[chain.spacing[sex], sex]
        weight += link[before] + link[after + count] - link[across] if count <= MOST_LOOSE else -math.inf
        if count and weight > -math.inf:
            rise = target.prior.rise[chain.spacing[sex], sex]
            weight += math.log(_split(sides[:count], rise, before, after, work.splits))
            wanted = pick(work.splits[count + 1, : count + 1], rng) if draw else 0
            for row in range(count - 1, -1, -1):
                if (
                    wanted
                    and rng.random() * work.splits[row + 1, wanted]
                    <= sides[row, 1] * work.splits[row, wanted - 1]
                ):
                    set_bit(bits, marker, work.stack[row], get_bit(bits, right, work.stack[row]))
                    wanted -= 1
    return weight, change


@inlined
def _gain(
    target: Target, chain: Chain, work: Work, marker: int, left: int, right: int, meiosis: int
) -> tuple[float, bool]:
    """The penetrance if a childless person's meiosis follows the right flank, over that if the left. A gap
    where the person's other meiosis crosses over too is not used; the second result is false there."""
    families, alleles = target.families, chain.allele[marker]
    gene = families.gene[meiosis]
    other, mate, alone = int(alleles[gene ^ 1]), families.meiosis[gene ^ 1], True
    if mate >= 0 and get_bit(work.rows, _SOFT, mate):
        alone = get_bit(chain.bits, left, mate) == get_bit(chain.bits, right, mate)
        # The sire's meiosis is always passed first, so that the two ratios multiply to the whole change.
        other = int(
            alleles[2 * families.parent[gene ^ 1] + get_bit(chain.bits, right if gene & 1 else left, mate)]
        )
    ratio = 1.0
    for flank in (left, right):
        own = int(alleles[2 * families.parent[gene] + get_bit(chain.bits, flank, meiosis)])
        a, b = (other, own) if gene & 1 else (own, other)
        ratio = penetrance_of(target, chain, marker, gene >> 1, a, b) / ratio
    return ratio, alone


@kernel
def _split(sides: Floats, rise: Floats, before: int, after: int, table: Floats) -> float:
    """Sum over which crossovers fall before the marker, given each one's weight after and before it.

    `table[n, k]` sums the ways for k of the first n to do so. The next row also has the prior's say.
    """
    count = len(sides)
    table[0, 0] = 1.0
    for row in range(count):
        table[row + 1, 0], table[row, row + 1] = table[row, 0] * sides[row, 0], 0.0
        for k in range(1, row + 2):
            table[row + 1, k] = table[row, k] * sides[row, 0] + table[row, k - 1] * sides[row, 1]
    prior = 1.0
    total = table[count + 1, 0] = table[count, 0]
    for k in range(1, count + 1):
        prior *= rise[before + k - 1] / rise[after + count - k]
        table[count + 1, k] = table[count, k] * prior
        total += table[count + 1, k]
    return total
