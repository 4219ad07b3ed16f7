"""Writing results so that a kill or a full disk never leaves a folder that looks finished."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from genomc.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

RESULT = "result.json"
CHECKPOINTS = "checkpoints"
_STAGING = ".unfinished"
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-]\d*\.?\d+([eE][+-]?\d+)?")


def to_json(value: Any) -> str:
    """Strict JSON: a NaN or an infinity is an error here, never a token in a user's file."""
    return json.dumps(value, indent=2, allow_nan=False, default=lambda array: array.tolist())


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        _flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table whose text a spreadsheet shows, and never runs as a formula."""
    safe = table.rename(columns=as_spreadsheet_text)
    for index, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biuf":
            safe.isetitem(index, safe.iloc[:, index].map(as_spreadsheet_text))
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def as_spreadsheet_text(cell: Any) -> Any:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def check_folder(folder: Path, *, overwrite: bool = False) -> None:
    """Refuse a folder that cannot take a new run. Call it before the work, not after."""
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(str(folder), "a file stands where this folder would be. Choose another --out.")
    if (folder / RESULT).exists() and not overwrite:
        raise InputError(str(folder), "it holds a finished run. Choose another folder, or give --overwrite.")


@contextmanager
def result_folder(folder: Path, result: Mapping[str, Any], *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a folder to fill; its files then move into `folder`, with `result.json` last.

    `result.json` is what marks a run as finished. An earlier run is untouched until all of the new one is
    on disk, and only the files that it lists as its own are removed.
    """
    check_folder(folder, overwrite=overwrite)
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        files = sorted(path.relative_to(staging) for path in staging.rglob("*") if path.is_file())
        write_text(staging / RESULT, to_json({**result, "files": [file.as_posix() for file in files]}) + "\n")
        for file in files:
            _flush(staging / file)
        _remove_run(folder)
        for file in [*files, Path(RESULT)]:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (staging / file).replace(folder / file)
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def read_result(folder: Path) -> dict[str, Any]:
    """The `result.json` of a finished run."""
    try:
        return dict(json.loads((folder / RESULT).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            str(folder), f"it holds no readable {RESULT}. Give a folder that --out wrote."
        ) from error


def _remove_run(folder: Path) -> None:
    if not (folder / RESULT).exists():
        return
    listed = set(read_result(folder).get("files", ()))
    (folder / RESULT).unlink()
    for path in list(folder.rglob("*")):
        if path.relative_to(folder).as_posix() in listed:
            path.unlink()


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
