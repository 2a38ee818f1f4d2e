"""Every metric of one set of predictions, raw and under each calibrator."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from macso import metrics
from macso.metrics.inputs import Array
from macso.posthoc import DirichletCalibration, TemperatureScaling

CALIBRATORS: dict[str, Any] = {"temperature": TemperatureScaling, "dirichlet": DirichletCalibration}
Fitted = dict[str, dict[str, Any]]  # each calibrator's parameters, as JSON holds them


def score(
    probs: ArrayLike, labels: ArrayLike, bins: int, draws: int | None = None
) -> dict[str, float]:
    floor = metrics.noise_floor(probs, bins, draws)
    return {
        "accuracy": metrics.accuracy(probs, labels),
        "nll": metrics.nll(probs, labels),
        "brier": metrics.brier(probs, labels),
        "ece": metrics.ece(probs, labels, bins),
        "ece_floor": floor.ece,
        "sce": metrics.sce(probs, labels, bins),
        "sce_floor": floor.sce,
        "adaptive_ece": metrics.adaptive_ece(probs, labels, bins),
        "smooth_ece": metrics.smooth_ece(probs, labels),
    }


def fit(names: Iterable[str], logits: ArrayLike, labels: ArrayLike) -> Fitted:
    fitted = {name: asdict(CALIBRATORS[name]().fit(logits, labels)) for name in names}
    return {name: {k: np.asarray(v).tolist() for k, v in fitted[name].items()} for name in fitted}


def probabilities(logits: ArrayLike, calibrator: str, fitted: Fitted) -> Array:
    if calibrator == "none":
        return metrics.softmax(logits)
    return CALIBRATORS[calibrator](**fitted[calibrator]).predict_proba(logits)


def score_rows(
    logits: ArrayLike, labels: ArrayLike, fitted: Fitted, bins: int, **place: object
) -> list[dict[str, Any]]:
    """A row of scores per calibrator, led by ``place`` (the split, and a shifted block)."""
    rows = []
    for calibrator in ("none", *fitted):
        probs = probabilities(logits, calibrator, fitted)
        # Shifted sets come by the dozen and are averaged, so a few draws each are enough.
        scores: dict[str, Any] = score(
            probs, labels, bins, 10 if place["split"] == "shift" else None
        )
        if place["split"] == "test":
            scores["classwise_ece"] = metrics.classwise_ece(probs, labels, bins).tolist()
        rows.append({**place, "calibrator": calibrator, "scores": scores})
    return rows
