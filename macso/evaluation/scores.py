"""Every metric of one set of predictions, raw and under each calibrator."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pkgutil import resolve_name
from types import MappingProxyType
from typing import Any

import numpy as np

from macso import metrics
from macso.evaluation.calibrators import CALIBRATORS, RAW, SCALED, calibrator_named
from macso.evaluation.metrics import BY_GROUP, FLOORS, METRICS, Metric
from macso.metrics import ood
from macso.metrics.failures import risk_coverage
from macso.metrics.floor import top_label_floor
from macso.metrics.inputs import Array, TopLabel, top_label
from macso.metrics.ranking import Ranking
from macso.metrics.resampled import effective_groups
from macso.posthoc.saving import parameters_of
from macso.predictions.base import Predictions
from macso.system.user_code import blaming

Fitted = dict[str, Any]  # a built-in calibrator's parameters, as JSON holds them; a user's itself
Row = dict[str, Any]  # a split, a calibrator, and their `scores` and `resampled` scores by metric
Own = Mapping[str, Metric]  # a user's metrics
NONE: Own = MappingProxyType({})
SHIFT_DRAWS = 10  # of a noise floor: shifted sets come by the dozen, and are averaged


def _function(target: str, bins: int) -> Callable[..., Any]:
    function = resolve_name(target)
    takes_bins = "bins" in inspect.signature(function).parameters
    return partial(function, bins=bins) if takes_bins else function


def _given(predictions: Predictions, metric: Metric) -> Any:
    """What several metrics need is worked out once."""
    if metric.ranks:
        return predictions.ranking
    return predictions.top if metric.top_label else predictions.probs


def score(
    predictions: Predictions, bins: int, draws: int | None = None, own: Own = NONE
) -> dict[str, float]:
    labels, logits = predictions.labels, predictions.stored_logits
    floor, scores = metrics.noise_floor(predictions.probs, bins, draws), {}
    for name, metric in {**METRICS, **own}.items():
        with blaming(name):
            if metric.from_logits and logits is not None:
                value = _function(metric.from_logits, bins)(logits, labels)
            else:
                value = _function(metric.target, bins)(_given(predictions, metric), labels)
            scores[name] = float(value)
        if name in FLOORS:
            scores[FLOORS[name]] = getattr(floor, name)
    return scores


def score_top_label(top: TopLabel, bins: int) -> dict[str, float]:
    known = {name: metric for name, metric in METRICS.items() if metric.top_label}
    scores = {name: _function(metric.target, bins)(top, ()) for name, metric in known.items()}
    return scores | {FLOORS["ece"]: top_label_floor(top.confidence, bins)}


def resample(predictions: Predictions, bins: int, own: Own = NONE) -> dict[str, Array]:
    """Each metric under the bootstrap's weightings of the rows."""
    probs, labels = predictions.probs, predictions.labels
    weights, found = predictions.weights, {}
    for name, metric in {**METRICS, **own}.items():
        with blaming(name):
            if metric.resampled:
                quick = _function(metric.resampled, bins)
                found[name] = quick(_given(predictions, metric), labels, weights)
            else:
                draws = (np.repeat(np.arange(len(labels)), column) for column in weights.T)
                plain = _function(metric.target, bins)
                found[name] = np.array([float(plain(probs[rows], labels[rows])) for rows in draws])
    return found


