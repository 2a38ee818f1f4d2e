"""`macso export` writes one of a study's models to a folder of its own."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from macso.cli.options import (
    Options,
    Target,
    progress_of,
)
from macso.system.errors import require


def export(
    target: Target,
    out: Annotated[Path, typer.Option(help="The folder to write the model to.")],
    dataset: Annotated[str | None, typer.Option(help="Needed if the study has several.")] = None,
    method: Annotated[
        str | None, typer.Option(help="The default is the method with the lowest validation NLL.")
    ] = None,
    calibrator: Annotated[
        str | None,
        typer.Option(help="One of the study's calibrators, or none. The default is temperature."),
    ] = None,
    onnx: Annotated[bool, typer.Option("--onnx", help="Also write model.onnx.")] = False,
    config: Options = None,
) -> None:
    """Write a trained, calibrated model to a folder that needs nothing else of the study."""
    from macso.deploy.choice import choose
    from macso.deploy.target import check_target

    if onnx:
        require("onnx", "onnx", "onnxscript")
    check_target(out)
    progress = progress_of(target, config)
    choice = choose(progress, dataset, method, calibrator)
    from macso.deploy.card import warnings_of
    from macso.deploy.export import export as write_model

    with redirect_stdout(sys.stderr):
        write_model(progress, choice, out, onnx)
    for text in warnings_of(progress, choice):
        print(f"Note: {text}")
    why = f", the best of {len(choice.ranking)} on validation data" if choice.ranking[1:] else ""
    print(f"Exported {choice.experiment.label}{why}. Its scores: {out.absolute() / 'README.md'}")
