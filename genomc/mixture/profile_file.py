"""A laboratory profile on disk: versioned TOML whose keys are the fields of `Profile`."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import tomli_w

from genomc.errors import InputError, Problem
from genomc.mixture.alleles import Allele
from genomc.mixture.evidence import DYES
from genomc.mixture.profile import Profile
from genomc.mixture.spelling import is_locus, locus_name, read_allele
from genomc.output import write_text
from genomc.tables import open_text

VERSION = 1
MAX_BYTES = 2**22
_VERSION_KEY = "profile_version"


def read_profile(path: Path | str) -> Profile:
    """The profile in a TOML file. Raises InputError with all of its faults."""
    path = Path(path)
    with open_text(path) as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise InputError(path.name, "it is over 4 MiB, which no profile is. Is it the right file?")
    return parse_profile(text, path.name)


def parse_profile(text: str, source: str) -> Profile:
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        advice = "A profile is a file that `genomc calibrate` writes."
        raise InputError(source, f"it is not TOML: {error}. {advice}") from error
    return profile_from_dict(table, source)


def write_profile(profile: Profile, path: Path | str) -> None:
    write_text(Path(path), profile_toml(profile))


def profile_toml(profile: Profile) -> str:
    return "# A laboratory profile for genomc.\n" + tomli_w.dumps(profile_to_dict(profile))


def profile_to_dict(profile: Profile) -> dict[str, Any]:
    """Plain values, fit for TOML or JSON, from which `profile_from_dict` makes an equal profile."""
    return {_VERSION_KEY: VERSION, **_plain(profile)}


def profile_from_dict(table: Mapping[str, Any], source: str = "profile") -> Profile:
    version = table.get(_VERSION_KEY)
    if type(version) is not int or version < 1:
        raise InputError(source, f"it has no line `{_VERSION_KEY} = {VERSION}`. Is it a laboratory profile?")
    if version > VERSION:
        raise InputError(source, f"it is a version {version} profile, from a later genomc. Upgrade genomc.")
    faults: list[str] = []
    profile = _typed(Profile, {key: table[key] for key in table if key != _VERSION_KEY}, "", faults)
    if faults := faults or list(_contradictions(profile)):
        raise InputError(source, map(Problem, faults))
    return profile


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _typed(kind: Any, value: Any, key: str, faults: list[str]) -> Any:
    """`value` as the annotation `kind` describes it. After a fault the result means nothing."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Union:  # TOML has no null: an optional value is left out
        return _typed(arguments[0], value, key, faults)
    if origin is Annotated:
        number, (low, high) = arguments
        if type(value) in (int, number) and low <= value <= high:
            return number(value)
        wanted = f"a {'whole ' * (number is int)}number from {low:g} to {high:g}"
    elif origin is Literal:
        if value in arguments:
            return value
        wanted = " or ".join(f'"{choice}"' for choice in arguments)
    elif origin is tuple:
        if isinstance(value, list):
            return tuple(_typed(arguments[0], x, f"{key}[{n}]", faults) for n, x in enumerate(value, 1))
        wanted = "a list" if arguments[0] is str else f"tables headed [[{key}]]"
    elif origin is Mapping or is_dataclass(kind):
        if isinstance(value, dict):
            return (_mapping if origin else _record)(kind, value, f"{key}." if key else "", faults)
        wanted = "a table"
    elif type(value) is kind:
        return locus_name(value) if kind is str and ".loci[" in key else value
    else:
        wanted = "true or false" if kind is bool else "text in quotes"
    faults.append(f"{key} is {value!r:.40}. It must be {wanted}.")
    return None


def _record(kind: Any, table: dict[str, Any], prefix: str, faults: list[str]) -> Any:
    kinds = get_type_hints(kind, include_extras=True)
    for key in (key for key in table if key not in kinds):
        close = difflib.get_close_matches(key.lower(), kinds, 1)
        advice = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(kinds)}."
        faults.append(f"{prefix}{key} is not a key of a profile. {advice}")
    values: dict[str, Any] = {}
    for field in fields(kind):
        if field.name in table:
            values[field.name] = _typed(kinds[field.name], table[field.name], prefix + field.name, faults)
        elif field.default is MISSING and field.default_factory is MISSING:
            faults.append(f"{prefix}{field.name} is missing. Add it.")
    return None if faults else kind(**values)


def _mapping(kind: Any, table: dict[str, Any], prefix: str, faults: list[str]) -> dict[Any, Any]:
    key_kind, value_kind = get_args(kind)
    mapping: dict[Any, Any] = {}
    for text, value in table.items():
        key = read_allele(text) if key_kind is Allele else locus_name(text) if is_locus(text) else text
        if key is None:
            faults.append(f'{prefix}{text} is not an allele. Write it like "12" or "9.3", in quotes.')
        elif key in mapping:
            faults.append(f"{prefix}{text} is given twice. Remove one.")
        mapping[key] = _typed(value_kind, value, prefix + text, faults)
    return mapping


def _contradictions(profile: Profile) -> Iterator[str]:
    for dye in (dye for dye in profile.thresholds if dye not in DYES):
        yield f"thresholds.{dye} is not a dye. Use the letters {', '.join(DYES)}."
    if profile.law.degrees is not None and profile.law.degrees % 2:
        yield f"law.degrees is {profile.law.degrees}. It must be even."
    if profile.saturation is not None and profile.saturation <= max(profile.thresholds.values(), default=0):
        yield "saturation is not above the thresholds. Raise it, or leave it out."
    places: set[tuple[int, int, str]] = set()
    for stutter in profile.stutters:
        if stutter.variance not in profile.stutter_variances:
            yield f"the stutter '{stutter.name}' needs [stutter_variances.{stutter.variance}]. Add it."
        if not (stutter.repeats or stutter.bases):
            yield f"the stutter '{stutter.name}' falls on its own parent. Give it repeats or bases."
        own = {(stutter.repeats, stutter.bases, locus) for locus in stutter.ratios}
        if own & places:
            yield f"the stutter '{stutter.name}' falls where an earlier one does. Remove one."
        places |= own
