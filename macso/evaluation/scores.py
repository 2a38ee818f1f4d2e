"""Fits the calibrators, and computes every metric of some predictions under each of them.

Studies, `macso score` and `macso compare` all get their scores from `fit`, `score_split` and
`score_ood`. Nothing here reads or writes a file.
"""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from types import MappingProxyType
from typing import Any

import numpy as np

from macso import metrics
from macso.evaluation.calibrators import CALIBRATORS, RAW, SCALED, calibrator_named
from macso.evaluation.metrics import BY_GROUP, FLOORS, METRICS, Metric
from macso.evaluation.records import Evaluation, Fitted, Scores, Split
from macso.metrics import ood
from macso.metrics.failures import risk_coverage
from macso.metrics.floor import top_label_floor
from macso.metrics.inputs import Array, TopLabel, top_label
from macso.metrics.ranking import Ranking
from macso.metrics.resampled import effective_groups
from macso.posthoc.saving import parameters_of
from macso.predictions.base import Predictions
from macso.system.progress_bars import progress
from macso.system.user_code import user_errors_of

Own = Mapping[str, Metric]  # a user's metrics
NONE: Own = MappingProxyType({})
# The draws behind a shifted set's noise floor. Few are enough, since dozens of sets are averaged.
SHIFT_DRAWS = 10


def _function(target: str, bins: int) -> Callable[..., Any]:
    """Return the function that ``target`` names, with ``bins`` filled in if it takes them."""
    function = resolve_name(target)
    takes_bins = "bins" in inspect.signature(function).parameters
    return partial(function, bins=bins) if takes_bins else function


def _given(predictions: Predictions, metric: Metric) -> Any:
    """Return the form of the predictions that a metric takes. Metrics share these cached forms."""
    if metric.ranks:
        return predictions.ranking
    return predictions.top if metric.top_label else predictions.probs


def value_of(name: str, predictions: Predictions, bins: int, own: Own = NONE) -> float:
    """Return one metric's value."""
    metric, labels, logits = (
        own.get(name) or METRICS[name],
        predictions.labels,
        predictions.stored_logits,
    )
    with user_errors_of(name):
        if metric.from_logits and logits is not None:
            return float(_function(metric.from_logits, bins)(logits, labels))
        return float(_function(metric.target, bins)(_given(predictions, metric), labels))


def score(
    predictions: Predictions, bins: int, draws: int | None = None, own: Own = NONE
) -> dict[str, float]:
    """Return every metric, and the noise floors of ECE and SCE from ``draws`` simulations."""
    floor, scores = metrics.noise_floor(predictions.probs, bins, draws), {}
    for name in (*METRICS, *own):
        scores[name] = value_of(name, predictions, bins, own)
        if name in FLOORS:
            scores[FLOORS[name]] = getattr(floor, name)
    return scores


def score_top_label(top: TopLabel, bins: int) -> dict[str, float]:
    """Return the metrics that need only each row's top confidence, and whether it is right."""
    known = {name: metric for name, metric in METRICS.items() if metric.top_label or metric.ranks}
    scores = {name: _function(metric.target, bins)(top, ()) for name, metric in known.items()}
    return scores | {FLOORS["ece"]: top_label_floor(top.confidence, bins)}


def resample(predictions: Predictions, bins: int, own: Own = NONE) -> dict[str, Array]:
    """Return each metric's value on each bootstrap sample of the rows."""
    probs, labels = predictions.probs, predictions.labels
    weights, found = predictions.weights, {}
    for name, metric in {**METRICS, **own}.items():
        with user_errors_of(name):
            if metric.resampled:
                quick = _function(metric.resampled, bins)
                found[name] = quick(_given(predictions, metric), labels, weights)
            else:
                draws = (np.repeat(np.arange(len(labels)), column) for column in weights.T)
                plain = _function(metric.target, bins)
                found[name] = np.array([float(plain(probs[rows], labels[rows])) for rows in draws])
    return found


def _with_tail_scores(
    scores: Scores, predictions: Predictions, rare: Sequence[int], bins: int
) -> Scores:
    """Add the scores on the rows of the frequent classes, and on the rows of the rare classes."""
    is_rare = np.isin(predictions.labels, rare)
    values, resampled = dict(scores.values), dict(scores.resampled)
    for group, rows in (("frequent", ~is_rare), ("rare", is_rare)):
        if not rows.any():
            continue
        top = TopLabel(*(column[rows] for column in predictions.top))
        weights = predictions.weights[rows]
        for name in BY_GROUP:
            metric, key = METRICS[name], f"{group}_{name}"
            values[key] = _function(metric.target, bins)(top, ())
            resampled[key] = _function(str(metric.resampled), bins)(top, (), weights)
    return replace(scores, values=values, resampled=resampled)


