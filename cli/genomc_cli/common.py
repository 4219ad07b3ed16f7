"""What every command shares: options, exit statuses, and progress on a terminal."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from genomc.errors import InputError
from genomc.output import to_json

if TYPE_CHECKING:
    from genomc.mcmc import Progress

BAD_INPUT = 2
NOT_CONVERGED = 3
INTERRUPTED = 130

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Save the result, tables and report here.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a finished run in --out.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint in --out.")]
Seed = Annotated[int | None, typer.Option(min=0, help="The same seed gives the same digits.")]
MaxTime = Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="End the sampling there.")]


@contextmanager
def user_errors() -> Iterator[None]:
    """Turn what a user can mend into a message and an exit status."""
    try:
        yield
    except InputError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(BAD_INPUT) from error
    except OSError as error:
        typer.echo(f"{error.filename}: {error.strerror}." if error.filename else str(error), err=True)
        raise typer.Exit(BAD_INPUT) from error
    except KeyboardInterrupt as error:
        typer.echo("Interrupted. A run with --out goes on with --resume.", err=True)
        raise typer.Exit(INTERRUPTED) from error


def finish(result: Mapping[str, Any], summary: Callable[[], None], *, as_json: bool) -> None:
    """Print a result, and exit with the status that says whether it converged."""
    if as_json:
        typer.echo(to_json(result))
    else:
        summary()
    if result.get("converged") is False:
        raise typer.Exit(NOT_CONVERGED)


@contextmanager
def show_progress() -> Iterator[Callable[["Progress | str"], None]]:
    """Yield a progress callback that keeps one line on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)

    def show(progress: "Progress | str") -> None:
        # A log needs no progress, but it does need the reason for a long silence.
        if not console.is_terminal and str(progress).startswith("Compiling"):
            typer.echo(str(progress), err=True)
        status.update(Text(str(progress)))

    with console.status("Starting") as status:
        yield show
