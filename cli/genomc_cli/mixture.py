"""`genomc mixture`."""

import re
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from genomc.errors import InputError
from genomc.output import CHECKPOINTS, check_folder
from genomc_cli.common import Json, MaxTime, Out, Overwrite, Resume, Seed, finish, show_progress, user_errors

if TYPE_CHECKING:
    from genomc.mixture.case import Case

_READING = ("sample", "kit", "profile", "frequencies", "threshold", "stutter_filtered")
Precision = Annotated[float, typer.Option(metavar="SE", help="The Monte Carlo error of log10 LR to reach.")]


class ManyReferences(TyperCommand):
    """Lets `--references a.csv b.csv` mean both files, as a shell's `*.csv` would have it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = {name for param in self.params if getattr(param, "is_flag", False) for name in param.opts}
        spelt: list[str] = []
        option, has_value, has_argument = "", True, False
        for word in args:
            if word.startswith("--") and has_value:
                option, has_value = (
                    word.partition("=")[0],
                    "=" in word or word.replace("--no-", "--") in flags,
                )
            elif not has_value:
                has_value = True
            elif option == "--references" and has_argument:
                spelt.append(option)
            else:
                option, has_argument = "", True
            spelt.append(word)
        return super().parse_args(ctx, spelt)


def _names(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=f"{text} Repeatable.", show_default=False)


def mixture_command(
    evidence: Annotated[
        list[Path],
        typer.Argument(metavar="EVIDENCE...", help="Peak tables; or a saved run's folder, to ask it again."),
    ],
    contributors: Annotated[
        str | None, typer.Option(metavar="N|A-B", help="The number of contributors, or a range to compare.")
    ] = None,
    references: Annotated[list[Path] | None, _names("FILE...", "Tables of typed people.")] = None,
    sample: Annotated[
        list[str] | None, _names("TEXT", "A sample's name or unique prefix; several are replicates.")
    ] = None,
    known: Annotated[list[str] | None, _names("NAME", "A contributor under both propositions.")] = None,
    suspect: Annotated[
        list[str] | None, _names("NAME", "Each is tested alone. Default: every other reference.")
    ] = None,
    together: Annotated[
        bool, typer.Option("--together", help="Also test the suspects together, and each given the others.")
    ] = False,
    non_contributor: Annotated[
        list[str] | None, _names("NAME", "A typed person known not to have contributed.")
    ] = None,
    relative: Annotated[
        str | None,
        typer.Option(
            metavar="KIN", help="The alternative donor: parent, child, sibling, half-sibling or cousin."
        ),
    ] = None,
    kit: Annotated[
        list[str] | None, _names("NAME|FILE", "A kit or GeneMapper panels. Default: the one that fits.")
    ] = None,
    profile: Annotated[list[str] | None, _names("NAME|FILE", "The laboratory profile, one a kit.")] = None,
    frequencies: Annotated[
        list[str] | None, _names("NAME|FILE", "Default: the NIST populations, headed by the lowest LR.")
    ] = None,
    threshold: Annotated[
        str | None, typer.Option(metavar="RFU", help="50, or B=35,G=65,... Default: the profile's.")
    ] = None,
    stutter_filtered: Annotated[
        bool | None,
        typer.Option(help="Whether stutter was removed. Default: the peaks decide.", show_default=False),
    ] = None,
    fst: Annotated[float | None, typer.Option(metavar="F", help="Co-ancestry.  [default: 0.01]")] = None,
    method: Annotated[str | None, typer.Option(metavar="joint|paper", help="[default: joint]")] = None,
    device: Annotated[str | None, typer.Option(metavar="auto|cpu|cuda", help="[default: auto]")] = None,
    precision: Precision = 0.02,
    lower_bound: Annotated[
        bool, typer.Option("--lower-bound", help="Add a 99% bound over frequencies and Monte Carlo error.")
    ] = False,
    non_donors: Annotated[
        bool, typer.Option("--non-donors", help="How often a non-donor reaches each LR. --out implies it.")
    ] = False,
    case_name: Annotated[str | None, typer.Option("--case", metavar="TEXT", help="Heads the report.")] = None,
    verbal_scale: Annotated[
        bool, typer.Option("--verbal-scale", help="Add the ENFSI wording to the report.")
    ] = False,
    max_time: MaxTime = None,
    seed: Seed = None,
    out: Out = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Weigh whether typed people contributed to a DNA mixture."""
    options: dict[str, Any] = {
        "contributors": contributors,
        "sample": sample,
        "known": known,
        "kit": kit,
        "profile": profile,
        "frequencies": frequencies,
        "threshold": threshold,
        "stutter_filtered": stutter_filtered,
        "fst": fst,
        "method": method,
        "device": device,
        "seed": seed,
    }
    options = {name: value for name, value in options.items() if value is not None}
    with user_errors(), show_progress() as progress:
        if out is not None:
            check_folder(out, overwrite=overwrite)
        elif resume:
            raise InputError("--resume", "it needs the --out folder of the run that was interrupted.")
        from genomc import mixture
        from genomc.mixture.reporting.summary import summarise

        started = time.monotonic()
        if len(evidence) == 1 and evidence[0].is_dir():
            run = mixture.reopen(evidence[0], references or ())
            if fixed := [f"--{name.replace('_', '-')}" for name in options]:
                raise InputError(
                    ", ".join(fixed), "a saved run has this fixed. Start from the evidence instead."
                )
        else:
            reading = {name: options.pop(name) for name in _READING if name in options}
            options["contributors"] = _numbers(contributors)
            case = mixture.prepare_case(evidence, references=references or (), **reading)
            _check_names(case, suspect=suspect, non_contributor=non_contributor)
            checkpoints = None if out is None else out / CHECKPOINTS
            run = mixture.deconvolve(
                case, **options, max_time=max_time, progress=progress, checkpoints=checkpoints, resume=resume
            )
        result = run.likelihood_ratio(
            suspect,
            precision=precision,
            relative=relative,
            non_contributors=non_contributor or (),
            joint=together,
            lower_bound=lower_bound,
            max_time=None if max_time is None else max(max_time - (time.monotonic() - started), 0),
            progress=progress,
        )
        result = replace(result, question=replace(result.question, max_time=max_time))
        if out is None:
            record = mixture.result_record(result, non_donors=non_donors)
        else:
            record = mixture.save_result(
                result, out, overwrite=overwrite, case_name=case_name, verbal_scale=verbal_scale
            )
    finish(record, lambda: typer.echo(summarise(result, record, out)), as_json=as_json)


