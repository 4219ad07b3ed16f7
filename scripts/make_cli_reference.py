"""Write each command's options into docs/cli.md, from its own help: python scripts/make_cli_reference.py"""

import re
from pathlib import Path

import typer

from genomc_cli.main import app

PAGE = Path(__file__).parents[1] / "docs" / "cli.md"
MARK = "<!-- scripts/make_cli_reference.py writes the rest of this page. -->"


def section(name, command):
    if hasattr(command, "commands"):
        return "".join(section(f"{name} {word}", child) for word, child in command.commands.items())
    lines = ["", f"## {name}", "", " ".join(command.help.split()), "", "| Argument | Meaning |", "|---|---|"]
    for option, text in filter(None, (p.get_help_record(typer.Context(command)) for p in command.params)):
        option = re.sub(r" +<(list\[Path\]|path)>", "", option).replace("|", " or ")
        lines.append(f"| `{re.sub('<(int|float|str).*>', 'VALUE', option)}` | {' '.join(text.split())} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    PAGE.write_text(
        f"{introduction}{MARK}\n{section('genomc', typer.main.get_command(app))}", encoding="utf-8"
    )
