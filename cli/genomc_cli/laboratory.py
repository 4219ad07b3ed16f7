"""A forensic laboratory's commands around casework: `calibrate` and `simulate mixture`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from genomc.errors import InputError
from genomc_cli.common import Json, Overwrite, Seed, finish, show_progress, user_errors

Kit = Annotated[str | None, typer.Option(metavar="NAME", help="The typing kit.")]


def calibrate_command(
    samples: Annotated[list[Path], typer.Argument(help="Unfiltered exports of single-source runs.")],
    references: Annotated[list[Path], typer.Option(metavar="FILE", help="The donors' genotypes.")],
    out: Annotated[Path, typer.Option(metavar="PROFILE", help="The TOML file; its report goes beside it.")],
    controls: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Negative controls.")] = None,
    kit: Kit = None,
    threshold: Annotated[
        str | None, typer.Option(metavar="RFU", help="50, or B=35,G=65,... Default: from the baseline noise.")
    ] = None,
    frequencies: Annotated[
        list[str] | None, typer.Option(metavar="NAME|FILE", help="Where drop-in falls. Default: NIST.")
    ] = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Fit a laboratory profile to single-source runs."""
    with user_errors():
        from genomc.mixture.calibration.calibrate import calibrate, check_destination

        check_destination(out, overwrite=overwrite)
        with show_progress() as show:
            calibration = calibrate(
                samples,
                references,
                controls=controls or (),
                kit=kit,
                threshold=threshold,
                frequencies=frequencies or (),
                name=out.stem,
                seed=seed,
                progress=lambda done: show(f"Fitting: {done:.0%}"),
            )
        report = calibration.save(out, overwrite=overwrite)

    def summary() -> None:
        profile, drop_in = calibration.profile, calibration.profile.drop_in
        thresholds = ", ".join(f"{dye}={height:g}" for dye, height in profile.thresholds.items())
        runs = sum(unused.locus is None for unused in calibration.unused)
        lines = [
            f"{profile.kit}. {profile.about} Seed {calibration.seed}.",
            f"Left out: {runs} runs and {len(calibration.unused) - runs} single loci, listed in the report.",
            f"Thresholds: {thresholds} RFU.",
            f"Drop-in: {drop_in.rate:g} a locus, and {drop_in.spawn:g} more for a peak of 1,000 RFU.",
            f"Stutter: {', '.join(stutter.name for stutter in profile.stutters)}.",
            *(f"Warning: {warning}" for warning in calibration.warnings),
            f"Wrote {out} and {report}. Use it with --profile {out}.",
        ]
        typer.echo("\n".join(lines))

    finish(calibration.to_dict(), summary, as_json=as_json)


def simulate_mixture_command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the evidence, references and truth here.")],
    proportions: Annotated[str, typer.Option(metavar="A:B", help="A share for each contributor.")] = "3:1",
    template: Annotated[
        float, typer.Option(metavar="RFU", help="The height of an allele that everyone carries once.")
    ] = 2000.0,
    degradation: Annotated[
        str, typer.Option(metavar="A:B", help="One for all, one each, or `random` to draw from the profile.")
    ] = "2",
    replicates: Annotated[int, typer.Option(help="Runs of the same extract.")] = 1,
    non_donors: Annotated[int, typer.Option(help="Further people in the references.")] = 2,
    kit: Kit = "globalfiler",
    profile: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="The laboratory profile.")] = None,
    frequencies: Annotated[str, typer.Option(metavar="NAME|FILE", help="The population.")] = "nist-caucasian",
    fst: Annotated[float, typer.Option(help="The coancestry of everyone drawn.")] = 0.0,
    seed: Seed = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Simulate a DNA mixture, with its donors and some other people."""
    with user_errors():
        from genomc.mixture.simulate import Design, simulate_mixture
        from genomc.output import check_folder

        check_folder(out, overwrite=overwrite)
        shares = _numbers("--proportions", proportions)
        fading = () if degradation.lower() == "random" else _numbers("--degradation", degradation)
        design = Design(shares, template, fading, replicates, non_donors, fst)
        mixture = simulate_mixture(design, kit=kit or "", profile=profile, frequencies=frequencies, seed=seed)
        mixture.save(out, overwrite=overwrite)

    def summary() -> None:
        donors = zip(mixture.donors, mixture.truth.proportions, strict=True)
        choices = "".join(f" --sample {sample.name}" for sample in mixture.samples if replicates > 1)
        choices += f" --profile {profile}" if profile else ""
        typer.echo(
            f"Seed {mixture.seed}: {', '.join(f'{donor.name} {share:.1%}' for donor, share in donors)}."
        )
        typer.echo(
            f"Analyse it with:\n  genomc mixture {out / 'evidence.csv'} --references {out / 'references.csv'}"
            f" --contributors {len(shares)} --kit {kit} --frequencies {frequencies}{choices}"
        )

    finish(mixture.to_dict(), summary, as_json=as_json)


def _numbers(option: str, text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, re.split("[:;,]", text)))
    except ValueError as error:
        raise InputError(option, f"'{text}' is not a list of numbers. Write it like 4:1.") from error