def fit(names: Iterable[str], logits: Array, labels: Array) -> tuple[Fitted, list[str]]:
    """Fit the named calibrators. Return them, and the warnings that they gave."""
    fitted = {}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        for name in names:
            with user_errors_of(name):
                calibrator = resolve_name(calibrator_named(name).target)()
                if name in CALIBRATORS:
                    fitted[name] = parameters_of(calibrator.fit(logits, labels))
                else:  # a user's calibrator gets copies, since it might change them
                    calibrator.fit(logits.copy(), labels.copy())
                    fitted[name] = calibrator
    return fitted, list(dict.fromkeys(str(warning.message) for warning in caught or ()))


def calibrated(predictions: Predictions, calibrator: str, fitted: Fitted) -> Predictions:
    """Return the predictions under a calibrator.

    A built-in calibrator's `transform` is used if it has one, because logits give exact scores.
    """
    if calibrator == RAW:
        return predictions
    model = fitted[calibrator]
    if calibrator in CALIBRATORS:
        model = resolve_name(CALIBRATORS[calibrator].target)(**model)
        if hasattr(model, "transform"):
            logits = model.transform(predictions.logits)
            return Predictions.of_logits(logits, predictions.labels, predictions.groups)
    with user_errors_of(calibrator):
        probs = metrics.inputs.as_array(model.predict_proba(predictions.logits.copy()))
        if probs.shape != predictions.probs.shape:
            raise ValueError(f"predict_proba gave {probs.shape} for {predictions.probs.shape}")
        top_label(probs, predictions.labels)  # checks that these are probabilities
    return Predictions(probs, predictions.labels, groups=predictions.groups)


def score_split(
    split: Split,
    raw: Predictions,
    fitted: Fitted,
    bins: int,
    own: Own = NONE,
    rare: Sequence[int] = (),
    intervals: bool = True,
) -> list[Scores]:
    """Return the scores of some predictions as trained, and then under each calibrator.

    Args:
        own: the user's metrics, which are scored beside the built-in metrics.
        rare: the rare classes of a long-tailed set, whose rows are also scored by themselves.
        intervals: whether to score the bootstrap samples too, which takes most of the time.
    """
    found = []
    for calibrator in progress((RAW, *fitted), "Scoring"):
        predictions = calibrated(raw, calibrator, fitted)
        values = score(predictions, bins, SHIFT_DRAWS if split == "shift" else None, own)
        resampled = resample(predictions, bins, own) if intervals else {}
        scores = Scores(split, calibrator, values, resampled)
        if split == "test":
            scores = _with_curves(scores, predictions, bins)
        found.append(_with_tail_scores(scores, predictions, rare, bins) if rare else scores)
        del predictions  # before the next calibrator's are made, since they may be large
    return found


def _with_curves(scores: Scores, predictions: Predictions, bins: int) -> Scores:
    """Add what the report needs of the test split alone."""
    probs, labels, groups = predictions.probs, predictions.labels, predictions.groups
    return replace(
        scores,
        classwise_ece=metrics.classwise_ece(probs, labels, bins).tolist(),
        reliability=np.nan_to_num(metrics.reliability(predictions.top, (), bins)).tolist(),
        risks=risk_coverage(predictions.ranking, labels).round(6).tolist(),
        groups=None if groups is None else effective_groups(groups),
    )


def score_ood(
    test: Predictions, unfamiliar: Predictions, fitted: Fitted, intervals: bool = True
) -> list[Scores]:
    """Score how well the confidence tells the test rows from out-of-distribution (OOD) rows."""
    found = []
    for calibrator in (RAW, *fitted):
        both = (calibrated(raw, calibrator, fitted).probs for raw in (test, unfamiliar))
        ranking: Ranking = ood.ranking_of(*both)
        areas, resampled = ranking.areas, {}
        if intervals:
            # Two sets of one size have the same bootstrap samples, so one set's are reversed.
            weighted = ranking.weighted_areas(
                np.vstack([test.weights, unfamiliar.weights[:, ::-1]])
            )
            resampled = {"ood_auroc": weighted.auroc, "fpr95": weighted.fpr95}
        values = {"ood_auroc": float(areas.auroc[0]), "fpr95": float(areas.fpr95[0])}
        found.append(Scores("ood", calibrator, values, resampled))
    return found


def evaluate(
    val: Predictions | None,
    test: Predictions,
    calibrators: Iterable[str],
    bins: int,
    own: Own = NONE,
    rare: Sequence[int] = (),
) -> Evaluation:
    """Fit the calibrators on the validation predictions, and score both splits."""
    fitted, warned = fit(calibrators, val.logits, val.labels) if val else ({}, [])
    scores = score_split("val", val, fitted, bins, own, intervals=False) if val else []
    return Evaluation(scores + score_split("test", test, fitted, bins, own, rare), fitted, warned)


def scaled_nll(val: Predictions) -> float:
    """Return the NLL after a temperature has been fitted to these same rows."""
    fitted, _ = fit([SCALED], val.logits, val.labels)
    return metrics.nll_from_logits(calibrated(val, SCALED, fitted).logits, val.labels)
