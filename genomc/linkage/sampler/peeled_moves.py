"""Order moves with the indicators of the joining markers summed out by peeling.

Take such a marker out, and what is left is an order with a gap for it. The marker's weight in a gap is its
likelihood there, times the prior of its two new recombination fractions over the density that proposed
them. Moving one marker compares two weights. Moving a block does so for both of its ends, always, so the
way back peels the same markers wherever the block lands.
"""

import math

from numpy.random import Generator

from genomc.linkage.sampler.jit import (
    Floats,
    Ints,
    accepts,
    below,
    chance_of,
    draw_beta,
    get_bit,
    inlined,
    kernel,
    log_beta_density,
    popcount,
    recombinants,
)
from genomc.linkage.sampler.orders import (
    Block,
    apply,
    flanks,
    log_bond,
    log_relink,
    nearby,
    propose_block,
    rank_of,
)
from genomc.linkage.sampler.peeling import peel_ratio, redraw, set_bridge
from genomc.linkage.sampler.prior import NO_CROSSOVER, draw_theta, log_density
from genomc.linkage.sampler.state import NOBODY, Chain, Focus, Target, Work

_ANYWHERE = 0.05
# A guessed θ is proposed as if from this share of the meioses, and with no more than this shape.
_TRUST, _SHARPEST = 0.25, 6.0
# Twice those shape where a marker splits an inner gap. This share of either proposal is uniform instead.
_UNIFORM = 0.25


@kernel
def _propose_fraction(a: float, b: float, limit: float, rng: Generator) -> float:
    return limit * rng.random() if rng.random() < _UNIFORM else draw_beta(a, b, rng)


@kernel
def _log_proposed(x: float, a: float, b: float, limit: float) -> float:
    return math.log(_UNIFORM / limit + (1 - _UNIFORM) * math.exp(log_beta_density(x, a, b)))


@kernel
def _shapes(guess: float, meioses: int) -> tuple[float, float]:
    mean = min(1 / (meioses + 4) + guess, 0.35)
    a = min(1 + _TRUST * meioses * mean, _SHARPEST)
    return a, a / mean - a


@kernel
def draw_guessed(guess: float, meioses: int, rng: Generator) -> float:
    """Propose a θ from a rough guess at it."""
    a, b = _shapes(guess, meioses)
    return _propose_fraction(a, b, 0.5, rng)


@kernel
def log_guessed(target: Target, chain: Chain, sex: int, guess: float, theta: float) -> float:
    """ln(prior / proposal density) of such a θ."""
    if not 0 < theta < 0.5:
        return -math.inf
    a, b = _shapes(guess, target.families.sex_total[sex])
    prior = log_density(target.prior.shape, target.prior.log_scale, chain.spacing[sex], theta)
    return prior - _log_proposed(theta, a, b, 0.5)


