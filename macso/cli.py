"""The `macso` command. Each command imports what it needs, so that all start quickly."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from macso.errors import UserError, explained

if TYPE_CHECKING:
    from macso.config.layers import Layer

app = typer.Typer(
    help="Benchmark train-time calibration of classifiers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
Target = Annotated[
    str, typer.Argument(metavar="STUDY|FILE.yaml", help="A study of the catalogue, or your config.")
]
Options = Annotated[
    list[str] | None,
    typer.Option("--config", metavar="KEY=VALUE", help="A top-level setting. May be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _layers(target: str, options: list[str] | None) -> list["Layer"]:
    from macso.config.layers import parse, stack

    values = {}
    for key, equals, text in (option.partition("=") for option in options or ()):
        if not equals:
            raise UserError(f"--config takes KEY=VALUE, not '{key}'")
        values[key] = parse(text, "--config") if text.startswith(("{", "[")) else text
    return stack(target, [], values)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(target: Target, context: typer.Context) -> None:
    """Train, evaluate and report. Further options go to Snakemake, such as --cores 8 or -n."""
    from macso.config.layers import HOME, names_a_file
    from macso.jobs.launch import TARGET

    if target.startswith("-"):
        raise UserError("name the study or file first, as in `macso run demo --cores 8`")
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(HOME / "Snakefile")]
    if not any(
        option.startswith(("--profile", "--executor", "-j", "--jobs")) for option in context.args
    ):
        command += ["--cores", "all"]  # unless a later --cores says otherwise
    target = str(Path(target).absolute()) if names_a_file(target) else target
    os.execve(sys.executable, [*command, *context.args], {**os.environ, TARGET: target})


@app.command()
def plan(
    target: Target,
    config: Options = None,
    as_json: AsJson = False,
    time: Annotated[
        bool, typer.Option("--time", help="Get the data, and time a few seconds of training.")
    ] = False,
) -> None:
    """Show what is finished, partial, failed and diverged, and what the rest will cost."""
    from macso.jobs.launch import Launch
    from macso.study import status

    launch, timings = Launch(_layers(target, config)), {}
    if time:
        command = [sys.executable, "-P", "-m", "macso.jobs", str(launch.save()), "time", "all"]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if done.returncode:
            raise typer.Exit(done.returncode)
        timings = json.loads(done.stdout.splitlines()[-1])
    found = status.summary(launch.agenda, timings)
    print(json.dumps(found, indent=2) if as_json else status.describe(launch.agenda, found))


@app.command()
def report(target: Target, config: Options = None) -> None:
    """Report the runs that have finished so far, and say what is missing. Trains nothing."""
    from macso.config.merge import Config
    from macso.report.build import build
    from macso.study.plan import Plan

    print(f"Report: {build(Plan(Config(_layers(target, config)))).absolute()}")


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="Predictions and labels, as .npz or CSV.")],
    val: Annotated[
        Path | None, typer.Option(help="Validation predictions, to fit the calibrators on.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the reliability diagram in this PNG, PDF or SVG.")
    ] = None,
    bins: Annotated[int, typer.Option(min=1, max=1000, help="Bins of ECE and SCE.")] = 15,
    as_json: AsJson = False,
) -> None:
    """Print every metric of your own predictions, with its noise floor."""
    from macso.report.score import describe, score_file

    scores = score_file(file, val, plot, bins)
    print(json.dumps(scores, indent=2) if as_json else describe(scores))


def main() -> None:
    with explained():
        app(prog_name="macso")
