"""Flips that a chain has come upon, kept so that it can try them again.

Moving a crossover from one untyped ancestor to another inverts a particular set of meioses. Regrowth and
discovery seldom hit on that set, but once it is known it is as cheap to try as any listed flip.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from genomc.linkage.sampler.flips import add_inversion
from genomc.linkage.sampler.jit import Floats, Ints, kernel
from genomc.linkage.sampler.state import Chain

# A flip that changes crossovers more often than this needs no more effort.
_OFTEN = 0.05
_PRIOR_TRIES = 20


@kernel
def note_flip(chain: Chain, family: int, changes: Ints) -> None:
    if 1 < len(changes) <= chain.found.shape[2]:
        found = chain.found[family, chain.finds[family] % chain.found.shape[1]]
        chain.finds[family] += 1
        for place in range(found.size):
            found[place] = changes[place, 0] if place < len(changes) else -1


@kernel
def choose_learnt(chain: Chain, family: int, meiosis: int, rng: Generator) -> int:
    """One of the family's learnt flips that holds the meiosis, or -1. The more that its other meioses matter,
    the likelier a flip is."""
    choice, total = -1, 0.0
    for slot in range(chain.learnt.shape[1]):
        holds = False
        for place in range(chain.learnt.shape[2]):
            holds |= chain.learnt[family, slot, place] == meiosis
        if holds:
            weight, others = 0.0, 0
            for other in chain.learnt[family, slot]:
                if other >= 0 and other != meiosis:
                    weight, others = weight + chain.meiosis_weight[other], others + 1
            weight *= chain.learnt_effort[family, slot] / others
            total += weight
            choice = slot if rng.random() * total < weight else choice
    return choice


@kernel
def recall_flip(chain: Chain, family: int, slot: int, changes: Ints) -> int:
    """Leave a learnt flip in `changes`, and return its length."""
    count = 0
    for meiosis in chain.learnt[family, slot]:
        if meiosis >= 0:
            add_inversion(changes, count, meiosis)
            count += 1
    return count


def share_flips(chains: Sequence[Chain]) -> None:
    """Give every chain the flips, of those that any has learnt or lately found, that most often succeed."""
    for family in np.flatnonzero(np.any([chain.finds for chain in chains], axis=0)):
        found = Counter(tuple(flip) for chain in chains for flip in chain.found[family].tolist())
        record: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros(2))
        for chain in chains:
            for flip, counts in zip(chain.learnt[family].tolist(), chain.learnt_flips[family], strict=True):
                record[tuple(flip)] += counts
        flips = sorted(flip for flip in {*found, *record} if flip[0] >= 0)
        counts = np.array([record[flip] for flip in flips])
        hope = 0.05 + 0.1 * np.minimum([found[flip] for flip in flips], 10)
        rate = (counts[:, 1] + hope) / (counts[:, 0] + _PRIOR_TRIES)
        kept = np.argsort(-rate, kind="stable")[: chains[0].learnt.shape[1]]
        effort = np.sqrt(np.minimum(rate[kept], _OFTEN))
        for chain in chains:
            chain.learnt[family] = -1
            chain.learnt[family, : kept.size] = np.array(flips)[kept]
            chain.learnt_effort[family, : kept.size] = effort
            chain.learnt_flips[family, : kept.size] = counts[kept] / len(chains)
