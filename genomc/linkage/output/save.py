"""Everything that `genomc map --out` writes."""

import os
from dataclasses import asdict
from pathlib import Path

from genomc.linkage.output import tables
from genomc.linkage.output.exports import write_exports
from genomc.linkage.output.report import map_report
from genomc.linkage.result import MapResult
from genomc.mcmc.storage import write_draws
from genomc.output import result_folder, write_csv, write_text
from genomc.provenance import provenance

_TABLES = {
    "map.csv": tables.map_table,
    "orders.csv": tables.orders_table,
    "unplaced.csv": tables.unplaced_table,
    "findings.csv": tables.findings_table,
    "suspect_genotypes.csv": tables.suspects_table,
    "crossovers.csv": tables.crossovers_table,
    "haplotypes.csv": tables.haplotypes_table,
}


def save_map(result: MapResult, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write `result.json`, the CSV tables, the draws, the exports and `report.html`.

    Raises InputError if the folder holds a finished run and `overwrite` is not set.
    """
    record = provenance(
        result.dataset.sources, {**asdict(result.settings), "seed": result.seed}, ["numba", "scipy"]
    )
    with result_folder(
        Path(folder), {**result.to_dict(), "provenance": record}, overwrite=overwrite
    ) as staging:
        for name, table in _TABLES.items():
            write_csv(staging / name, table(result))
        write_exports(result, staging / "exports")
        (staging / "draws").mkdir()
        for name, group in tables.named_groups(result):
            sexes = ["male", "female"] if group.draws["theta"].shape[-1] == 2 else ["average"]
            write_draws(
                staging / "draws" / f"{name}.nc",
                {"posterior": group.draws},
                dims={"order": ["rank"], "theta": ["interval", "sex"]},
                coords={"sex": sexes},
            )
        write_text(staging / "report.html", map_report(result, record))
