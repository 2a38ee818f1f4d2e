"""Chooses a calibrator by cross-validation inside the validation rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from macso.evaluation import scores
from macso.evaluation.calibrators import RAW, SCALED, WITH_BIAS, calibrator_named
from macso.metrics.inputs import SMALLEST_LOG, Array, log_softmax
from macso.posthoc.structured import FEWEST_ROWS
from macso.predictions.base import Predictions

FOLDS = 5
MOST_ROWS, MOST_VALUES = 20_000, 4_000_000  # more would rarely change the choice
# With fewer errors, both made and expected, the rows favour whichever calibrator is the boldest.
FEWEST_ERRORS = 10
# A clear gain in the summed NLL exceeds its standard error by this much, as in Akaike's criterion.
LEAST_GAIN = 2.0


class CalibratorChoice(NamedTuple):
    """The chosen calibrator's name, and the cross-validated NLL of each candidate.

    ``nlls`` is empty if there are too few errors or groups to cross-validate.
    """

    name: str
    nlls: dict[str, float]

    @property
    def reason(self) -> str:
        """Return a sentence that says why this calibrator was chosen."""
        if not self.nlls:
            return "The validation rows have too few errors or groups to compare calibrators on."
        ranked = sorted(self.nlls, key=self.nlls.__getitem__)
        listed = ", ".join(f"{calibrator_named(n).title} {self.nlls[n]:.4f}" for n in ranked)
        if ranked[0] == self.name:
            return f"It has the lowest cross-validated NLL on the validation rows ({listed})."
        return (
            f"No other has a clearly lower cross-validated NLL on the validation rows ({listed})."
        )


def preferred_calibrator(val: Predictions, names: Sequence[str]) -> CalibratorChoice:
    """Return the calibrator that cross-validation inside the validation rows prefers.

    The candidates are ``names``, no calibrator, and the calibrator that mends a wrong base rate.
    The choice starts at a calibrator that keeps probabilities away from 0, since the validation
    rows seldom include the rare row on which a network is sure and wrong. It then moves to the best
    of the candidates that are clearly better, if there are any.
    """
    usual = ("sms", "svs", SCALED) if len(val.labels) >= FEWEST_ROWS else (SCALED,)
    default = next((name for name in usual if name in names), RAW)
    candidates = list(dict.fromkeys([*names, WITH_BIAS, RAW]))
    rows = _some_rows(val)
    logits, labels = val.logits[rows], val.labels[rows]
    # Without groups, each row is a group of its own.
    groups = np.unique(rows if val.groups is None else val.groups[rows], return_inverse=True)[1]
    errors = max(np.sum(~val.top.right[rows]), np.sum(1 - val.top.confidence[rows]))
    if errors < FEWEST_ERRORS or groups.max() == 0:
        return CalibratorChoice(default, {})
    losses = _held_out_losses(candidates, logits, labels, _folds(labels, groups))
    nlls = {name: float(loss.mean()) for name, loss in losses.items()}
    # With more classes, their many free biases would overfit.
    start = WITH_BIAS if logits.shape[1] == 2 and len(rows) >= FEWEST_ROWS else default
    better = [name for name in candidates if _is_clear(losses[start] - losses[name], groups)]
    return CalibratorChoice(min(better, key=nlls.__getitem__, default=start), nlls)


def _some_rows(val: Predictions) -> Array:
    """Return the indexes of all rows, or of a stratified sample if there are very many."""
    rows, classes = val.probs.shape
    most = min(MOST_ROWS, MOST_VALUES // classes)
    if rows <= most:
        return np.arange(rows)
    shuffled = np.random.default_rng(0).permutation(rows)
    by_class = shuffled[np.argsort(val.labels[shuffled], kind="stable")]
    return by_class[np.arange(most) * rows // most]


def _folds(labels: Array, groups: Array) -> Array:
    """Return each row's fold. Groups are dealt out in turn, ordered by their rarest class."""
    count = groups.max() + 1
    rank = np.argsort(np.argsort(np.bincount(labels), kind="stable"))  # 0 is the rarest class
    rarest = np.full(count, len(rank))
    np.minimum.at(rarest, groups, rank[labels])
    order = np.lexsort((np.random.default_rng(0).permutation(count), rarest))
    return (np.argsort(order) % FOLDS)[groups]


def row_nlls(predictions: Predictions) -> Array:
    """Return each row's NLL. It is computed from the logits, so a tiny probability stays exact."""
    log_probs = log_softmax(predictions.logits)
    return -np.maximum(log_probs[np.arange(len(log_probs)), predictions.labels], SMALLEST_LOG)


def _held_out_losses(
    names: Sequence[str], logits: Array, labels: Array, folds: Array
) -> dict[str, Array]:
    """Return each row's NLL under each calibrator, when fitted on the rows of the other folds."""
    losses = {name: np.empty(len(labels)) for name in names}
    for fold in np.unique(folds):
        held = folds == fold
        fitted, _ = scores.fit((n for n in names if n != RAW), logits[~held], labels[~held])
        raw = Predictions.of_logits(logits[held], labels[held])
        for name in names:
            losses[name][held] = row_nlls(scores.calibrated(raw, name, fitted))
    return losses


def _is_clear(gains: Array, groups: Array) -> bool:
    """Return whether the rows' total gain is clear, with groups as the units."""
    deviations = np.bincount(groups, gains - gains.mean())
    variance = deviations @ deviations * len(deviations) / (len(deviations) - 1)
    return bool(gains.sum() > math.sqrt(variance) + LEAST_GAIN)
