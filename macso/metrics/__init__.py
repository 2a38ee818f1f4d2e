"""Metrics of accuracy, calibration, failure detection and out-of-distribution detection.

A metric takes probabilities of shape (rows, classes) and integer labels, as arrays, lists or
tensors. It returns a fraction, not a percentage. A row's confidence is its largest probability.
No metric guesses whether it was given logits, so apply `softmax` to logits first.

The metrics for two classes, such as `auroc` and `calibration_slope`, take class 1 as the event.
They also accept a vector of its probabilities.
"""

from macso.metrics.binned import adaptive_ece, classwise_ece, ece, reliability, sce
from macso.metrics.discrimination import auroc, average_precision
from macso.metrics.failures import augrc, aurc, failure_auroc, risk_coverage
from macso.metrics.floor import NoiseFloor, noise_floor
from macso.metrics.inputs import log_softmax, softmax
from macso.metrics.ood import fpr95, ood_auroc
from macso.metrics.recalibration import (
    calibration_intercept,
    calibration_slope,
    observed_to_expected,
)
from macso.metrics.scores import accuracy, brier, nll, nll_from_logits
from macso.metrics.smooth import smooth_ece
from macso.metrics.utility import net_benefit

__all__ = [
    "NoiseFloor",
    "accuracy",
    "adaptive_ece",
    "augrc",
    "aurc",
    "auroc",
    "average_precision",
    "brier",
    "calibration_intercept",
    "calibration_slope",
    "classwise_ece",
    "ece",
    "failure_auroc",
    "fpr95",
    "log_softmax",
    "net_benefit",
    "nll",
    "nll_from_logits",
    "noise_floor",
    "observed_to_expected",
    "ood_auroc",
    "reliability",
    "risk_coverage",
    "sce",
    "smooth_ece",
    "softmax",
]
