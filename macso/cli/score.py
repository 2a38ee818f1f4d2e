"""`macso score` prints every metric of one file of predictions."""

import json
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from macso.cli.options import (
    AsJson,
    Bins,
    Calibrators,
    Force,
    Metrics,
    scoring_of,
)
from macso.evaluation.calibrators import calibrator_named, with_calibrator
from macso.evaluation.metrics import BUILT_IN_METRICS, FLOORS
from macso.system.errors import UserError

if TYPE_CHECKING:
    from macso.evaluation.records import Evaluation
    from macso.evaluation.stored import Scoring

PLOTS = (".png", ".pdf", ".svg")


def score(
    file: Annotated[Path, typer.Argument(help="Predictions and labels, as .npz or CSV.")],
    val: Annotated[
        Path | None, typer.Option(help="Validation predictions, to fit the calibrators on.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the reliability diagram in this PNG, PDF or SVG.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(help="Write the predictions under the first calibrator to this .npz or CSV."),
    ] = None,
    ood: Annotated[
        Path | None, typer.Option(help="Predictions on inputs that belong to no class.")
    ] = None,
    calibrators: Calibrators = None,
    metrics: Metrics = None,
    bins: Bins = 15,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Print every metric of your own predictions, and the noise floors of ECE and SCE."""
    from macso.evaluation.scores import calibrated
    from macso.evaluation.single_file import score_file, to_json
    from macso.predictions.base import Predictions
    from macso.predictions.saving import save_predictions
    from macso.system.ownership import own_file

    scoring = scoring_of(bins, calibrators, metrics, for_verdicts=False)
    if plot and plot.suffix.lower() not in PLOTS:
        raise UserError(f"{plot}: the plot's name must end in one of {', '.join(PLOTS)}")
    if scoring.calibrators and not val:
        raise UserError("--calibrators needs --val, to fit them on")
    if save and (not val or save.suffix.lower() not in (".npz", ".csv")):
        raise UserError("--save names an .npz or .csv file, and needs --val to fit a calibrator on")
    with ExitStack() as outputs:
        plot, save = (
            path and outputs.enter_context(own_file(path, (file, val, ood), force))
            for path in (plot, save)
        )
        test, evaluation = score_file(file, scoring, val, ood)
        if plot:
            _draw(plot, evaluation)
        if save and isinstance(test, Predictions):
            first = next(iter(evaluation.fitted))
            probs = calibrated(test, first, evaluation.fitted).probs
            save_predictions(save, replace(test, probs=probs, stored_logits=None))
            evaluation.notes.append(f"{save} has the predictions under {first}.")
    content = to_json(test, evaluation, bins)
    print(json.dumps(content, indent=2) if as_json else describe(content, scoring))


def _draw(path: Path, evaluation: "Evaluation") -> None:
    """Draw a reliability diagram for the raw predictions, and one for each calibrator."""
    import numpy as np

    from macso.report.figures import reliability, style

    panels = []
    for row, colour in zip(evaluation.scores, cycle(style.OTHERS), strict=False):
        name = with_calibrator("raw", row.calibrator)
        title = reliability.title(name, row.values["ece"], row.values["ece_floor"])
        panels.append(reliability.Diagram(title, colour, np.array(row.reliability)))
    with style.styled():
        style.save(reliability.grid(panels), path)


def describe(found: dict[str, Any], scoring: "Scoring") -> str:
    """Return the scores as a table, with a row for each metric and a column for each calibrator."""
    columns = {"raw": found, **found.get("calibrated", {})}
    rows = [["", *(calibrator_named(name).title if ":" in name else name for name in columns)]]
    for name, metric in (BUILT_IN_METRICS | scoring.own_metrics).items():
        unit = metric.unit
        for key, label in ((name, unit.heading), (FLOORS.get(name), "  noise floor")):
            if key in found:
                values, digits = (scores[key] for scores in columns.values()), unit.digits + 2
                texts = (
                    "undefined" if x is None else f"{x * unit.scale:.{digits}f}" for x in values
                )
                rows.append([label, *texts])
    classes = f"{len(found['classwise_ece'])} classes, " if "classwise_ece" in found else ""
    lines = [f"{found['rows']:,} rows, {classes}{found['bins']} bins"]
    width = max(len(label) for label, *_ in rows)
    lines += [label.ljust(width) + "".join(f" {v:>12}" for v in values) for label, *values in rows]
    if "temperature" in found:
        lines.append(f"The temperature is {found['temperature']:.5f}.")
    return "\n".join(lines + found["notes"])
