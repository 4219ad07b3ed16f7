"""Draw several related meioses together along the map, with the founders' alleles summed out.

Where a parent's own parents are untyped, its two haplotypes can change places over a long run, but only if
the meioses that made it and its siblings take new paths too. This is the multiple-meiosis sampler of Tong
and Thompson (2008), with all of one parent's meioses as a single part. A state has a bit for each part of the
bundle, which says whether that part is inverted.
"""

import math

from numpy.random import Generator

from genomc.linkage.sampler.descent import is_blocked, log_fit
from genomc.linkage.sampler.families import has_children
from genomc.linkage.sampler.jit import Floats, Ints, below, get_bit, inlined, kernel, pick, set_bit
from genomc.linkage.sampler.peeling import set_bridge
from genomc.linkage.sampler.state import BUNDLE_PARTS, Chain, Target, Work

_TRIES, _TAKEN = 12, 2
# Keeps the product of all parts' odds finite.
_LOG_HUGE = 100.0


@kernel
def gather_bundle(target: Target, work: Work, meiosis: int, rng: Generator) -> int:
    """Leave rows of a meiosis and its part in `work.changes`, and return how many. The parts are the two
    meioses that made a person, those that the person makes, and the like for some siblings or a parent."""
    families = target.families
    person, parent = families.gene[meiosis] >> 1, families.parent[families.gene[meiosis]]
    if families.parent[2 * parent] >= 0 and (not has_children(families, person) or rng.random() < 0.5):
        person = parent
    for word in range(work.rows.shape[1]):
        work.rows[_TAKEN, word] = 0
    count, parts = 0, 0
    for attempt in range(_TRIES):
        relative, role, before = person, attempt, count
        if attempt > 2:
            relative, role = families.parent[2 * person + below(2, rng)], below(3, rng)
            first, stop = families.first_child[relative], families.first_child[relative + 1]
            if rng.random() < 0.8:
                relative = families.child_gene[first + below(stop - first, rng)] >> 1
        first, stop = families.first_child[relative], families.first_child[relative + 1]
        for child in range((stop - first if role == 2 else 1) * (parts < BUNDLE_PARTS)):
            own = families.meiosis[families.child_gene[first + child] if role == 2 else 2 * relative + role]
            if own >= 0 and not get_bit(work.rows, _TAKEN, own):
                set_bit(work.rows, _TAKEN, own, 1)
                work.changes[count, 0], work.changes[count, 1] = own, parts
                count += 1
        parts += count > before
    return count


@kernel
def bundle_step(
    target: Target, chain: Chain, work: Work, family: int, bundle: Ints, low: int, high: int, rng: Generator
) -> None:
    """The ranks `low` and `high` bound what is drawn, and are held unless they end the map."""
    order, parts = chain.order, bundle[-1, 1] + 1
    reaching, odds = work.weights[: 1 << parts], work.part_odds
    for sex in range(work.odds.shape[1]):
        set_bridge(work.bridge, sex, 0.0, 0.5)
    for state in range(reaching.size):
        reaching[state] = 1.0
    for rank in range(low, high + 1):
        marker, table = order[rank], work.bundled[rank, : reaching.size]
        bound = rank in (low, high) and 0 < rank < order.size - 1
        held, best, total = bound or is_blocked(target, chain, work, marker, family), -math.inf, 0.0
        for state in range(table.size):
            table[state] = -math.inf if state else 0.0
            if not held:
                _invert(chain, work, marker, bundle, state)
                table[state] = log_fit(target, chain, work, marker, family, False, rng)
            best = max(best, table[state])
        for state in range(table.size):
            table[state] = (
                reaching[state] * math.exp(table[state] - best) if table[state] > -math.inf else 0.0
            )
            total += table[state]
        for state in range(table.size):
            reaching[state] = table[state] = table[state] / total
        if rank < high:
            _set_odds(target, chain, work, bundle, rank, odds[rank])
            _spread(reaching, odds[rank, :parts])

    after = 0
    for rank in range(high, low - 1, -1):
        table = work.bundled[rank, : reaching.size]
        for state in range(table.size * (rank < high)):
            for part in range(parts * (table[state] > 0)):
                table[state] *= odds[rank, part] if (state ^ after) >> part & 1 else 1.0
        after = pick(table, rng)
        if after:
            _invert(chain, work, order[rank], bundle, after)
            log_fit(target, chain, work, order[rank], family, True, rng)


@inlined
def _invert(chain: Chain, work: Work, marker: int, bundle: Ints, state: int) -> None:
    for word in range(chain.bits.shape[1]):
        work.rows[1, word] = chain.bits[marker, word]
    for row in range(len(bundle)):
        work.rows[1, bundle[row, 0] >> 6] ^= (state >> bundle[row, 1] & 1) << (bundle[row, 0] & 63)


@kernel
def _set_odds(target: Target, chain: Chain, work: Work, bundle: Ints, rank: int, odds: Floats) -> None:
    """For each part, the factor for inverting it on one side of an interval only."""
    for part in range(odds.size):
        odds[part] = 0.0
    for row in range(len(bundle)):
        meiosis = bundle[row, 0]
        left, right = (
            get_bit(chain.bits, chain.order[rank], meiosis),
            get_bit(chain.bits, chain.order[rank + 1], meiosis),
        )
        odds[bundle[row, 1]] += (1 - 2 * (left ^ right)) * work.log_odds[rank, target.families.sex[meiosis]]
    for part in range(odds.size):
        odds[part] = math.exp(min(odds[part], _LOG_HUGE))


@kernel
def _spread(weights: Floats, odds: Floats) -> None:
    """Carry the states' weights across an interval, one part at a time."""
    for part in range(odds.size):
        for state in range(weights.size):
            if state >> part & 1:
                a, b = weights[state], weights[state ^ 1 << part]
                weights[state], weights[state ^ 1 << part] = a + odds[part] * b, b + odds[part] * a
