"""Files whose fields are separated by white space, as numbered lines of tokens."""

import re
from collections.abc import Iterator
from pathlib import Path

from genomc.errors import InputError, Problem
from genomc.linkage.limits import MAX_TEXT_BYTES
from genomc.tables import open_text


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    with open_text(path) as file:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(
                path.name,
                f"the file is over the limit of {MAX_TEXT_BYTES // 2**20} MiB. "
                "Give one chromosome at a time.",
            )
        if not path.stat().st_size:
            raise InputError(path.name, "the file is empty. Export it again.")
        yield from ((number, line) for number, line in enumerate(file, start=1) if not line.isspace())


def token_lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The fields of each line that is not blank or a `#` comment. Commas may separate them too."""
    for number, line in numbered_lines(path):
        tokens = line.split()
        if len(tokens) == 1 or (tokens and tokens[0].endswith((",", ";"))):
            tokens = re.sub("[;,]" if ";" not in line else ";", " ", line).split()
        if tokens and not tokens[0].startswith("#"):
            yield number, tokens


def whole_number(token: str) -> int | None:
    return int(token) if token.isascii() and token.isdecimal() and len(token) < 19 else None


def fault(path: Path, line: int, message: str) -> InputError:
    return InputError(path.name, [Problem(message, line)])
