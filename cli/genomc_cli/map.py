"""`genomc map`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from genomc.errors import InputError
from genomc.output import CHECKPOINTS, check_folder
from genomc_cli.common import Json, MaxTime, Out, Overwrite, Resume, Seed, finish, show_progress, user_errors


def map_command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="LINKAGE, CRI-MAP, MERLIN, PLINK, VCF, R/qtl or a spreadsheet. "
            "Companions are found by name.",
        ),
    ],
    pedigree: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Id, sire and dam, for a VCF or a genotype table.")
    ] = None,
    markers: Annotated[str | None, typer.Option(metavar="A,B,C|FILE", help="Use only these markers.")] = None,
    x_linked: Annotated[
        bool, typer.Option("--x-linked", help="The markers lie on the X, in a format that does not say so.")
    ] = False,
    one_group: Annotated[
        bool, typer.Option("--one-group", help="Take all markers as linked, and form no linkage groups.")
    ] = False,
    min_lod: Annotated[
        float | None,
        typer.Option(metavar="LOD", help="Joins two markers in a group. Default: by marker count."),
    ] = None,
    sex_specific: Annotated[bool, typer.Option("--sex-specific", help="Female and male maps.")] = False,
    no_crossovers: Annotated[
        str | None, typer.Option(metavar="female|male", help="The sex in which there is no crossing-over.")
    ] = None,
    interference: Annotated[
        int, typer.Option(metavar="M", help="Crossover interference: the chi-square model's m.")
    ] = 0,
    error_rate: Annotated[
        float | None,
        typer.Option(metavar="E", help="The genotyping error rate. Default: learnt from the data."),
    ] = None,
    theta_prior: Annotated[
        str, typer.Option(metavar="adaptive|uniform", help="The prior of recombination fractions.")
    ] = "adaptive",
    fixed_frequencies: Annotated[
        bool, typer.Option("--fixed-frequencies", help="Use the file's allele frequencies as they are.")
    ] = False,
    frequency_weight: Annotated[
        float,
        typer.Option(metavar="COPIES", help="Trust the file's allele frequencies as this many gene copies."),
    ] = 0.0,
    framework: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Markers of known order, with cM if known; the rest go among them."
        ),
    ] = None,
    framework_sd: Annotated[
        float, typer.Option(metavar="SD", help="The relative uncertainty of the framework's distances.")
    ] = 0.05,
    physical_prior: Annotated[
        float, typer.Option(metavar="ODDS", help="Prior odds for each adjacency of the file's physical map.")
    ] = 1.0,
    map_function: Annotated[
        str, typer.Option(metavar="haldane|kosambi", help="The units of reported cM.")
    ] = "haldane",
    precision: Annotated[
        float | None,
        typer.Option(
            metavar="SE",
            help="The Monte Carlo error to reach. Default: 0.005 up to 20 markers a group, 0.05 above.",
        ),
    ] = None,
    chains: Annotated[int, typer.Option(metavar="N", help="Chains for each group.")] = 4,
    threads: Annotated[int | None, typer.Option(metavar="N", help="Default: every core.")] = None,
    max_time: MaxTime = None,
    seed: Seed = None,
    out: Out = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Order markers and estimate their distances, from genotypes in pedigrees."""
    from genomc import linkage
    from genomc_cli.map_summary import summarise

    with user_errors():
        if out is not None:
            check_folder(out, overwrite=overwrite)
        elif resume:
            raise InputError("--resume", "it needs the --out folder of the run that was interrupted.")
        order, positions = linkage.read_framework(framework) if framework is not None else ((), None)
        settings = linkage.MapSettings(
            one_group=one_group,
            min_lod=min_lod,
            theta_prior=_choice(theta_prior),
            error_rate=error_rate,
            fixed_frequencies=fixed_frequencies,
            frequency_weight=frequency_weight,
            sex_specific=sex_specific,
            no_crossovers=_choice(no_crossovers),
            interference=interference,
            framework=order,
            framework_cm=positions,
            framework_sd=framework_sd,
            physical_prior=physical_prior,
            map_function=_choice(map_function),
            precision=precision,
            max_time=max_time,
            seed=seed,
            chains=chains,
            threads=threads,
        )
        with show_progress() as progress:
            result = linkage.build_map(
                files,
                pedigree=pedigree,
                markers=markers,
                x_linked=x_linked,
                settings=settings,
                progress=progress,
                checkpoint=None if out is None else out / CHECKPOINTS,
                resume=resume,
            )
            if out is not None:
                linkage.save_map(result, out, overwrite=overwrite)
    finish(result.to_dict(), lambda: typer.echo(summarise(result, out)), as_json=as_json)


def run_demo(folder: Path, seed: int | None, *, overwrite: bool = False) -> tuple[dict[str, Any], str]:
    """Simulate the design of George (2005) with typing errors, map it, and save both under `folder`."""
    from genomc import linkage
    from genomc_cli.map_summary import summarise

    check_folder(folder, overwrite=overwrite)
    simulation = linkage.simulate_map(replace(linkage.DESIGNS["8-M"], error_rate=0.005), seed=seed)
    data = simulation.save(folder / "data", overwrite=True)
    with show_progress() as progress:
        result = linkage.build_map(
            data, settings=linkage.MapSettings(seed=simulation.seed), progress=progress
        )
        linkage.save_map(result, folder, overwrite=overwrite)
    lines = (
        f"Simulated eight microsatellites in extended families, half of them untyped: {data}",
        f"The true order, which is the same as its reverse: {' '.join(simulation.true_order)}\n",
        summarise(result, folder),
    )
    return {**result.to_dict(), "true_order": list(simulation.true_order)}, "\n".join(lines)


def _choice(word: str | None) -> Any:
    """A word in lower case. `MapSettings` holds it to the valid ones."""
    return word and word.lower()
