"""Marker maps from pedigrees: the posterior of order and distance.

    result = build_map("family.pre", settings=MapSettings(seed=1))
    save_map(result, "run")

Names load on first use, so that reading a file does not wait for the compiler or the plotting library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genomc.linkage.build import build_map
    from genomc.linkage.check import check_dataset
    from genomc.linkage.dataset import Dataset, Marker
    from genomc.linkage.output.save import save_map
    from genomc.linkage.output.tables import haplotypes_table, map_table
    from genomc.linkage.pedigree import Pedigree
    from genomc.linkage.read import read_dataset, read_framework
    from genomc.linkage.result import LinkageGroup, MapResult
    from genomc.linkage.screen import screen_dataset
    from genomc.linkage.settings import MapSettings
    from genomc.linkage.simulate import DESIGNS, Design, Simulation, simulate_map

__all__ = [
    "DESIGNS",
    "Dataset",
    "Design",
    "LinkageGroup",
    "MapResult",
    "MapSettings",
    "Marker",
    "Pedigree",
    "Simulation",
    "build_map",
    "check_dataset",
    "haplotypes_table",
    "map_table",
    "read_dataset",
    "read_framework",
    "save_map",
    "screen_dataset",
    "simulate_map",
]
_MODULES = {
    "build": ("build_map",),
    "check": ("check_dataset",),
    "dataset": ("Dataset", "Marker"),
    "output.save": ("save_map",),
    "output.tables": ("haplotypes_table", "map_table"),
    "pedigree": ("Pedigree",),
    "read": ("read_dataset", "read_framework"),
    "result": ("LinkageGroup", "MapResult"),
    "screen": ("screen_dataset",),
    "settings": ("MapSettings",),
    "simulate": ("DESIGNS", "Design", "Simulation", "simulate_map"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
