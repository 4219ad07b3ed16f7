"""An exact rerun of a saved result, for a reviewer."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from genomc.errors import InputError, Problem
from genomc.mcmc import Progress
from genomc.mixture.case import Reference
from genomc.mixture.case_store import reference_from_dict
from genomc.mixture.deconvolution import deconvolve
from genomc.mixture.references import read_references
from genomc.mixture.reporting.save import REQUEST, REQUEST_VERSION, result_record
from genomc.mixture.results import MixtureResult
from genomc.mixture.run_store import load_run
from genomc.output import read_result, to_json
from genomc.provenance import file_hash

_FIGURES = ("converged", "max_rhat", "contributor_probabilities", "mixture_proportions", "results")


class InputState(NamedTuple):
    """`state` is "unchanged", "changed" or "not found"."""

    role: str
    file: str
    state: str
    path: Path | None


@dataclass(frozen=True)
class Rerun:
    """The result made again. `differences` names each figure that is not the saved one, digit for digit."""

    result: MixtureResult
    inputs: tuple[InputState, ...]
    differences: tuple[str, ...]
    remarks: tuple[str, ...]  # what may explain a difference

    @property
    def identical(self) -> bool:
        return not self.differences

    def to_dict(self) -> dict[str, Any]:
        inputs = [{"role": i.role, "file": i.file, "state": i.state} for i in self.inputs]
        review = {"identical": self.identical, "differences": self.differences, "remarks": self.remarks}
        return result_record(self.result) | {"rerun": review | {"inputs": inputs}}


def rerun(
    folder: str | os.PathLike[str],
    *,
    inputs: Sequence[str | os.PathLike[str]] = (),
    allow_changed: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> Rerun:
    """Sample a saved result again, from the run's own copy of its data, and compare every figure.

    The input files are looked for in the folders `inputs`, or else where they lay and near the run. One whose
    hash has changed raises InputError, unless `allow_changed`.
    """
    folder = Path(folder)
    saved, request = read_result(folder), _read_request(folder)
    record, settings = saved["provenance"], saved["provenance"]["settings"]
    places = [Path(place) for place in inputs]
    places = places or [*(folder / way for way in request["input_folders"]), folder, folder.parent, Path()]
    states = tuple(_input_state(file, places) for file in record["inputs"])
    if not allow_changed and (changed := [state.file for state in states if state.state == "changed"]):
        advice = "Restore it, or give --allow-changed to rerun from the run's own copy of the data."
        raise InputError(folder.name, [Problem(f"{f} has changed since this run. {advice}") for f in changed])
    people = _people(request, states)
    old = load_run(folder)
    run = deconvolve(
        replace(old.case, references=people),
        contributors=settings["contributors"],
        known=old.known,
        **asdict(old.settings),
        max_time=settings["max_time"],
        progress=progress,
    )
    result = run.likelihood_ratio(
        [people[name] for name in request["suspects"]],
        precision=settings["precision"],
        relative=settings["relative"],
        non_contributors=[people[name] for name in settings["non_contributors"]],
        joint=request["joint"],
        lower_bound=request["lower_bound"],
        max_time=settings["max_time"],
        progress=progress,
    )
    result = replace(result, question=replace(result.question, named=request["named"]))
    again = json.loads(to_json(result_record(result)))
    differences = tuple(line for key in _FIGURES for line in _differences(key, saved[key], again[key]))
    return Rerun(result, states, differences, tuple(_remarks(saved, again["provenance"])))


def _read_request(folder: Path) -> dict[str, Any]:
    try:
        request = dict(json.loads((folder / REQUEST).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        message = f"it holds no readable {REQUEST}. Give a folder that `genomc mixture --out` wrote."
        raise InputError(folder.name, message) from None
    if request["version"] > REQUEST_VERSION:
        raise InputError(folder.name, "a later release of genomc wrote it. Upgrade genomc to rerun it.")
    return request


def _input_state(file: dict[str, str], places: Sequence[Path]) -> InputState:
    """The first file of this name that is unchanged; if there is none, the first of this name."""
    found = [path for place in places if (path := place / Path(file["file"]).name).is_file()]
    same = next((path for path in found if file_hash(path) == file["sha256"]), None)
    return InputState(
        file["role"], file["file"], "unchanged" if same else "changed" if found else "not found", same
    )


def _people(request: dict[str, Any], states: Sequence[InputState]) -> dict[str, Reference]:
    """The run keeps the genotypes of people whom the analyst named; the rest come from the files again."""
    people = {person["name"]: reference_from_dict(person) for person in request["people"]}
    if not people.keys() >= set(request["suspects"]):
        files = [state for state in states if state.role == "references"]
        people = {p.name: p for p in read_references(*(state.path for state in files if state.path))} | people
        if not people.keys() >= set(request["suspects"]):
            names = ", ".join(state.file for state in files if not state.path) or "references"
            message = (
                "the run keeps no genotypes of people who were screened unnamed, so it needs this unchanged"
            )
            raise InputError(names, f"{message}. Give its folder with --inputs.")
    return people


def _differences(path: str, saved: Any, again: Any) -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(again, dict):
        for key in saved:  # a later release may add figures
            yield from _differences(f"{path}.{key}", saved[key], again.get(key))
    elif isinstance(saved, list) and isinstance(again, list) and len(saved) == len(again):
        for index, pair in enumerate(zip(saved, again, strict=True)):
            yield from _differences(f"{path}[{index}]", *pair)
    elif saved != again:
        yield f"{path} was {saved}, and is now {again}"


def _remarks(saved: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    then = saved["provenance"]
    for key in ("genomc", "platform", "libraries"):
        if then[key] != now[key]:
            yield f"The saved run had {key} {then[key]}, and this one has {now[key]}."
    if then["settings"]["max_time"] is not None and not saved["converged"]:
        yield "The saved run was ended by --max-time, and the clock does not stop at the same draw twice."
