"""`macso score`: every metric of a file of predictions."""

from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from macso import metrics
from macso.errors import UserError
from macso.evaluation import reading
from macso.evaluation import scores as scoring
from macso.evaluation.calibrators import CALIBRATORS, RAW, with_calibrator
from macso.evaluation.metrics import FLOORS, METRICS
from macso.metrics.inputs import TopLabel

PLOTS = (".png", ".pdf", ".svg")


def score_file(file: Path, val: Path | None, plot: Path | None, bins: int) -> dict[str, Any]:
    """The raw scores at the top level, and each calibrator's under `calibrated`."""
    if plot and plot.suffix.lower() not in PLOTS:
        raise UserError(f"{plot}: the plot's name must end in one of {', '.join(PLOTS)}")
    test = reading.read_whole(file, "test") if val else reading.read(file)
    if isinstance(test, TopLabel):
        return _score_top_label(test, plot, bins)
    notes, fitted = list(reading.notes(test, file)), scoring.Fitted()
    if val:
        held = reading.read_val(val, test, file)
        fitted, warned = scoring.fit(CALIBRATORS, held)
        notes += [*reading.notes(held, val), *(f"Warning: {text}." for text in warned)]
    scores, diagrams = {}, {}
    for name in (RAW, *fitted):
        predictions = scoring.calibrated(test, name, fitted)
        errors = metrics.classwise_ece(predictions.probs, test.labels, bins).tolist()
        by_class = dict(zip(test.classes, errors, strict=True))
        scores[name] = {**scoring.score(predictions, bins), "classwise_ece": by_class}
        if plot:
            diagrams[name] = metrics.reliability(predictions.probs, test.labels, bins)
    if plot:
        _draw(plot, diagrams, scores)
    found = {"rows": len(test.labels), "bins": bins, **scores.pop(RAW), "notes": notes}
    if val:
        found |= {"temperature": fitted["temperature"]["temperature"], "calibrated": scores}
    return found


def _score_top_label(top: TopLabel, plot: Path | None, bins: int) -> dict[str, Any]:
    scores = scoring.score_top_label(top, bins)
    if plot:
        _draw(plot, {RAW: metrics.reliability(top, (), bins)}, {RAW: scores})
    note = "The file has only the top confidence, so NLL, Brier and SCE cannot be known."
    return {"rows": len(top.right), "bins": bins, **scores, "notes": [note]}


def _draw(path: Path, diagrams: dict[str, Any], scores: dict[str, Any]) -> None:
    from macso.report.figures import reliability, style

    panels = []
    for (name, diagram), colour in zip(diagrams.items(), cycle(style.OTHERS), strict=False):
        ece, floor = scores[name]["ece"], scores[name]["ece_floor"]
        title = reliability.title(with_calibrator("raw", name), ece, floor)
        panels.append(reliability.Diagram(title, colour, np.array(diagram)))
    with style.styled():
        style.save(reliability.grid(panels), path)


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
