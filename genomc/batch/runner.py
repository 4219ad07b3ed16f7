"""The books of a batch: each case's seed, and which cases are already done."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import genomc
from genomc.batch.workers import run_locally, run_on_cluster, usable_cores
from genomc.errors import InputError
from genomc.output import RESULT, check_folder, to_json, write_text
from genomc.provenance import SCHEMA_VERSION, file_hash

_BOOK = "batch.json"
_OUTCOMES = "outcomes"


@dataclass(frozen=True)
class Job:
    """One case. `options` are keyed by the command's option names; `name` is safe as a folder's."""

    name: str
    command: str
    options: dict[str, Any]
    inputs: tuple[Path, ...] = ()  # every file that it reads
    fault: str | None = None  # why its row of the manifest cannot be run


@dataclass(frozen=True)
class Outcome:
    """`refused` is for bad input, and `failed` for a crash or a lost worker. Resuming tries both again."""

    case: str
    status: Literal["converged", "not converged", "refused", "failed"]
    seconds: float = 0.0
    message: str = ""
    result: dict[str, Any] = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return self.status in ("converged", "not converged")


Work = Callable[[Job, Path], dict[str, Any]]  # given the batch's folder; the answer has a key `converged`
Report = Callable[[Outcome, int, int], None]  # an outcome, and how many of how many cases have one


@dataclass(frozen=True)
class Schedule:
    """Where cases run: on a Dask `scheduler`, or else on so many local `workers` (default: one a core)."""

    workers: int | None = None
    scheduler: str | None = None


def open_batch(folder: Path, command: str, seed: int | None, *, overwrite: bool = False) -> int:
    """Start a batch in `folder`, or take up the one there. Returns its seed."""
    book = _read(folder / _BOOK)
    check_folder(folder, overwrite=overwrite or book.get("command") == command)
    if overwrite:
        for outcome in (folder / _OUTCOMES).glob("*.json"):
            outcome.unlink()
    elif book and (book.get("command") != command or seed not in (None, book.get("seed"))):
        cause = f"it holds a run of `genomc {book.get('command')}` with seed {book.get('seed')}"
        raise InputError(str(folder), f"{cause}. Choose another folder, or give --overwrite.")
    elif book:
        seed = book["seed"]
    seed = secrets.randbelow(2**31) if seed is None else seed
    write_text(folder / _BOOK, to_json({"schema_version": SCHEMA_VERSION, "command": command, "seed": seed}))
    return seed


def run_jobs(
    jobs: Sequence[Job], work: Work, folder: Path, seed: int, schedule: Schedule, report: Report | None = None
) -> list[Outcome]:
    """Run the jobs that `folder` has no answer for. One whose options or files have changed is run again.

    A job without a seed gets one from the batch's and its own name, so neither the order nor the number of
    workers changes any digit.
    """
    seeded = {
        job.name: replace(job, options={"seed": _case_seed(seed, job.name), **job.options}) for job in jobs
    }
    hashed = cache(lambda path: file_hash(path) if path.is_file() else None)
    marks = {name: _fingerprint(job, [hashed(path) for path in job.inputs]) for name, job in seeded.items()}
    paths = {name: folder / _OUTCOMES / f"{name}.json" for name in seeded}
    outcomes = {job.name: Outcome(job.name, "refused", message=job.fault) for job in jobs if job.fault}
    for name in seeded.keys() - outcomes.keys():
        saved = _read(paths[name])
        if saved.pop("fingerprint", None) == marks[name] and Outcome(**saved).finished:
            outcomes[name] = Outcome(**saved)
    calls = {
        name: partial(_attempt, work, job, folder.resolve())
        for name, job in seeded.items()
        if name not in outcomes
    }
    if calls:
        (folder / RESULT).unlink(missing_ok=True)  # the batch is unfinished again
    if schedule.scheduler:
        futures = run_on_cluster(calls, schedule.scheduler)
    else:
        futures = run_locally(calls, schedule.workers or usable_cores())
    for name, future in futures:
        lost = future.cancelled() or future.exception()
        advice = "Its worker was lost, perhaps for lack of memory. Run the batch again to retry."
        outcomes[name] = Outcome(name, "failed", message=advice) if lost else future.result()
        write_text(paths[name], to_json({"fingerprint": marks[name], **asdict(outcomes[name])}))
        if report:
            report(outcomes[name], len(outcomes), len(jobs))
    return [outcomes[job.name] for job in jobs]


def _attempt(work: Work, job: Job, folder: Path) -> Outcome:
    start = time.perf_counter()
    try:
        result = work(job, folder)
        to_json(result)  # a NaN must fail this case, not the batch
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
        if isinstance(error, InputError):
            message = str(error)
        elif isinstance(error, OSError) and error.filename:
            message = f"{Path(error.filename).name}: {error.strerror}."
        for path in (folder, *job.inputs):  # a path can hold a user's name
            message = message.replace(str(path), path.name)
        return Outcome(
            job.name, "refused" if isinstance(error, InputError | OSError) else "failed", 0, message
        )
    status: Any = "converged" if result["converged"] else "not converged"
    return Outcome(job.name, status, round(time.perf_counter() - start, 2), result=result)


def _case_seed(seed: int, name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {name}".encode()).digest()[:4]) // 2


def _fingerprint(job: Job, hashes: list[str | None]) -> str:
    text = json.dumps(
        [genomc.__version__, job.command, job.options, hashes], sort_keys=True, default=lambda path: path.name
    )
    return hashlib.sha256(text.encode()).hexdigest()


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
