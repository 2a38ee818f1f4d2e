"""Metrics of accuracy, calibration, failure detection and out-of-distribution detection.

A metric takes probabilities of shape (rows, classes) and integer labels, as arrays, lists or
tensors. It returns a fraction, not a percentage. A row's confidence is its largest probability.
No metric guesses whether it was given logits, so apply `softmax` to logits first.
"""

from macso.metrics.binned import adaptive_ece, classwise_ece, ece, reliability, sce
from macso.metrics.failures import augrc, aurc, failure_auroc, risk_coverage
from macso.metrics.floor import NoiseFloor, noise_floor
from macso.metrics.inputs import log_softmax, softmax
from macso.metrics.ood import fpr95, ood_auroc
from macso.metrics.scores import accuracy, brier, nll, nll_from_logits
from macso.metrics.smooth import smooth_ece

__all__ = [
    "NoiseFloor",
    "accuracy",
    "adaptive_ece",
    "augrc",
    "aurc",
    "brier",
    "classwise_ece",
    "ece",
    "failure_auroc",
    "fpr95",
    "log_softmax",
    "nll",
    "nll_from_logits",
    "noise_floor",
    "ood_auroc",
    "reliability",
    "risk_coverage",
    "sce",
    "smooth_ece",
    "softmax",
]
