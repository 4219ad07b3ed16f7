"""Many mixtures and maps from one manifest, on local processes or a Dask cluster.

    result = run_batch("cases.csv", "runs")

Names load on first use: a worker must set its thread limits before it imports NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genomc.batch.batch import BatchResult, run_batch

__all__ = ["BatchResult", "run_batch"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.batch"), name)
