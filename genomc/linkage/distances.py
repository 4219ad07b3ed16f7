"""Map functions: from recombination fractions to Morgans and back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from genomc.linkage.settings import MapFunction

# Single precision rounds a θ just under 0.5 up to it, which would be infinitely far.
_FARTHEST = 0.5 - 1e-7


def to_morgans(theta: NDArray[Any], function: MapFunction = "haldane") -> NDArray[Any]:
    twice = 2 * np.minimum(theta, _FARTHEST)
    return -0.5 * np.log1p(-twice) if function == "haldane" else 0.5 * np.arctanh(twice)


def to_theta(morgans: NDArray[Any], function: MapFunction = "haldane") -> NDArray[Any]:
    return -0.5 * np.expm1(-2 * morgans) if function == "haldane" else 0.5 * np.tanh(2 * morgans)
