"""R-hat, effective sample size and Monte Carlo error, on arrays shaped (chain, draw, ...)."""

from threading import Thread
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
FEWEST_DRAWS = 4


def preload() -> None:
    """Import ArviZ beside the sampling: it takes about as long as a small run."""
    Thread(target=_arviz).start()


def rhat(draws: NDArray[Any]) -> Floats:
    """Rank-normalised, folded, split R-hat.

    It is 1 where every chain stays at the same value, and infinite where chains stay at different ones.
    """
    return _where_varying("rhat", draws, constant=1.0, undefined=np.inf)


def ess(draws: NDArray[Any]) -> Floats:
    """The effective sample size of the mean."""
    return _where_varying(
        "ess", draws, constant=draws.shape[0] * draws.shape[1], undefined=1.0, method="mean"
    )


def mcse(draws: NDArray[Any]) -> Floats:
    """The Monte Carlo standard error of the mean."""
    return np.std(draws, axis=(0, 1), dtype=np.float64) / np.sqrt(ess(draws))


def _arviz() -> Any:
    from arviz_stats.base import array_stats

    return array_stats


def _where_varying(
    name: str, draws: NDArray[Any], *, constant: float, undefined: float, **options: str
) -> Floats:
    flat = draws.reshape(*draws.shape[:2], -1)
    if draws.shape[1] < FEWEST_DRAWS:
        return np.full(draws.shape[2:], undefined)
    result = np.full(flat.shape[2], constant, dtype=np.float64)
    varying = (flat != flat[:1, :1]).any(axis=(0, 1))
    if varying.any():
        with np.errstate(all="ignore"):
            values = getattr(_arviz(), name)(
                flat[:, :, varying].astype(np.float64), chain_axis=0, draw_axis=1, **options
            )
        result[varying] = np.where(np.isnan(values), undefined, values)
    return result.reshape(draws.shape[2:])
