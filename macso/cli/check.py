"""`macso check` tells whether a study will run on this machine."""

from typing import Annotated

import typer

from macso.cli.options import Options, Target, progress_of
from macso.system.errors import UserError


def check(
    target: Target,
    config: Options = None,
    downloads: Annotated[
        bool, typer.Option("--downloads", help="Also ask each mirror for one byte.")
    ] = False,
) -> None:
    """Tell whether a study will run here, and what to do if not: GPUs, disk, locks and SLURM."""
    from macso.checks.study import every_check
    from macso.launch.listing import Listing
    from macso.study.status import headline

    progress = progress_of(target, config)
    progress.require_sources()
    print(headline(progress), flush=True)
    levels = set()
    for finding in every_check(Listing(progress), downloads):
        levels.add(finding.level)
        print(f"{finding.level:<8} {finding.text}".replace("\n", "\n" + 11 * " "), flush=True)
    if "problem" in levels:
        raise UserError("the study will not run here until the problems above are mended.")
    print("The study should run here" + (", but see the warnings." if "warning" in levels else "."))
