"""`macso plan` tells how far a study has come, and what the rest will cost."""

import json
from typing import Annotated

import typer

from macso.cli.options import (
    AsJson,
    Options,
    Target,
    progress_of,
)


def plan(
    target: Target,
    config: Options = None,
    as_json: AsJson = False,
    time: Annotated[
        bool, typer.Option("--time", help="Get the data, and time a few seconds of training.")
    ] = False,
) -> None:
    """Show what is finished, partial, failed and diverged, and what the rest will cost."""
    from macso.launch.timing import time_epochs
    from macso.study import status

    progress = progress_of(target, config)
    progress.require_sources()
    found = status.summary(progress, time_epochs(progress) if time else {})
    print(json.dumps(found, indent=2) if as_json else status.describe(progress, found))
