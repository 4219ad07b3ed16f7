"""The M-sampler with the founders' alleles summed out, for one meiosis or a group that changes together.

A flip rearranges some of a family's indicators and undoes itself. Whether to apply it at each marker is a
two-state hidden Markov chain along the chromosome.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from genomc.linkage.sampler.descent import is_blocked, log_fit
from genomc.linkage.sampler.evidence import Evidence
from genomc.linkage.sampler.families import Families, children_of
from genomc.linkage.sampler.jit import (
    Bits,
    Floats,
    Ints,
    below,
    chance_of,
    get_bit,
    inlined,
    kernel,
    lowest_bit,
    set_bit,
)
from genomc.linkage.sampler.peeling import peel, remember, restore, sample_peeled, set_bridge
from genomc.linkage.sampler.state import Chain, Target, Work

BLIND = 0
_LARGEST_GROUPED_SIBSHIP = 12
_SMALLEST_SWAPPED_SIBSHIP = 6


class Flips(NamedTuple):
    family: Ints
    first: Ints
    """Flip `i` is `changes[first[i] : first[i + 1]]`."""
    changes: Ints
    """Rows of a meiosis, the meiosis whose indicator it takes, and whether that is inverted."""
    listed: int
    """The rest are not flips, but groups of meioses in which to discover one."""
    first_holder: Ints
    holder: Ints
    """The flips, then the groups, that hold meiosis m: `holder[first_holder[m] : first_holder[m + 1]]`."""


def list_flips(families: Families, evidence: Evidence) -> Flips:
    """The flips that holding the founders' alleles would block."""
    hidden = evidence.typed.mean(axis=0) < 0.5
    parent, meiosis = families.parent.reshape(-1, 2), families.meiosis.reshape(-1, 2)

    def inverted(genes: Ints) -> list[tuple[int, int, int]]:
        return [(m, m, 1) for m in families.meiosis[genes] if m >= 0]

    flips = [(g // 2, inverted(np.array([g]))) for g in families.gene if hidden[families.parent[g]]]
    sibships = defaultdict(list)
    for person, (sire, dam) in enumerate(parent.tolist()):
        if sire >= 0 or (families.male[person] and evidence.x_linked.any()):
            flips.append((person, inverted(children_of(families, person))))
        if sire >= 0:
            sibships[sire, dam].append(person)
    for couple, sibs in sibships.items():
        faithful = all(children_of(families, p).size == len(sibs) for p in couple)
        # Nothing but the female and male maps says which of two untyped founders is which. And where many
        # children outweigh the parents' own calls, a chain can start with the parents the wrong way round.
        alike = len(sibs) > 1 and all(hidden[p] and parent[p, 0] < 0 for p in couple)
        outweighed = len(sibs) >= _SMALLEST_SWAPPED_SIBSHIP and evidence.dense.any()
        if faithful and (alike or outweighed) and not evidence.x_linked.any():
            swaps = [(meiosis[sib, side], meiosis[sib, 1 - side], 0) for sib in sibs for side in range(2)]
            flips.append(
                (couple[0], swaps + [c for sib in sibs for c in inverted(children_of(families, sib))])
            )
    flips = [(person, changes) for person, changes in flips if changes]
    listed = len(flips)
    for couple, sibs in sibships.items():
        if hidden[list(couple)].any() and len(sibs) <= _LARGEST_GROUPED_SIBSHIP:
            own = [2 * person + side for person in {*couple, *sibs} for side in range(2)]
            passed_on = np.concatenate([children_of(families, person) for person in (*couple, *sibs)])
            flips.append((couple[0], inverted(np.union1d(own, passed_on))))
    sizes = np.array([len(changes) for _, changes in flips], dtype=np.int64)
    rows = np.array([row for _, changes in flips for row in changes], dtype=np.int64).reshape(-1, 3)
    return Flips(
        listed=listed,
        family=families.family[[person for person, _ in flips]],
        first=np.cumsum([0, *sizes]),
        changes=rows,
        first_holder=np.cumsum([0, *np.bincount(rows[:, 0], minlength=families.gene.size)]),
        holder=np.repeat(np.arange(sizes.size), sizes)[np.argsort(rows[:, 0], kind="stable")],
    )


@kernel
def choose_listed(flips: Flips, effort: Floats, meiosis: int, rng: Generator) -> int:
    """A listed flip that holds the meiosis, in proportion to its effort; or -1."""
    choice, total = -1, 0.0
    for flip in flips.holder[flips.first_holder[meiosis] : flips.first_holder[meiosis + 1]]:
        if flip < flips.listed:
            total += chance_of(effort, flip)
            choice = flip if rng.random() * total < chance_of(effort, flip) else choice
    return choice


@kernel
def choose_group(flips: Flips, meiosis: int, rng: Generator) -> int:
    """A group that holds the meiosis; or -1."""
    start = stop = flips.first_holder[meiosis + 1]
    while start > flips.first_holder[meiosis] and flips.holder[start - 1] >= flips.listed:
        start -= 1
    return flips.holder[start + below(stop - start, rng)] if start < stop else -1


@kernel
def _flipped(bits: Bits, marker: int, changes: Ints, row: int, flip: int) -> int:
    return get_bit(bits, marker, changes[row, flip]) ^ (changes[row, 2] & flip)


@kernel
def flip_step(
    target: Target,
    chain: Chain,
    work: Work,
    family: int,
    changes: Ints,
    anchor: int,
    core: int,
    reach: int,
    rng: Generator,
) -> bool:
    """Returns whether any crossover changed.

    The markers within `core` of the `anchor` rank take part, and those beyond for as long as the flip is
    possible, up to `reach` each way. A core of BLIND leaves the anchor's own data out. `work.forward` holds,
    for each rank, the log weights of not flipping and flipping, and then the probabilities that the rank
    before is flipped, given each.
    """
    order, forward = chain.order, work.forward
    for sex in range(work.odds.shape[1]):
        set_bridge(work.bridge, sex, 0.0, 0.5)
    low, high, blind, possible = anchor, anchor, core == BLIND, core == BLIND
    for direction in (-1, 1):
        rank = anchor + direction * (blind or direction > 0)
        while 0 <= rank < order.size:
            low, high = min(low, rank), max(high, rank)
            forward[rank, 0], forward[rank, 1] = 0.0, -math.inf
            if abs(rank - anchor) <= reach and not is_blocked(target, chain, work, order[rank], family):
                for state in range(1, -1, -1):
                    _try_flip(chain.bits, order[rank], changes, state, work.rows)
                    forward[rank, state] = log_fit(target, chain, work, order[rank], family, False, rng)
                    if forward[rank, state] == -math.inf:
                        break
            possible |= forward[rank, 1] > -math.inf
            if abs(rank - anchor) >= core and forward[rank, 1] == -math.inf:
                break
            rank += direction
    if not possible:
        return False
    if blind:
        forward[anchor, 0] = forward[anchor, 1] = 0.0
    for rank in range(low + 1, high + 1):
        for state in range(2):
            if forward[rank, state] > -math.inf:
                _filter(target, chain, work, changes, rank, state)

    crossed, flip = False, int(rng.random() * (1 + math.exp(forward[high, 0] - forward[high, 1])) < 1)
    for rank in range(high, low - 1, -1):
        if flip and blind and rank == anchor:
            restore(target, chain, work, order[rank], family)
        elif flip:
            _try_flip(chain.bits, order[rank], changes, 1, work.rows)
            log_fit(target, chain, work, order[rank], family, True, rng)
        if rank > low:
            before = int(rng.random() < forward[rank, 2 + flip])
            crossed, flip = crossed or before != flip, before
    return crossed


@kernel
def _try_flip(bits: Bits, marker: int, changes: Ints, flip: int, rows: Bits) -> None:
    for word in range(bits.shape[1]):
        rows[1, word] = bits[marker, word]
    for row in range(len(changes) * flip):
        set_bit(rows, 1, changes[row, 0], _flipped(bits, marker, changes, row, 1))


@kernel
def discover_flip(
    target: Target, chain: Chain, work: Work, family: int, group: Ints, marker: int, rng: Generator
) -> int:
    """Redraw a group of meioses at one marker from its data alone. What changed is left in `work.changes`
    as a flip, and its length returned.

    That marker's data then weigh the same either way, having been used once to get here and once to propose,
    so it is the anchor of a `flip_step`. This finds the stories about untyped relatives that no list holds.
    """
    bits, rows = chain.bits, work.rows
    for sex in range(len(work.bridge)):
        for flanks in range(4):
            work.bridge[sex, flanks, 1] = ((flanks >> 1) + (flanks & 1)) / 2
            work.bridge[sex, flanks, 0] = 1 - work.bridge[sex, flanks, 1]
    remember(target, chain, work, marker, family)
    for word in range(bits.shape[1]):
        rows[1, word] = bits[marker, word]
    for meiosis in group:
        set_bit(rows, 1, meiosis, 1 - get_bit(rows, 0, meiosis))
    if not chain.frozen[marker, family] and peel(target, chain, work, marker, family, rows, 0, 1) > -math.inf:
        sample_peeled(target, chain, work, marker, family, rng)
    for word in range(bits.shape[1]):
        rows[1, word] = bits[marker, word] ^ rows[0, word]
    return as_flip(rows[1], work.changes)


@kernel
def as_flip(inverted: Bits, changes: Ints) -> int:
    """Leave the flip that inverts these meioses in `changes`, and return its length."""
    count = 0
    for word in range(inverted.size):
        left = inverted[word]
        while left:
            add_inversion(changes, count, 64 * word + lowest_bit(left))
            left, count = left & left - 1, count + 1
    return count


@kernel
def add_inversion(changes: Ints, row: int, meiosis: int) -> None:
    changes[row, 0], changes[row, 1], changes[row, 2] = meiosis, meiosis, 1


@inlined
def _filter(target: Target, chain: Chain, work: Work, changes: Ints, rank: int, state: int) -> None:
    forward, left, right = work.forward, chain.order[rank - 1], chain.order[rank]
    kept, flipped = forward[rank - 1, 0], forward[rank - 1, 1]
    for row in range(len(changes)):
        own = _flipped(chain.bits, right, changes, row, state)
        log_odds = work.log_odds[rank - 1, target.families.sex[changes[row, 0]]]
        kept += log_odds * (own ^ _flipped(chain.bits, left, changes, row, 0))
        flipped += log_odds * (own ^ _flipped(chain.bits, left, changes, row, 1))
    lesser = math.exp(-abs(kept - flipped))
    forward[rank, state] += max(kept, flipped) + math.log(1 + lesser)
    forward[rank, 2 + state] = (lesser if flipped < kept else 1) / (1 + lesser)