@kernel
def log_joins(
    target: Target,
    chain: Chain,
    work: Work,
    slot: int,
    marker: int,
    left: int,
    right: int,
    rng: Generator,
) -> float:
    """Draw the θ on each side of a marker into `work.joins[slot]`; return ln(prior / proposal density).

    An even slot is where the marker is now, so its θ are drawn given its indicators. In a new inner gap the
    marker splits the distance, most often near its own position, and the distance is the Jacobian.
    """
    families, prior, bits = target.families, target.prior, chain.bits
    total = log_bond(target, left, marker) + log_bond(target, marker, right) - log_bond(target, left, right)
    for sex in range(chain.spacing.size):
        spacing, meioses, joins = chain.spacing[sex], families.sex_total[sex], work.joins[slot, :, sex]
        for side in range(2):
            neighbour = right if side else left
            joins[side] = 0.5 if neighbour == NOBODY else NO_CROSSOVER
            if neighbour != NOBODY and slot % 2 == 0:
                count = recombinants(bits, marker, neighbour, families.sex_mask, sex)
                joins[side] = draw_theta(prior, spacing, sex, count, meioses, rng)
        if sex == prior.achiasmate:
            continue
        if left == NOBODY or right == NOBODY:
            side, apart = int(left == NOBODY), abs(chain.position[marker] - chain.position[max(left, right)])
            guess = -0.5 * math.expm1(-2 * apart)
            if slot % 2:
                joins[side] = draw_guessed(guess, meioses, rng)
            total += log_guessed(target, chain, sex, guess, joins[side])
            continue
        gap = chain.position[right] - chain.position[left]
        along = min(max((chain.position[marker] - chain.position[left]) / gap, 0.0), 1.0) if gap else 0.5
        sharpness = 2 * min(_TRUST * meioses * abs(gap), _SHARPEST)
        a, b = 1 + sharpness * along, 1 + sharpness * (1 - along)
        if slot % 2:
            count = recombinants(bits, left, right, families.sex_mask, sex)
            log_whole = math.log1p(-2 * draw_theta(prior, spacing, sex, count, meioses, rng))
            u = _propose_fraction(a, b, 1.0, rng)
            joins[0], joins[1] = -0.5 * math.expm1(u * log_whole), -0.5 * math.expm1((1 - u) * log_whole)
        log_whole = math.log1p(-2 * joins[0]) + math.log1p(-2 * joins[1])
        total += math.log(-0.5 * log_whole) - _log_proposed(math.log1p(-2 * joins[0]) / log_whole, a, b, 1.0)
        for part in range(3):
            theta = joins[part] if part < 2 else -0.5 * math.expm1(log_whole)
            total += (1 if part < 2 else -1) * log_density(prior.shape, prior.log_scale, spacing, theta)
    return total


@inlined
def _is_peeled(target: Target, work: Work, family: int) -> bool:
    """The others are in `work.rows[0]`, and their indicators stay as they are."""
    first = target.families.first_meiosis[family]
    return first < target.families.first_meiosis[family + 1] and not get_bit(work.rows, 0, first)


@kernel
def _log_fit_ratio(
    target: Target, chain: Chain, work: Work, marker: int, around: tuple[int, int, int, int]
) -> float:
    """The marker's likelihood in its new gap over that in its old one."""
    families, bits, total = target.families, chain.bits, 0.0
    for family in range(len(families.family_mask)):
        if _is_peeled(target, work, family):
            total += peel_ratio(target, chain, work, marker, family, around)
    for moved in range(2):
        left, right = around[2 * moved], around[2 * moved + 1]
        bridge = work.other_bridge if moved else work.bridge
        for sex in range(chain.spacing.size):
            for differs in range(4):
                count = 0
                for word in range(bits.shape[1]):
                    own = bits[marker, word]
                    before, after = own ^ bits[left, word], own ^ bits[right, word]
                    pattern = (before if differs & 2 else ~before) & (after if differs & 1 else ~after)
                    count += popcount(pattern & work.rows[0, word] & families.sex_mask[sex, word])
                if count:
                    total += (2 * moved - 1) * count * math.log(bridge[sex, differs, 0])
    return total


@kernel
def _choose_kept(
    target: Target, chain: Chain, work: Work, marker: int, around: tuple[int, int, int, int]
) -> None:
    """Keep the indicators of frozen families, and of those with no crossover among the four neighbours.

    Those would be peeled with nearly the same probabilities in both gaps. Neither test reads anything that
    the move changes.
    """
    families, bits, inner = target.families, chain.bits, NOBODY not in around
    for word in range(bits.shape[1]):
        first = bits[around[0], word]
        work.rows[0, word] = 0
        work.rows[1, word] = (
            (first ^ bits[around[1], word])
            | (first ^ bits[around[2], word])
            | (first ^ bits[around[3], word])
        )
    for family in range(len(families.family_mask)):
        low, high = families.first_meiosis[family] >> 6, (families.first_meiosis[family + 1] + 63) >> 6
        quiet = inner
        for word in range(low, high):
            quiet &= work.rows[1, word] & families.family_mask[family, word] == 0
        if quiet or chain.frozen[marker, family]:
            for word in range(low, high):
                work.rows[0, word] |= families.family_mask[family, word]


