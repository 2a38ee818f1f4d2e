"""Dirichlet calibration with off-diagonal and intercept penalties (Kull et al., 2019)."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_labels, log_softmax, softmax
from macso.posthoc.inputs import finite_log_probs
from macso.posthoc.linear import fit_matrix
from macso.posthoc.saving import Saved
from macso.posthoc.temperature import best_temperature

OFF_DIAGONAL_PENALTIES = (1e4, 1e2, 1.0, 1e-2)
BIAS_PENALTIES = (1e2, 1e-2)
FOLDS = 3
PRIOR_SD = 0.3  # of each entry of W around temperature scaling's, in units of 1 / T
STANDARD_ERRORS = 2  # that a cross-validated gain must exceed


@dataclass
class DirichletCalibration(Saved):
    """``softmax(W log p + b)``, shrunk towards temperature scaling: ``W = I / T, b = 0``.

    The mean square of W's off-diagonal and that of b are penalised. Their two weights are chosen
    by 3-fold cross-validation inside the data given to `fit`. Unless that shows a clear gain over
    temperature scaling, and every class occurs, the result is temperature scaling, and
    ``penalties`` is None.
    """

    weights: ArrayLike | None = None
    bias: ArrayLike | None = None
    penalties: tuple[float, float] | None = None

    def fit(self, logits: ArrayLike, labels: ArrayLike) -> Self:
        z = finite_log_probs(logits)
        y = as_labels(labels, z)
        if len(y) < 2:
            raise ValueError("cross-validation needs at least 2 rows")
        temperature = best_temperature(z, y)
        # [log p / T, 1], so that one matrix holds W and b, and the identity is temperature scaling.
        x = np.pad(z / temperature, [(0, 0), (0, 1)], constant_values=1)
        self.penalties = _cross_validated(x, y)
        matrix = _solve(x, y, *self.penalties) if self.penalties else _identity(x)
        self.weights, self.bias = matrix[:, :-1] / temperature, matrix[:, -1]
        return self

    def transform(self, logits: ArrayLike) -> Array:
        """The calibrated logits."""
        if self.weights is None or self.bias is None:
            raise ValueError("call fit before predict_proba")
        z, weights = finite_log_probs(logits), np.asarray(self.weights)
        if z.shape[1] != len(weights):
            raise ValueError(f"it was fitted on {len(weights)} classes, not {z.shape[1]}")
        return z @ weights.T + np.array(self.bias)

    def predict_proba(self, logits: ArrayLike) -> Array:
        return softmax(self.transform(logits))


def _identity(x: Array) -> Array:
    return np.eye(x.shape[1] - 1, x.shape[1])


def _cross_validated(x: Array, y: Array) -> tuple[float, float] | None:
    """The best penalties, or None if they do not clearly beat temperature scaling."""
    if len(np.unique(y)) < x.shape[1] - 1:  # it would learn that a missing class never occurs
        return None
    fold, rows = np.random.default_rng(0).permutation(len(y)) % FOLDS, np.arange(len(y))
    scaled = log_softmax(x[:, :-1])[rows, y]
    gains = {}
    for penalties in product(OFF_DIAGONAL_PENALTIES, BIAS_PENALTIES):
        logits = np.empty_like(x[:, :-1])
        for held in (fold == k for k in np.unique(fold)):
            logits[held] = x[held] @ _solve(x[~held], y[~held], *penalties).T
        gains[penalties] = log_softmax(logits)[rows, y] - scaled
    best = max(gains, key=lambda penalties: gains[penalties].mean())
    error = gains[best].std(ddof=1) / np.sqrt(len(y))
    return best if gains[best].mean() > STANDARD_ERRORS * error else None


def _solve(x: Array, y: Array, off_diagonal: float, bias: float) -> Array:
    classes = x.shape[1] - 1
    # A weak prior besides, which only a few rows feel: for a class with no wrong row, nothing else
    # would hold its weights back.
    decay = np.full((classes, classes + 1), 0.5 / PRIOR_SD**2 / len(y))
    decay[:, :-1] += (1 - np.eye(classes)) * off_diagonal / (classes * (classes - 1))
    decay[:, -1] = bias / classes + 0.5 / len(y)
    return fit_matrix(x, y, decay, tolerance=1e-8)