def rare_classes(record: dict[str, Any]) -> list[int]:
    """From a long-tailed run's record: the half of the classes that have the fewest rows."""
    if not record["training"]["recipe"].get("imbalance"):
        return []
    counts = np.add(*(record["data"]["counts"][split] for split in ("train", "val")))
    return np.argsort(-counts, kind="stable")[(len(counts) + 1) // 2 :].tolist()


def _add_groups(row: Row, predictions: Predictions, rare: Sequence[int], bins: int) -> None:
    """The scores on the rows of the frequent classes, and on those of the rare ones."""
    is_rare = np.isin(predictions.labels, rare)
    for group, rows in (("frequent", ~is_rare), ("rare", is_rare)):
        if not rows.any():
            continue
        top = TopLabel(*(column[rows] for column in predictions.top))
        weights = predictions.weights[rows]
        for name in BY_GROUP:
            metric, key = METRICS[name], f"{group}_{name}"
            row["scores"][key] = _function(metric.target, bins)(top, ())
            row["resampled"][key] = _function(str(metric.resampled), bins)(top, (), weights)


def fit(names: Iterable[str], logits: Array, labels: Array) -> tuple[Fitted, list[str]]:
    """The calibrators, and what they warned of."""
    fitted = {}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        for name in names:
            with blaming(name):
                calibrator = resolve_name(calibrator_named(name).target)()
                if name in CALIBRATORS:
                    fitted[name] = parameters_of(calibrator.fit(logits, labels))
                else:  # a user's might change them
                    calibrator.fit(logits.copy(), labels.copy())
                    fitted[name] = calibrator
    return fitted, list(dict.fromkeys(str(warning.message) for warning in caught or ()))


def calibrated(predictions: Predictions, calibrator: str, fitted: Fitted) -> Predictions:
    """Through a built-in calibrator's `transform` if it has one, since logits give exact scores."""
    if calibrator == RAW:
        return predictions
    model = fitted[calibrator]
    if calibrator in CALIBRATORS:
        model = resolve_name(CALIBRATORS[calibrator].target)(**model)
        if hasattr(model, "transform"):
            logits = model.transform(predictions.logits)
            return Predictions.of_logits(logits, predictions.labels, predictions.groups)
    with blaming(calibrator):
        probs = metrics.inputs.as_array(model.predict_proba(predictions.logits.copy()))
        if probs.shape != predictions.probs.shape:
            raise ValueError(f"predict_proba gave {probs.shape} for {predictions.probs.shape}")
        top_label(probs, predictions.labels)  # checks that these are probabilities
    return Predictions(probs, predictions.labels, groups=predictions.groups)


def score_split(
    split: str,
    raw: Predictions,
    fitted: Fitted,
    bins: int,
    own: Own = NONE,
    rare: Sequence[int] = (),
) -> list[Row]:
    """A row for the raw predictions, and one for each calibrator. ``rare`` are classes."""
    rows = []
    for calibrator in (RAW, *fitted):
        predictions = calibrated(raw, calibrator, fitted)
        draws = SHIFT_DRAWS if split == "shift" else None
        scores: dict[str, Any] = score(predictions, bins, draws, own)
        row: Row = {"split": split, "calibrator": calibrator, "scores": scores}
        if split != "val":
            row["resampled"] = resample(predictions, bins, own)
        if split == "test":
            probs, labels = predictions.probs, predictions.labels
            if raw.groups is not None:
                row["groups"] = effective_groups(raw.groups)
            if rare:
                _add_groups(row, predictions, rare, bins)
            scores["classwise_ece"] = metrics.classwise_ece(probs, labels, bins).tolist()
            row["reliability"] = np.nan_to_num(metrics.reliability(probs, labels, bins)).tolist()
            row["risks"] = risk_coverage(predictions.ranking, labels).round(6).tolist()
        rows.append(row)
    return rows


def score_ood(test: Predictions, unfamiliar: Predictions, fitted: Fitted) -> list[Row]:
    """As `score_split`. The weightings draw the test rows and the OOD rows, each for themselves."""
    # Two sets of one size have the same weightings, so the OOD set's are taken in another order.
    weights = np.vstack([test.weights, unfamiliar.weights[:, ::-1]])
    rows = []
    for calibrator in (RAW, *fitted):
        both = (calibrated(raw, calibrator, fitted).probs for raw in (test, unfamiliar))
        ranking: Ranking = ood.ranking_of(*both)
        plain, weighted = ranking.areas, ranking.weighted_areas(weights)
        rows.append(
            {
                "split": "ood",
                "calibrator": calibrator,
                "scores": {"ood_auroc": float(plain.auroc[0]), "fpr95": float(plain.fpr95[0])},
                "resampled": {"ood_auroc": weighted.auroc, "fpr95": weighted.fpr95},
            }
        )
    return rows


def evaluate(
    val: Predictions | None,
    test: Predictions,
    calibrators: Iterable[str],
    bins: int,
    own: Own = NONE,
    rare: Sequence[int] = (),
) -> dict[str, Any]:
    """Fit the calibrators on the validation predictions, and score both splits."""
    fitted, warned = fit(calibrators, val.logits, val.labels) if val else ({}, [])
    rows = score_split("val", val, fitted, bins, own) if val else []
    rows += score_split("test", test, fitted, bins, own, rare)
    return {"fitted": fitted, "rows": rows, "warnings": warned}


def scaled_nll(val: Predictions) -> float:
    """The NLL after temperature scaling on these same rows."""
    fitted, _ = fit([SCALED], val.logits, val.labels)
    return metrics.nll_from_logits(calibrated(val, SCALED, fitted).logits, val.labels)
