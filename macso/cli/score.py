"""`macso score`: every metric of a file of predictions."""

import math
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from macso import metrics
from macso.evaluation import scores as scoring
from macso.evaluation.calibrators import RAW, calibrator_named, usual_calibrators, with_calibrator
from macso.evaluation.metrics import BUILT_IN_METRICS, FLOORS
from macso.evaluation.records import Fitted
from macso.evaluation.stored import Scoring
from macso.metrics.inputs import Array, TopLabel
from macso.predictions import reading
from macso.predictions.base import Predictions
from macso.system.errors import UserError
from macso.system.files import atomic, write_table
from macso.system.ownership import own_file
from macso.system.progress_bars import progress
from macso.system.user_code import make_importable

PLOTS = (".png", ".pdf", ".svg")


def score_file(
    file: Path,
    val: Path | None,
    plot: Path | None,
    asked: Scoring,
    ood: Path | None = None,
    save: Path | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """The raw scores at the top level, and each calibrator's under `calibrated`."""
    if plot and plot.suffix.lower() not in PLOTS:
        raise UserError(f"{plot}: the plot's name must end in one of {', '.join(PLOTS)}")
    if asked.calibrators and not val:
        raise UserError("--calibrators needs --val, to fit them on")
    if save and (not val or save.suffix.lower() not in (".npz", ".csv")):
        raise UserError("--save names an .npz or .csv file, and needs --val to fit a calibrator on")
    with ExitStack() as outputs:
        plot, save = (
            path and outputs.enter_context(own_file(path, (file, val, ood), force))
            for path in (plot, save)
        )
        return _score(file, val, plot, asked, ood, save)


def _score(
    file: Path,
    val: Path | None,
    plot: Path | None,
    asked: Scoring,
    ood: Path | None,
    save: Path | None,
) -> dict[str, Any]:
    if asked.own:
        make_importable(asked.folders)
    bins, own = asked.bins, asked.own_metrics
    test = reading.read_whole(file, "test") if val or ood or own else reading.read(file)
    if isinstance(test, TopLabel):
        return _score_top_label(test, plot, bins)
    unfamiliar = reading.read_ood(ood, test, file) if ood else None
    notes, fitted = list(reading.notes(test, file)), Fitted()
    if val:
        held = reading.read_val(val, test, file)
        notes += reading.notes(held, val)
        rows = held.logits, held.labels
        del held  # its probabilities take twice the memory of those
        names = asked.calibrators or usual_calibrators(len(test.classes))
        fitted, warned = scoring.fit(progress(names, "Fitting"), *rows)
        notes += (f"Warning: {text}." for text in warned)
        del rows
    scores, diagrams = {}, {}
    for name in progress((RAW, *fitted), "Scoring"):
        scores[name], diagrams[name] = _score_under(name, fitted, test, unfamiliar, asked)
    if plot:
        _draw(plot, diagrams, scores)
    if save:
        first = next(iter(fitted))
        _save(save, test, scoring.calibrated(test, first, fitted).probs)
        notes.append(f"{save} has the predictions under {first}.")
    found = {"rows": len(test.labels), "bins": bins, **scores.pop(RAW), "notes": notes}
    if "temperature" in fitted:
        found["temperature"] = fitted["temperature"]["temperature"]
    return found | ({"calibrated": scores} if val else {})


def _score_under(
    name: str,
    fitted: Fitted,
    test: Predictions,
    unfamiliar: Predictions | None,
    asked: Scoring,
) -> tuple[dict[str, Any], metrics.binned.Reliability]:
    predictions, bins = scoring.calibrated(test, name, fitted), asked.bins
    values = scoring.score(predictions, bins, own=asked.own_metrics)
    if unfamiliar:
        both = predictions.probs, scoring.calibrated(unfamiliar, name, fitted).probs
        values |= {"ood_auroc": metrics.ood_auroc(*both), "fpr95": metrics.fpr95(*both)}
    errors = metrics.classwise_ece(predictions.probs, test.labels, bins).tolist()
    by_class = dict(zip(test.classes, errors, strict=True))
    diagram = metrics.reliability(predictions.top, (), bins)
    return {**_as_json(values), "classwise_ece": by_class}, diagram


def _save(path: Path, test: Predictions, probs: Array) -> None:
    """In a form that `score` and `compare` read."""
    named = {"id": test.ids, "group": test.groups}
    ids: dict[str, Any] = {name: values for name, values in named.items() if values is not None}
    if path.suffix.lower() == ".npz":
        with atomic(path) as stream:
            np.savez(stream, probs=probs, labels=test.labels, **ids)
        return
    columns = {name: values.astype(str).astype(object) for name, values in ids.items()}
    columns["label"] = np.array(test.classes, object)[test.labels]
    names = (f"prob_{name}" for name in test.classes)
    write_table(path, columns | dict(zip(names, probs.T, strict=True)))


def _as_json(scores: dict[str, float]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {name: None if math.isnan(value) else value for name, value in scores.items()}


def _score_top_label(top: TopLabel, plot: Path | None, bins: int) -> dict[str, Any]:
    scores = _as_json(scoring.score_top_label(top, bins))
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


def describe(found: dict[str, Any], asked: Scoring) -> str:
    columns = {"raw": found, **found.get("calibrated", {})}
    rows = [["", *(calibrator_named(name).title if ":" in name else name for name in columns)]]
    for name, metric in (BUILT_IN_METRICS | asked.own_metrics).items():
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
