"""Draws on disk, in the netCDF layout that ArviZ opens."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from genomc.errors import InputError
from genomc.mcmc.driver import Draws


def write_draws(
    path: Path,
    groups: Mapping[str, Draws],
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[str, Sequence[Any]] | None = None,
) -> None:
    """`groups` maps "posterior" and others to draws. `dims` names a variable's axes after chain and draw."""
    import xarray as xr

    tree = {}
    for group, draws in groups.items():
        variables = {}
        for name, values in draws.items():
            axes = (dims or {}).get(name) or [f"{name}_dim_{i}" for i in range(values.ndim - 2)]
            variables[name] = (("chain", "draw", *axes), values)
        dataset = xr.Dataset(variables)
        labels = {dim: (coords or {}).get(str(dim), range(size)) for dim, size in dataset.sizes.items()}
        tree[group] = dataset.assign_coords({dim: np.asarray(values) for dim, values in labels.items()})
    xr.DataTree.from_dict(tree).to_netcdf(path, engine="h5netcdf")


def read_draws(path: Path) -> dict[str, Draws]:
    import xarray as xr

    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            return {
                group: {str(name): values.to_numpy() for name, values in node.data_vars.items()}
                for group, node in tree.children.items()
            }
    except (OSError, ValueError) as error:
        raise InputError(path.name, "the saved draws are missing or damaged. Run the case again.") from error
