"""`macso predict` applies an exported model to new inputs."""

from pathlib import Path
from typing import Annotated

import typer

from macso import load
from macso.cli.options import BaseRates, Force, TrustCode, base_rate_of
from macso.system.errors import UserError
from macso.system.phrases import counted


def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of an exported model.")],
    inputs: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A table, images, an .npz file, or a text to a line."),
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    trust_code: TrustCode = False,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy this column, such as an id. May be repeated."),
    ] = None,
    base_rate: BaseRates = None,
    force: Force = False,
) -> None:
    """Write each input's predicted class, and its calibrated probabilities."""
    from macso.deploy.manifest import Manifest
    from macso.migrations.reports import are_predictions
    from macso.system.ownership import own_file

    if out.suffix.lower() != ".csv":
        raise UserError(f"--out must name a .csv file, not {out}")
    classes = Manifest.read(folder).class_names
    with own_file(out, [inputs], force, lambda path: are_predictions(path, classes)) as target:
        model = load(folder, trust_code)
        found = model.run(inputs, keep or (), base_rate_of(base_rate))
        model.write(found, target)
    for note in found.notes:
        print(f"Note: {note}")
    if model.threshold is not None:
        print(f"The prediction is '{model.event}' where its risk is {model.threshold:g} or more.")
    print(f"Wrote {counted(int(found.filled.sum()), 'prediction')} to {out.absolute()}")
