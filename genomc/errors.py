"""The one error that bad input raises: file, line, cause and a way forward."""

from collections.abc import Iterable
from typing import NamedTuple

MOST_SHOWN = 30


class Problem(NamedTuple):
    """One fault, in the user's own labels. `line` counts from 1."""

    message: str
    line: int | None = None

    def __str__(self) -> str:
        return self.message if self.line is None else f"line {self.line}: {self.message}"


class InputError(ValueError):
    """Input or options that cannot be analysed. `source` names the file or the option at fault."""

    def __init__(self, source: str, problems: str | Iterable[Problem]) -> None:
        self.source = source
        self.problems = (Problem(problems),) if isinstance(problems, str) else tuple(problems)
        super().__init__(source, self.problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return f"{self.source}: {self.problems[0]}"
        lines = [f"  {problem}" for problem in self.problems[:MOST_SHOWN]]
        if len(self.problems) > MOST_SHOWN:
            lines.append(f"  and {len(self.problems) - MOST_SHOWN} more")
        return "\n".join([f"{self.source}: {len(self.problems)} problems", *lines])
