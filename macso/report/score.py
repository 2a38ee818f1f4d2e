"""`macso score`: every metric of a file of predictions."""

from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from macso import metrics
from macso.errors import UserError
from macso.evaluation import predictions
from macso.evaluation import scores as scoring
from macso.evaluation.calibrators import CALIBRATORS, RAW, with_calibrator
from macso.evaluation.metrics import FLOORS, METRICS
from macso.evaluation.predictions import Predictions
from macso.metrics.inputs import TopLabel

PLOTS = (".png", ".pdf", ".svg")
NOT_FOR_CALIBRATORS = "calibrators need every class's probability, not the top confidence alone"


def score_file(file: Path, val: Path | None, plot: Path | None, bins: int) -> dict[str, Any]:
    """The raw scores at the top level, and each calibrator's under `calibrated`."""
    if plot and plot.suffix.lower() not in PLOTS:
        raise UserError(f"{plot}: the plot's name must end in one of {', '.join(PLOTS)}")
    test = predictions.read(file)
    if isinstance(test, TopLabel):
        if val:
            raise UserError(f"{file}: {NOT_FOR_CALIBRATORS}")
        return _score_top_label(test, plot, bins)
    notes = list(test.notes(file))
    fitted, warned = _fit(val, file, test) if val else ({}, [])
    scores, diagrams = {}, {}
    for name in (RAW, *fitted):
        probs, logits = test.probs, test.stored_logits
        if name != RAW:
            probs, logits = scoring.calibrated(test.logits, name, fitted)
        errors = metrics.classwise_ece(probs, test.labels, bins).tolist()
        scores[name] = {
            **scoring.score(probs, test.labels, bins, logits=logits),
            "classwise_ece": dict(zip(test.classes, errors, strict=True)),
        }
        if plot:
            diagrams[name] = metrics.reliability(probs, test.labels, bins)
    if plot:
        _draw(plot, diagrams, scores)
    found = {"rows": len(test.labels), "bins": bins, **scores.pop(RAW), "notes": notes + warned}
    if val:
        found |= {"temperature": fitted["temperature"]["temperature"], "calibrated": scores}
    return found


def _score_top_label(top: TopLabel, plot: Path | None, bins: int) -> dict[str, Any]:
    scores = scoring.score_top_label(top, bins)
    if plot:
        _draw(plot, {RAW: metrics.reliability(top, (), bins)}, {RAW: scores})
    note = "The file has only the top confidence, so NLL, Brier and SCE cannot be known."
    return {"rows": len(top.right), "bins": bins, **scores, "notes": [note]}


def _fit(val: Path, file: Path, test: Predictions) -> tuple[scoring.Fitted, list[str]]:
    held = predictions.read(val, "val")
    if isinstance(held, TopLabel):
        raise UserError(f"{val}: {NOT_FOR_CALIBRATORS}")
    if held.classes != test.classes:
        raise UserError(f"{val} and {file} do not have the same classes")
    if np.array_equal(held.probs, test.probs):
        raise UserError(f"{val} holds the test predictions; calibrators need other rows")
    try:
        fitted, warned = scoring.fit(CALIBRATORS, held.logits, held.labels)
    except ValueError as error:
        raise UserError(f"{val}: {error}") from None
    return fitted, [*held.notes(val), *(f"Warning: {text}." for text in warned)]


def _draw(path: Path, diagrams: dict[str, Any], scores: dict[str, Any]) -> None:
    from macso.report.figures import style

    panels = []
    for (name, diagram), colour in zip(diagrams.items(), cycle(style.OTHERS), strict=False):
        ece, floor = scores[name]["ece"], scores[name]["ece_floor"]
        title = style.reliability_title(with_calibrator("raw", name), ece, floor)
        panels.append((title, colour, np.array(diagram)))
    with style.styled():
        style.save(style.reliability_grid(panels), path)


def describe(found: dict[str, Any]) -> str:
    columns = {"raw": found, **found.get("calibrated", {})}
    rows = [["", *columns]]
    for name, metric in METRICS.items():
        unit = metric.unit
        for key, label in ((name, unit.heading), (FLOORS.get(name), "  noise floor")):
            if key in found:
                values = (scores[key] * unit.scale for scores in columns.values())
                rows.append([label, *(f"{value:.{unit.digits + 2}f}" for value in values)])
    classes = f"{len(found['classwise_ece'])} classes, " if "classwise_ece" in found else ""
    lines = [f"{found['rows']:,} rows, {classes}{found['bins']} bins"]
    lines += [f"{label:<18}" + "".join(f"{v:>13}" for v in values) for label, *values in rows]
    if "temperature" in found:
        lines.append(f"The temperature is {found['temperature']:.5f}.")
    return "\n".join(lines + found["notes"])
