"""Crossover interference and known distances: factors of the posterior that θ does not integrate out of.

Each kernel is reversible for the posterior without them. So its result serves as a proposal, and is kept
with the ratio of these factors alone, as the paper suggests for the M-sampler.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from genomc.linkage.sampler.families import Families
from genomc.linkage.sampler.jit import (
    Bits,
    Floats,
    Ints,
    accepts,
    below,
    get_bit,
    inlined,
    kernel,
    recombinants,
)
from genomc.linkage.sampler.prior import Prior, draw_theta, log_density
from genomc.linkage.sampler.state import Chain, Target

# A known distance of 0 still needs a spread, in Morgans.
_LEAST_SPREAD = 0.001
_KEPT, _PROPOSED = range(2)


class Tilt(NamedTuple):
    """The factors, and the last state that they accepted."""

    active: bool
    period: int
    """Every this-many-th point of a Poisson process is a chiasma: the chi-square model's m + 1."""
    known_position: Floats
    """Morgans for each marker, or NaN."""
    spread: float
    kosambi: bool
    first_sex: int
    """Known distances are the mean over the sexes from this one on."""
    order: Ints
    theta: Floats
    bits: Bits
    allele: NDArray[np.int8]
    frozen: NDArray[np.bool_]
    log_weight: Floats
    """(kept or proposed, meiosis); the last column is the known distances'."""
    matrices: Floats
    """(interval, sex, recombinant or not, phase, phase)."""
    matrix_theta: Floats
    phases: Floats


def new_tilt(
    chain: Chain, interference: int, known_position: Floats, spread: float, kosambi: bool, first_sex: int
) -> Tilt:
    active, period = bool(interference or np.isfinite(known_position).sum() > 1), interference + 1
    size = None if active else 0
    return Tilt(
        *(active, period, known_position, spread, kosambi, first_sex),
        order=chain.order[:size].copy(),
        theta=(theta := chain.theta[:size].copy()),
        bits=chain.bits[:size].copy(),
        allele=chain.allele[:size].copy(),
        frozen=chain.frozen[:size].copy(),
        log_weight=np.zeros((2, chain.crossovers.size + 1)),
        matrices=np.zeros((*theta.shape, 2, period, period)),
        matrix_theta=np.full(theta.shape, np.nan),
        phases=np.zeros((2, period)),
    )


@kernel
def _fill_matrices(theta: float, matrices: Floats) -> None:
    """Chance of each change of phase in an interval, with and without recombination.

    An interval with any chiasma recombines half the time, which fixes its mean number of points.
    """
    period = matrices.shape[1]
    points = 2 * period * theta
    for _ in range(100):
        term, none, slope = math.exp(-points), 0.0, 0.0
        for count in range(period):
            none, slope = none + term * (1 - count / period), slope + term / period
            term *= points / (count + 1)
        step = (none - (1 - 2 * theta)) / slope
        if step < 1e-12:
            break
        points += step
    for before in range(period):
        for after in range(period):
            matrices[0, before, after] = matrices[1, before, after] = 0.0
    term = math.exp(-points)
    for count in range(int(points + 8 * math.sqrt(points)) + 2 * period + 8):
        for before in range(period):
            chiasma = before + count >= period
            matrices[0, before, (before + count) % period] += 0.5 * term if chiasma else term
            matrices[1, before, (before + count) % period] += 0.5 * term * chiasma
        term *= points / (count + 1)


@kernel
def _log_interference(chain: Chain, tilt: Tilt, meiosis: int, sex: int) -> float:
    """One meiosis's probability under the chi-square model, over that with no interference."""
    phases, period = tilt.phases, tilt.period
    for phase in range(period):
        phases[0, phase] = 1 / period
    for rank in range(chain.order.size - 1):
        crossed = get_bit(chain.bits, chain.order[rank], meiosis) ^ get_bit(
            chain.bits, chain.order[rank + 1], meiosis
        )
        scale = 1 / (chain.theta[rank, sex] if crossed else 1 - chain.theta[rank, sex])
        for after in range(period):
            total = 0.0
            for before in range(period):
                total += phases[rank & 1, before] * tilt.matrices[rank, sex, crossed, before, after]
            phases[1 - (rank & 1), after] = total * scale
    total = 1e-300
    for phase in range(period):
        total += phases[(chain.order.size - 1) & 1, phase]
    return math.log(total)


@kernel
def _log_distances(chain: Chain, tilt: Tilt) -> float:
    """Each known distance is a normal measurement of the sum of the intervals that it spans."""
    total, since, last, sexes = 0.0, 0.0, math.nan, chain.theta.shape[1]
    for rank in range(chain.order.size):
        position = tilt.known_position[chain.order[rank]]
        if not math.isnan(position):
            if not math.isnan(last):
                known = abs(position - last)
                total -= 0.5 * ((since - known) / (tilt.spread * known + _LEAST_SPREAD)) ** 2
            since, last = 0.0, position
        for sex in range(tilt.first_sex, sexes * (rank < chain.order.size - 1)):
            twice = 2 * chain.theta[rank, sex]
            since += (0.5 * math.atanh(twice) if tilt.kosambi else -0.5 * math.log1p(-twice)) / (
                sexes - tilt.first_sex
            )
    return total