def run_demo(folder: Path, seed: int | None, *, overwrite: bool = False) -> tuple[dict[str, Any], str]:
    """Simulate two people's DNA at 3 to 1, test the minor donor and a stranger, and save all in `folder`."""
    from genomc import mixture
    from genomc.mixture.reporting.summary import summarise
    from genomc.mixture.simulate import Design, simulate_mixture

    check_folder(folder, overwrite=overwrite)
    simulation = simulate_mixture(Design(proportions=(3, 1), template=1200, non_donors=1), seed=seed)
    simulation.save(folder / "data", overwrite=True)
    suspects = [simulation.donors[1].name, simulation.non_donors[0].name]
    with show_progress() as progress:
        run = mixture.deconvolve(
            folder / "data" / "evidence.csv",
            contributors=2,
            references=folder / "data" / "references.csv",
            seed=simulation.seed,
            progress=progress,
        )
        result = run.likelihood_ratio(suspects, progress=progress)
        record = mixture.save_result(result, folder, overwrite=overwrite, case_name="Simulated demonstration")
    lines = (
        f"Simulated a mixture of two people: {folder / 'data'}",
        f"The truth: {suspects[0]} gave a quarter of the DNA, and {suspects[1]} gave none.\n",
        summarise(result, record, folder),
    )
    return record, "\n".join(lines)


def _numbers(text: str | None) -> range:
    match = re.fullmatch(r"\s*([0-9]{1,3})(?:\s*[-–:]\s*([0-9]{1,3}))?\s*", text or "")
    if not match:
        raise InputError("--contributors", "give their number, as 3, or a range to compare, as 2-4.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _check_names(case: "Case", **options: list[str] | None) -> None:
    """A misspelt name should cost a second, not a deconvolution."""
    from genomc.mixture.contributors import find_reference

    for option, names in options.items():
        for name in names or ():
            find_reference(case, name, f"--{option.replace('_', '-')}")
