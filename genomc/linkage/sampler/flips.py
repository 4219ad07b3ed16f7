"""The M-sampler with the founders' alleles summed out, for one meiosis or a group that changes together.

A flip rearranges some of a family's indicators and undoes itself. Whether to apply it at each marker is a
two-state hidden Markov chain along the chromosome.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from genomc.linkage.sampler.evidence import Evidence
from genomc.linkage.sampler.families import Families, children_of, family_of
from genomc.linkage.sampler.jit import Bits, Ints, get_bit, kernel, set_bit
from genomc.linkage.sampler.peeling import peel, sample_peeled, set_bridge
from genomc.linkage.sampler.state import Chain, Target, Work


class Flips(NamedTuple):
    family: Ints
    first: Ints
    """Flip `i` is `changes[first[i] : first[i + 1]]`."""
    changes: Ints
    """Rows of a meiosis, the meiosis whose indicator it takes, and whether that is inverted."""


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
        # Nothing but the female and male maps says which of two untyped founders is which.
        alike = all(
            hidden[p] and parent[p, 0] < 0 and children_of(families, p).size == len(sibs) for p in couple
        )
        if alike and len(sibs) > 1 and not evidence.x_linked.any():
            swaps = [(meiosis[sib, side], meiosis[sib, 1 - side], 0) for sib in sibs for side in range(2)]
            flips.append(
                (couple[0], swaps + [c for sib in sibs for c in inverted(children_of(families, sib))])
            )
    flips = [(person, changes) for person, changes in flips if changes]
    return Flips(
        family=family_of(families, np.array([person for person, _ in flips], dtype=np.int64)),
        first=np.cumsum([0, *(len(changes) for _, changes in flips)]),
        changes=np.array([row for _, changes in flips for row in changes], dtype=np.int64).reshape(-1, 3),
    )


@kernel
def _flipped(bits: Bits, marker: int, changes: Ints, row: int, flip: int) -> int:
    return get_bit(bits, marker, changes[row, flip]) ^ (changes[row, 2] & flip)


@kernel
def flip_step(target: Target, chain: Chain, work: Work, family: int, changes: Ints, rng: Generator) -> None:
    """`work.forward` holds, for each rank, the log weights of not flipping and flipping, and then the
    probabilities that the rank before is flipped, given each."""
    bits, order, forward = chain.bits, chain.order, work.forward
    for sex in range(work.odds.shape[1]):
        set_bridge(work.bridge, sex, 0.0, 0.5)
    for backward in range(2):
        flip = 0
        if backward:
            flip = int(rng.random() * (1 + math.exp(forward[-1, 0] - forward[-1, 1])) < 1)
        for step in range(order.size):
            rank = order.size - 1 - step if backward else step
            marker, fit_flipped = order[rank], -math.inf
            for state in range(1, -1, -1):
                fit = -math.inf if state else 0.0
                if (flip and state) if backward else (fit_flipped > -math.inf or state):
                    for word in range(bits.shape[1]):
                        work.rows[1, word] = bits[marker, word]
                    for row in range(len(changes)):
                        set_bit(work.rows, 1, changes[row, 0], _flipped(bits, marker, changes, row, state))
                    if not chain.frozen[marker, family]:
                        fit = peel(target, chain, work, marker, family, work.rows, 1, 1)
                    if backward and fit > -math.inf:
                        sample_peeled(target, chain, work, marker, family, rng)
                if not backward:
                    fit_flipped = fit if state else fit_flipped
                    forward[rank, state] = fit
                    if rank:
                        _filter(target, chain, work, changes, rank, state)
            if backward and rank:
                flip = int(rng.random() < forward[rank, 2 + flip])


@kernel
def _filter(target: Target, chain: Chain, work: Work, changes: Ints, rank: int, state: int) -> None:
    forward, left, right = work.forward, chain.order[rank - 1], chain.order[rank]
    kept, flipped = forward[rank - 1, 0], forward[rank - 1, 1]
    for row in range(len(changes)):
        own = _flipped(chain.bits, right, changes, row, state)
        log_odds = math.log(work.odds[rank - 1, target.families.sex[changes[row, 0]]])
        kept += log_odds * (own ^ _flipped(chain.bits, left, changes, row, 0))
        flipped += log_odds * (own ^ _flipped(chain.bits, left, changes, row, 1))
    total = np.logaddexp(kept, flipped)
    forward[rank, state] += total
    forward[rank, 2 + state] = math.exp(flipped - total)
