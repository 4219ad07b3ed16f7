"""A manifest in, and a folder of finished cases out."""

from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from genomc.batch.cases import run_case
from genomc.batch.manifest import read_manifest
from genomc.batch.runner import Outcome, Report, Schedule, open_batch, run_jobs
from genomc.output import result_folder, write_csv
from genomc.provenance import SCHEMA_VERSION
from genomc.tables import TableSource


@dataclass(frozen=True)
class BatchResult:
    """An outcome for each case, in the manifest's order."""

    outcomes: tuple[Outcome, ...]
    seed: int

    @property
    def statuses(self) -> dict[str, int]:
        return dict(Counter(outcome.status for outcome in self.outcomes))

    @property
    def converged(self) -> bool:
        return all(outcome.status == "converged" for outcome in self.outcomes)

    def table(self) -> pd.DataFrame:
        """A row for each LR of a mixture, each linkage group of a map, and each case that has neither."""
        return pd.DataFrame(
            {"case": x.case, "status": x.status, "seconds": x.seconds, **row, "message": x.message}
            for x in self.outcomes
            for row in x.result.get("results") or x.result.get("groups") or [{}]
        )

    def to_dict(self) -> dict[str, Any]:
        head = {"schema_version": SCHEMA_VERSION, "converged": self.converged, "seed": self.seed}
        return head | {"statuses": self.statuses, "cases": [asdict(outcome) for outcome in self.outcomes]}


def run_batch(
    manifest: TableSource,
    out: Path | str,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int | None = None,
    max_time: float | None = None,
    overwrite: bool = False,
    progress: Report | None = None,
) -> BatchResult:
    """Run each mixture and map of a manifest into `out/cases`, skipping those that are already there.

    Cases run in spawned processes, so a script that calls this needs `if __name__ == "__main__":`.
    With `scheduler` they run on a Dask cluster, whose workers must see the files and `out` at the same paths.
    """
    folder, jobs = Path(out), read_manifest(manifest, {"max_time": max_time})
    seed = open_batch(folder, "batch", seed, overwrite=overwrite)
    result = BatchResult(
        tuple(run_jobs(jobs, run_case, folder, seed, Schedule(workers, scheduler), progress)), seed
    )
    with result_folder(folder, result.to_dict(), overwrite=True) as staging:
        write_csv(staging / "cases.csv", result.table())
    return result
