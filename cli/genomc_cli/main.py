"""The `genomc` command. Each subcommand imports its library late, so that `--help` loads none."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

import genomc
from genomc_cli.batch import batch_command, validate_command
from genomc_cli.check import check_command
from genomc_cli.demo import demo_command
from genomc_cli.laboratory import calibrate_command, simulate_mixture_command
from genomc_cli.map import map_command
from genomc_cli.mixture import ManyReferences, mixture_command
from genomc_cli.saved_runs import compare_command, rerun_command, search_command
from genomc_cli.simulate_map import simulate_map_command

app = typer.Typer(
    name="genomc",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


simulate = typer.Typer(no_args_is_help=True, help="Write data of known truth.", rich_markup_mode=None)

app.command("mixture", cls=ManyReferences)(mixture_command)
app.command("search")(search_command)
app.command("compare")(compare_command)
app.command("rerun")(rerun_command)
app.command("map")(map_command)
app.command("demo")(demo_command)
app.command("check")(check_command)
app.command("calibrate", cls=ManyReferences)(calibrate_command)
app.command("validate")(validate_command)
app.command("batch")(batch_command)
app.add_typer(simulate, name="simulate")
simulate.command("mixture")(simulate_mixture_command)
simulate.command("map")(simulate_map_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"genomc {genomc.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Likelihood ratios for DNA mixtures, and marker maps from pedigrees."""
    # Searching the libraries' objects for garbage, as they load and again at exit, takes half a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a redirected Windows stream lacks most letters