@kernel
def peeled_move(
    target: Target, chain: Chain, work: Work, block: Block, log_ratio: float, rng: Generator
) -> float:
    """Add the weights of the block's ends to `log_ratio`, decide, and redraw the ends in their new gaps.

    Returns the probability of acceptance.
    """
    order, last = chain.order, block.start + block.size - 1
    idle = block.to == block.start and not block.reverse
    if idle or not 0 <= block.to <= order.size - block.size or log_ratio == -math.inf:
        return 0.0
    old, new = flanks(order, block, block.start), flanks(order, block, block.to)
    ends = (order[block.start], order[last])
    inner = (order[min(block.start + 1, last)], order[max(last - 1, block.start)])
    for accepted in range(2):
        for end in range(min(block.size, 2)):
            marker, around = ends[end], (old[0], old[1], new[0], new[1])
            if block.size > 1:
                around = (old[end], inner[end], new[end ^ block.reverse], inner[end])
            _choose_kept(target, chain, work, marker, around)
            for moved in range(accepted, 2):
                slot, left, right = 2 * end + moved, around[2 * moved], around[2 * moved + 1]
                weight = 0.0 if accepted else log_joins(target, chain, work, slot, marker, left, right, rng)
                if not math.isfinite(weight):
                    return 0.0
                log_ratio += (2 * moved - 1) * weight
                bridge = work.other_bridge if moved > accepted else work.bridge
                for sex in range(chain.spacing.size):
                    set_bridge(bridge, sex, work.joins[slot, 0, sex], work.joins[slot, 1, sex])
            if not accepted:
                log_ratio += _log_fit_ratio(target, chain, work, marker, around)
            for family in range(chain.frozen.shape[1] * accepted):
                if _is_peeled(target, work, family):
                    redraw(target, chain, work, marker, family, around[2], around[3], rng)
        if not accepted and not (
            accepts(log_ratio, rng.standard_exponential()) and apply(order, block, target.prior.known_rank)
        ):
            break
    return math.exp(min(log_ratio, 0.0)) if log_ratio > -math.inf else 0.0


@kernel
def propose_step(start: int, reach: int, rng: Generator) -> tuple[Block, float]:
    """One marker, up to `reach` places. Each proposal returns the move and its log ratio so far."""
    return Block(start, 1, start + nearby(reach, rng), False), 0.0


@kernel
def propose_jump(
    order: Ints, last_seen: Ints, focus: Focus, marker: int, rng: Generator
) -> tuple[Block, float]:
    """One marker, mostly to near one of its partners."""
    partners, blur = focus.partners[marker], 1 + focus.reach[marker] // 8
    start, to = rank_of(order, last_seen, marker), below(order.size, rng)
    if rng.random() >= _ANYWHERE:
        beside = rank_of(order, last_seen, partners[below(partners.size, rng)])
        to = beside - (beside > start) + 1 - blur + below(2 * blur, rng)
    forth = back = _ANYWHERE / (1 - _ANYWHERE) * 2 * blur * partners.size / order.size
    for partner in partners:
        beside = rank_of(order, last_seen, partner)
        beside -= beside > start
        forth += -blur < to - beside <= blur
        back += -blur < start - beside <= blur
    return Block(start, 1, to, False), math.log(back / forth)


@kernel
def propose_pass(order: Ints, last_seen: Ints, effort: Floats, pair: int) -> tuple[Block, float]:
    """One marker just past another. `effort` is cumulative over the pairs; the way back is past the marker
    that was passed first."""
    marker, other = divmod(pair, order.size)
    start, to = rank_of(order, last_seen, marker), rank_of(order, last_seen, other)
    back = marker * order.size + order[start + (to > start) - (to < start)]
    return Block(start, 1, to, False), math.log(chance_of(effort, back) / chance_of(effort, pair))


@kernel
def propose_peeled_block(target: Target, chain: Chain, rng: Generator) -> tuple[Block, float]:
    """The paper's move, for three markers or more. Acceptance is delayed: half of the log ratio of the order
    without the two ends, which is cheap, must pass first, so that hopeless blocks are never peeled."""
    order = chain.order
    block = propose_block(order.size, 3, rng)
    if block.size < 3:
        return block, -math.inf
    half = 0.5 * log_relink(target, chain, block, order[block.start + 1], order[block.start + block.size - 2])
    return block, half if accepts(half, rng.standard_exponential()) else -math.inf
