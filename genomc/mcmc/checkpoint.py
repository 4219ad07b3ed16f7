"""A run's state on disk, as plain arrays: enough to go on with the digits of an unbroken run."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import genomc
from genomc.errors import InputError
from genomc.output import atomic_file


@dataclass(frozen=True)
class Checkpoint:
    """`fingerprint` stands for the inputs and settings: a checkpoint of another run is refused."""

    path: Path
    fingerprint: str
    resume: bool = False
    interval: float = 15.0  # seconds between writes

    def write(self, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        header = json.dumps({"genomc": genomc.__version__, "fingerprint": self.fingerprint, **facts})
        contents: dict[str, Any] = {"header": np.array(header), **arrays}
        with atomic_file(self.path) as partial, partial.open("wb") as file:
            np.savez(file, **contents)

    def read(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]] | None:
        """The facts and arrays last written, or None if the run starts afresh."""
        if not (self.resume and self.path.exists()):
            return None
        try:
            with np.load(self.path, allow_pickle=False) as file:
                arrays = dict(file)
            facts = json.loads(str(arrays.pop("header")))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(self.path.name, "the checkpoint is damaged. Run without --resume.") from error
        if (facts["genomc"], facts["fingerprint"]) != (genomc.__version__, self.fingerprint):
            raise self.mismatch()
        return facts, arrays

    def mismatch(self) -> InputError:
        return InputError(
            self.path.name,
            "the checkpoint was made from other inputs, settings or another version. "
            "Repeat the first command with --resume, or run without it to start again.",
        )

    def seed(self) -> int | None:
        """The seed of the run that is being resumed."""
        saved = self.read()
        return None if saved is None else int(saved[0]["seed"])
