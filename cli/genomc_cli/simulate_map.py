"""`genomc simulate map`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from genomc.output import check_folder
from genomc_cli.common import Json, Overwrite, Seed, finish, user_errors


def simulate_map_command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the LINKAGE files and the truth here.")],
    design: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="8-F, 8-M, 1-F, 1-M or 12-M (George 2005), str, snp or full-sib. Other options change it.",
        ),
    ] = "8-M",
    markers: Annotated[
        int | None, typer.Option(metavar="N", help="Markers in all, placed at random.")
    ] = None,
    chromosomes: Annotated[int | None, typer.Option(metavar="N", help="Chromosomes that share them.")] = None,
    length_cm: Annotated[
        float | None, typer.Option(metavar="CM", help="The length of each chromosome.")
    ] = None,
    families: Annotated[int | None, typer.Option(metavar="N", help="Families.")] = None,
    children: Annotated[int | None, typer.Option(metavar="N", help="Offspring in each family.")] = None,
    female_ratio: Annotated[float | None, typer.Option(metavar="R", help="Female over male length.")] = None,
    error_rate: Annotated[float | None, typer.Option(metavar="E", help="The share mistyped.")] = None,
    missing_rate: Annotated[float | None, typer.Option(metavar="P", help="The share left untyped.")] = None,
    interference: Annotated[int | None, typer.Option(metavar="M", help="The chi-square model's m.")] = None,
    x_linked: Annotated[bool, typer.Option("--x-linked", help="Put the markers on the X.")] = False,
    seed: Seed = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Simulate pedigree genotypes whose true map is known."""
    from genomc.linkage.check import describe
    from genomc.linkage.simulate import find_design, simulate_map

    options = {
        "markers": markers,
        "chromosomes": chromosomes,
        "length_cm": length_cm,
        "families": families,
        "children": children,
        "female_ratio": female_ratio,
        "error_rate": error_rate,
        "missing_rate": missing_rate,
        "interference": interference,
        "x_linked": x_linked,
    }
    changes: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if changes.keys() & {"markers", "chromosomes", "length_cm"}:
        changes["theta"] = None
    with user_errors():
        check_folder(out, overwrite=overwrite)
        simulation = simulate_map(replace(find_design(design), **changes), seed=seed)
        data = simulation.save(out, overwrite=overwrite)
    lines = [
        *describe(simulation.dataset)[1:],
        f"Seed {simulation.seed}. The truth is in {out / 'result.json'}.",
        f"Map it with: genomc map {data}",
    ]
    finish(simulation.truth(), lambda: typer.echo("\n".join(lines)), as_json=as_json)
