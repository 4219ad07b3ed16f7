"""What a reviewer needs to repeat a run, and nothing that names a host or a user."""

import hashlib
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import genomc

SCHEMA_VERSION = 1


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def provenance(
    inputs: Iterable[Path], settings: Mapping[str, Any], libraries: Iterable[str] = ()
) -> dict[str, Any]:
    """Versions, settings and input hashes. Files go by name alone, since a path can hold a user's name."""
    return {
        "genomc": genomc.__version__,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "libraries": {name: version(name) for name in ("numpy", *libraries)},
        "settings": dict(settings),
        "inputs": [{"file": path.name, "sha256": file_hash(path)} for path in inputs],
    }
