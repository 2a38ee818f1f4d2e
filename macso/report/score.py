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
from macso.metrics.inputs import Array

PLOTS = (".png", ".pdf", ".svg")


def score_file(file: Path, val: Path | None, plot: Path | None, bins: int) -> dict[str, Any]:
    """The raw scores at the top level, and each calibrator's under `calibrated`."""
    if plot and plot.suffix.lower() not in PLOTS:
        raise UserError(f"{plot}: the plot's name must end in one of {', '.join(PLOTS)}")
    test = predictions.read(file)
    probs, notes = {RAW: test.probs}, list(test.notes(file))
    if val:
        held = predictions.read(val)
        if held.classes != test.classes:
            raise UserError(f"{val} and {file} do not have the same classes")
        if np.array_equal(held.probs, test.probs):
            raise UserError(f"{val} holds the test predictions; calibrators need other rows")
        try:
            fitted, warned = scoring.fit(CALIBRATORS, held.logits, held.labels)
        except ValueError as error:
            raise UserError(f"{val}: {error}") from None
        notes += [*held.notes(val), *(f"Warning: {text}." for text in warned)]
        probs |= {name: scoring.probabilities(test.logits, name, fitted) for name in fitted}
    scores: dict[str, dict[str, Any]] = {}
    for name, values in probs.items():
        errors = metrics.classwise_ece(values, test.labels, bins).tolist()
        scores[name] = dict(scoring.score(values, test.labels, bins))
        scores[name]["classwise_ece"] = dict(zip(test.classes, errors, strict=True))
    if plot:
        _draw(plot, probs, test.labels, scores, bins)
    found = {"rows": len(test.labels), "bins": bins, **scores.pop(RAW), "notes": notes}
    if val:
        found |= {"temperature": fitted["temperature"]["temperature"], "calibrated": scores}
    return found


def _draw(
    path: Path, probs: dict[str, Array], labels: Array, scores: dict[str, Any], bins: int
) -> None:
    from macso.report.figures import style

    diagrams = []
    for (name, values), colour in zip(probs.items(), cycle(style.OTHERS), strict=False):
        ece, floor = scores[name]["ece"], scores[name]["ece_floor"]
        title = style.reliability_title(with_calibrator("raw", name), ece, floor)
        diagrams.append((title, colour, np.array(metrics.reliability(values, labels, bins))))
    with style.styled():
        style.save(style.reliability_grid(diagrams), path)


def describe(found: dict[str, Any]) -> str:
    columns = {"raw": found, **found.get("calibrated", {})}
    rows = [["", *columns]]
    for metric, (_, unit, _) in METRICS.items():
        for key, label in ((metric, unit.heading), (FLOORS.get(metric), "  noise floor")):
            if key:
                values = (scores[key] * unit.scale for scores in columns.values())
                rows.append([label, *(f"{value:.{unit.digits + 2}f}" for value in values)])
    lines = [f"{found['rows']:,} rows, {len(found['classwise_ece'])} classes, {found['bins']} bins"]
    lines += [f"{label:<18}" + "".join(f"{v:>13}" for v in values) for label, *values in rows]
    if "temperature" in found:
        lines.append(f"The temperature is {found['temperature']:.5f}.")
    return "\n".join(lines + found["notes"])
