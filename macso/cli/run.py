"""`macso run` starts Snakemake on a study, and shows its progress."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from macso.cli.options import (
    Target,
)
from macso.system.errors import UserError


def run(
    target: Target,
    context: typer.Context,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show Snakemake's own output, and the jobs'.")
    ] = False,
) -> None:
    """Train, evaluate and report. Further options go to Snakemake, such as --cores 8 or -n."""
    from macso.config.layers import HOME, TARGET, names_a_file
    from macso.launch.terminal.supervise import supervise

    if target.startswith("-"):
        raise UserError("name the study or file first, as in `macso run demo --cores 8`")
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(HOME / "Snakefile")]
    own_limits = ("--profile", "--executor", "-j", "--jobs")
    if not any(option.startswith(own_limits) for option in context.args):
        command += ["--cores", "all"]  # unless a later --cores says otherwise
    command += context.args
    target = str(Path(target).absolute()) if names_a_file(target) else target
    raise typer.Exit(supervise(command, {TARGET: target}, verbose))
