"""Files whose fields are separated by white space, as numbered lines of tokens, and numbers among them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path

from genomc.errors import InputError, Problem
from genomc.linkage.limits import MAX_PEOPLE, MAX_TEXT_BYTES
from genomc.tables import open_text

# A plate's well, such as 1E5, has no sign in its exponent.
_FORMATTED_NUMBER = re.compile(r"-?[0-9]{1,18}(\.0+|(\.[0-9]+)?[eE][+-][0-9]{2})")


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


def person_lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows of a pedigree file, without the row of column names that some users put on top."""
    for number, (line, tokens) in enumerate(token_lines(path)):
        if number or "".join(tokens[4:5]).casefold() not in ("sex", "gender"):
            yield line, tokens


def count_lines(path: Path) -> int:
    """Far quicker than parsing them, so a file with too many people is refused at once."""
    return sum(1 for _ in islice(numbered_lines(path), MAX_PEOPLE + 1))


def plain_number(text: str) -> str:
    """The text without what a numeric column's format adds to it: `1.0` and `1E+00` are `1`."""
    return f"{Decimal(text).normalize():f}" if _FORMATTED_NUMBER.fullmatch(text) else text


def whole_number(token: str) -> int | None:
    return int(token) if token.isascii() and token.isdecimal() and len(token) < 19 else None


def fault(path: Path, line: int, message: str) -> InputError:
    return InputError(path.name, [Problem(message, line)])