@kernel
def _renew_theta(families: Families, prior: Prior, chain: Chain, tilt: Tilt, rng: Generator) -> None:
    """After a move that integrated θ out: keep it where an interval is as it was, and draw it elsewhere."""
    order, old = chain.order, 0
    for rank in range(order.size - 1):
        while tilt.order[old] != order[rank]:
            old = (old + 1) % order.size
        forward = old + 1 < order.size and tilt.order[old + 1] == order[rank + 1]
        same_pair = forward or (old > 0 and tilt.order[old - 1] == order[rank + 1])
        for sex in range(chain.spacing.size):
            count = recombinants(chain.bits, order[rank], order[rank + 1], families.sex_mask, sex)
            if same_pair and count == recombinants(
                tilt.bits, order[rank], order[rank + 1], families.sex_mask, sex
            ):
                chain.theta[rank, sex] = tilt.theta[old - (not forward), sex]
            else:
                chain.theta[rank, sex] = draw_theta(
                    prior, chain.spacing[sex], sex, count, families.sex_total[sex], rng
                )


@kernel
def _exchange(present: NDArray, kept: NDArray, keep: bool) -> None:
    for index in range(present.size):
        if keep:
            kept.flat[index] = present.flat[index]
        else:
            present.flat[index] = kept.flat[index]


@kernel
def review(families: Families, prior: Prior, chain: Chain, tilt: Tilt, first: bool, rng: Generator) -> None:
    """Keep or undo what the last kernel did. The `first` call only takes in the present state."""
    moved, remapped, sexes = False, first, chain.spacing.size
    for rank in range(chain.order.size):
        moved |= chain.order[rank] != tilt.order[rank]
    if moved and not first:
        _renew_theta(families, prior, chain, tilt, rng)
    for rank in range(chain.order.size - 1):
        for sex in range(sexes):
            remapped |= moved or chain.theta[rank, sex] != tilt.theta[rank, sex]
            if tilt.period > 1 and chain.theta[rank, sex] != tilt.matrix_theta[rank, sex]:
                _fill_matrices(chain.theta[rank, sex], tilt.matrices[rank, sex])
                tilt.matrix_theta[rank, sex] = chain.theta[rank, sex]
    weights = tilt.log_weight
    _exchange(weights[_KEPT], weights[_PROPOSED], True)
    weights[_PROPOSED, -1] = _log_distances(chain, tilt)
    log_ratio = weights[_PROPOSED, -1] - weights[_KEPT, -1]
    for word in range(chain.bits.shape[1] * (tilt.period > 1)):
        changed = -int(remapped)
        for marker in range(chain.order.size):
            changed |= chain.bits[marker, word] ^ tilt.bits[marker, word]
        for meiosis in range(64 * word, min(64 * word + 64, families.gene.size)):
            if changed >> (meiosis & 63) & 1:
                weights[_PROPOSED, meiosis] = _log_interference(chain, tilt, meiosis, families.sex[meiosis])
                log_ratio += weights[_PROPOSED, meiosis] - weights[_KEPT, meiosis]
    keep = first or accepts(log_ratio, rng.standard_exponential())
    _exchange(weights[_PROPOSED], weights[_KEPT], keep)
    _exchange(chain.order, tilt.order, keep)
    _exchange(chain.theta, tilt.theta, keep)
    _exchange(chain.bits, tilt.bits, keep)
    _exchange(chain.allele, tilt.allele, keep)
    _exchange(chain.frozen, tilt.frozen, keep)


@inlined
def settle(target: Target, chain: Chain, tilt: Tilt, rng: Generator) -> None:
    if tilt.active:
        review(target.families, target.prior, chain, tilt, False, rng)


@kernel
def propose_theta(
    families: Families, prior: Prior, chain: Chain, rank: int, sex: int, rng: Generator
) -> None:
    """One θ from its untilted conditional, or by a short step that keeps that conditional."""
    count = recombinants(chain.bits, chain.order[rank], chain.order[rank + 1], families.sex_mask, sex)
    meioses, spacing, old = families.sex_total[sex], chain.spacing[sex], chain.theta[rank, sex]
    if rng.random() < 0.5 or sex == prior.achiasmate:
        chain.theta[rank, sex] = draw_theta(prior, spacing, sex, count, meioses, rng)
        return
    new = old * math.exp(0.3 * (rng.random() - 0.5))
    if new < 0.5:
        log_ratio = (count + 1) * math.log(new / old) + (meioses - count) * math.log((1 - new) / (1 - old))
        log_ratio += log_density(prior.shape, prior.log_scale, spacing, new)
        log_ratio -= log_density(prior.shape, prior.log_scale, spacing, old)
        if accepts(log_ratio, rng.standard_exponential()):
            chain.theta[rank, sex] = new


@kernel
def spacing_step(prior: Prior, chain: Chain, sex: int, rng: Generator) -> None:
    """The typical spacing given θ, on which the tilt has no say."""
    old = chain.spacing[sex]
    new = old + below(17, rng) - 8
    if 0 <= new < len(prior.shape):
        log_ratio = 0.0
        for theta in chain.theta[:, sex]:
            log_ratio += log_density(prior.shape, prior.log_scale, new, theta)
            log_ratio -= log_density(prior.shape, prior.log_scale, old, theta)
        if accepts(log_ratio, rng.standard_exponential()):
            chain.spacing[sex] = new
