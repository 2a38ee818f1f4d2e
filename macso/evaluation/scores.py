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
from macso.metrics.inputs import Array

Fitted = dict[str, dict[str, Any]]  # each calibrator's parameters, as JSON holds them
Row = dict[str, Any]  # a split, a calibrator, and their scores by metric
SHIFT_DRAWS = 10  # of a noise floor: shifted sets come by the dozen, and are averaged


def score(
    probs: ArrayLike, labels: ArrayLike, bins: int, draws: int | None = None
) -> dict[str, float]:
    floor, scores = metrics.noise_floor(probs, bins, draws), {}
    for name, metric in METRICS.items():
        function = resolve_name(metric.target)
        options = {"bins": bins} if "bins" in inspect.signature(function).parameters else {}
        scores[name] = float(function(probs, labels, **options))
        if name in FLOORS:
            scores[FLOORS[name]] = getattr(floor, name)
    return scores


def fit(names: Iterable[str], logits: ArrayLike, labels: ArrayLike) -> tuple[Fitted, list[str]]:
    """The calibrators, and what they warned of."""
    fitted = {}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        for name in names:
            calibrator = resolve_name(CALIBRATORS[name].target)().fit(logits, labels)
            fitted[name] = {key: np.asarray(x).tolist() for key, x in asdict(calibrator).items()}
    return fitted, [str(warning.message) for warning in caught or ()]


def probabilities(logits: ArrayLike, calibrator: str, fitted: Fitted) -> Array:
    if calibrator == RAW:
        return metrics.softmax(logits)
    return resolve_name(CALIBRATORS[calibrator].target)(**fitted[calibrator]).predict_proba(logits)


def score_split(
    split: str, logits: ArrayLike, labels: ArrayLike, fitted: Fitted, bins: int
) -> list[Row]:
    """A row for the raw predictions, and one for each calibrator."""
    rows = []
    for calibrator in (RAW, *fitted):
        probs = probabilities(logits, calibrator, fitted)
        draws = SHIFT_DRAWS if split == "shift" else None
        scores: dict[str, Any] = score(probs, labels, bins, draws)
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
