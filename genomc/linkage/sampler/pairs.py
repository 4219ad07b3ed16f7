"""Two-point likelihood ratios by Monte Carlo, which use all that a pedigree with untyped people says."""

import math

from numpy.random import Generator

from genomc.linkage.sampler.jit import Floats, Ints, entry
from genomc.linkage.sampler.peeling import peel, sample_peeled, set_bridge
from genomc.linkage.sampler.references import by_reference
from genomc.linkage.sampler.state import Chain, Target, Work


@entry
def add_ratios(
    target: Target,
    chain: Chain,
    work: Work,
    pair: Ints,
    thetas: Floats,
    draws: int,
    ratios: Floats,
    rng: Generator,
) -> None:
    """Add to (family, θ) `ratios`, for each draw of the first marker's indicators, the second marker's
    likelihood given them over its likelihood alone."""
    target, chain, work = by_reference(target), by_reference(chain), by_reference(work)
    for family in range(len(ratios)):
        alone = 0.0
        for draw in range(-1, draws):
            # Step -1 peels one marker alone: the second for the denominator, and later the first to draw it.
            for step in range(-1, thetas.size * (draw >= 0)):
                for sex in range(len(work.bridge)):
                    set_bridge(work.bridge, sex, thetas[step] if step >= 0 else 0.5, 0.5)
                marker = pair[0] if step < 0 and draw >= 0 else pair[1]
                fit = peel(target, chain, work, marker, family, chain.bits, pair[0], pair[0])
                if draw < 0:
                    alone = fit
                elif step >= 0:
                    ratios[family, step] += math.exp(min(fit - alone, 700.0))
                elif fit > -math.inf:
                    sample_peeled(target, chain, work, marker, family, rng)
