"""Every metric of one set of predictions, raw and under each calibrator."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cache, partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from macso import metrics
from macso.evaluation.calibrators import CALIBRATORS, RAW
from macso.evaluation.metrics import FLOORS, METRICS
from macso.evaluation.predictions import Predictions
from macso.metrics.floor import top_label_floor
from macso.metrics.inputs import Array, TopLabel, top_label
from macso.metrics.resampled import weightings

Fitted = dict[str, dict[str, Any]]  # each calibrator's parameters, as JSON holds them
Row = dict[str, Any]  # a split, a calibrator, and their `scores` and `resampled` scores by metric
SHIFT_DRAWS = 10  # of a noise floor: shifted sets come by the dozen, and are averaged


@cache
def _function(target: str, bins: int) -> Callable[..., Any]:
    function = resolve_name(target)
    takes_bins = "bins" in inspect.signature(function).parameters
    return partial(function, bins=bins) if takes_bins else function


def score(predictions: Predictions, bins: int, draws: int | None = None) -> dict[str, float]:
    probs, labels, logits = predictions.probs, predictions.labels, predictions.stored_logits
    floor, top, scores = metrics.noise_floor(probs, bins, draws), top_label(probs, labels), {}
    for name, metric in METRICS.items():
        if metric.from_logits and logits is not None:
            value = _function(metric.from_logits, bins)(logits, labels)
        else:
            value = _function(metric.target, bins)(top if metric.top_label else probs, labels)
        scores[name] = float(value)
        if name in FLOORS:
            scores[FLOORS[name]] = getattr(floor, name)
    return scores


def score_top_label(top: TopLabel, bins: int) -> dict[str, float]:
    known = {name: metric for name, metric in METRICS.items() if metric.top_label}
    scores = {name: _function(metric.target, bins)(top, ()) for name, metric in known.items()}
    return scores | {FLOORS["ece"]: top_label_floor(top.confidence, bins)}


def resample(predictions: Predictions, bins: int) -> dict[str, Array]:
    """Each metric under the bootstrap's weightings of the rows."""
    probs, labels = predictions.probs, predictions.labels
    weights, top, found = weightings(len(labels)), top_label(probs, labels), {}
    for name, metric in METRICS.items():
        if metric.resampled:
            given = top if metric.top_label else probs
            found[name] = _function(metric.resampled, bins)(given, labels, weights)
        else:
            draws = (np.repeat(np.arange(len(labels)), column) for column in weights.T)
            plain = _function(metric.target, bins)
            found[name] = np.array([plain(probs[rows], labels[rows]) for rows in draws])
    return found


def fit(names: Iterable[str], val: Predictions) -> tuple[Fitted, list[str]]:
    """The calibrators, and what they warned of."""
    fitted = {}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        for name in names:
            calibrator = resolve_name(CALIBRATORS[name].target)().fit(val.logits, val.labels)
            fitted[name] = {key: np.asarray(x).tolist() for key, x in asdict(calibrator).items()}
    return fitted, list(dict.fromkeys(str(warning.message) for warning in caught or ()))


def calibrated(predictions: Predictions, calibrator: str, fitted: Fitted) -> Predictions:
    """Through the calibrator's `transform` if it has one, since logits give exact scores."""
    if calibrator == RAW:
        return predictions
    model = resolve_name(CALIBRATORS[calibrator].target)(**fitted[calibrator])
    if hasattr(model, "transform"):
        return Predictions.of_logits(model.transform(predictions.logits), predictions.labels)
    return Predictions(model.predict_proba(predictions.logits), predictions.labels)


def score_split(split: str, raw: Predictions, fitted: Fitted, bins: int) -> list[Row]:
    """A row for the raw predictions, and one for each calibrator."""
    rows = []
    for calibrator in (RAW, *fitted):
        predictions = calibrated(raw, calibrator, fitted)
        scores: dict[str, Any] = score(predictions, bins, SHIFT_DRAWS if split == "shift" else None)
        row: Row = {"split": split, "calibrator": calibrator, "scores": scores}
        if split != "val":
            row["resampled"] = resample(predictions, bins)
        if split == "test":
            probs, labels = predictions.probs, predictions.labels
            scores["classwise_ece"] = metrics.classwise_ece(probs, labels, bins).tolist()
            row["reliability"] = np.nan_to_num(metrics.reliability(probs, labels, bins)).tolist()
        rows.append(row)
    return rows


def evaluate(
    val: Predictions | None, test: Predictions, calibrators: Iterable[str], bins: int
) -> dict[str, Any]:
    """Fit the calibrators on the validation predictions, and score both splits."""
    if val is None:
        return {"fitted": {}, "rows": score_split("test", test, {}, bins), "warnings": []}
    fitted, warned = fit(calibrators, val)
    rows = score_split("val", val, fitted, bins) + score_split("test", test, fitted, bins)
    return {"fitted": fitted, "rows": rows, "warnings": warned}


def scaled_nll(val: Predictions) -> float:
    """The NLL after temperature scaling on these same rows."""
    fitted, _ = fit(["temperature"], val)
    return metrics.nll_from_logits(calibrated(val, "temperature", fitted).logits, val.labels)
