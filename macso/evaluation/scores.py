"""Every metric of one set of predictions, raw and under each calibrator."""

import inspect
import warnings
from collections.abc import Iterable
from dataclasses import asdict
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from macso import metrics
from macso.evaluation.calibrators import CALIBRATORS, RAW
from macso.evaluation.metrics import FLOORS, METRICS
from macso.metrics.floor import top_label_floor
from macso.metrics.inputs import Array, TopLabel, top_label

Fitted = dict[str, dict[str, Any]]  # each calibrator's parameters, as JSON holds them
Row = dict[str, Any]  # a split, a calibrator, and their scores by metric
SHIFT_DRAWS = 10  # of a noise floor: shifted sets come by the dozen, and are averaged


def _measure(target: str, predictions: Any, labels: ArrayLike, bins: int) -> float:
    function = resolve_name(target)
    options = {"bins": bins} if "bins" in inspect.signature(function).parameters else {}
    return float(function(predictions, labels, **options))


def score(
    probs: ArrayLike,
    labels: ArrayLike,
    bins: int,
    draws: int | None = None,
    logits: ArrayLike | None = None,
) -> dict[str, float]:
    floor, scores = metrics.noise_floor(probs, bins, draws), {}
    top = top_label(probs, labels)
    for name, metric in METRICS.items():
        if metric.from_logits and logits is not None:
            scores[name] = _measure(metric.from_logits, logits, labels, bins)
        else:
            scores[name] = _measure(metric.target, top if metric.top_label else probs, labels, bins)
        if name in FLOORS:
            scores[FLOORS[name]] = getattr(floor, name)
    return scores


def score_top_label(top: TopLabel, bins: int) -> dict[str, float]:
    known = {name: metric for name, metric in METRICS.items() if metric.top_label}
    scores = {name: _measure(metric.target, top, (), bins) for name, metric in known.items()}
    return scores | {FLOORS["ece"]: top_label_floor(top.confidence, bins)}


def fit(names: Iterable[str], logits: ArrayLike, labels: ArrayLike) -> tuple[Fitted, list[str]]:
    """The calibrators, and what they warned of."""
    fitted = {}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        for name in names:
            calibrator = resolve_name(CALIBRATORS[name].target)().fit(logits, labels)
            fitted[name] = {key: np.asarray(x).tolist() for key, x in asdict(calibrator).items()}
    return fitted, list(dict.fromkeys(str(warning.message) for warning in caught or ()))


def calibrated(logits: ArrayLike, calibrator: str, fitted: Fitted) -> tuple[Array, Any]:
    """The probabilities, and their logits if the calibrator has a `transform` that gives them."""
    if calibrator != RAW:
        model = resolve_name(CALIBRATORS[calibrator].target)(**fitted[calibrator])
        if not hasattr(model, "transform"):
            return model.predict_proba(logits), None
        logits = model.transform(logits)
    return metrics.softmax(logits), logits


def probabilities(logits: ArrayLike, calibrator: str, fitted: Fitted) -> Array:
    return calibrated(logits, calibrator, fitted)[0]


def score_split(
    split: str, logits: ArrayLike, labels: ArrayLike, fitted: Fitted, bins: int
) -> list[Row]:
    """A row for the raw predictions, and one for each calibrator."""
    rows = []
    for calibrator in (RAW, *fitted):
        probs, exact = calibrated(logits, calibrator, fitted)
        draws = SHIFT_DRAWS if split == "shift" else None
        scores: dict[str, Any] = score(probs, labels, bins, draws, exact)
        if split == "test":
            scores["classwise_ece"] = metrics.classwise_ece(probs, labels, bins).tolist()
        rows.append({"split": split, "calibrator": calibrator, "scores": scores})
    return rows


def evaluate(stored: dict[str, Array], calibrators: Iterable[str], bins: int) -> dict[str, Any]:
    """Fit the calibrators on a run's validation predictions, and score both of its splits."""
    fitted, warned = fit(calibrators, stored["val_logits"], stored["val_labels"])
    rows, diagrams = [], {}
    for split in ("val", "test"):
        logits, labels = stored[f"{split}_logits"], stored[f"{split}_labels"]
        rows += score_split(split, logits, labels, fitted, bins)
    for calibrator in (RAW, *fitted):
        probs = probabilities(stored["test_logits"], calibrator, fitted)
        diagram = metrics.reliability(probs, stored["test_labels"], bins)
        diagrams[calibrator] = np.nan_to_num(diagram).tolist()
    return {"fitted": fitted, "rows": rows, "reliability": diagrams, "warnings": warned}
