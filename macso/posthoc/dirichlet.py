"""Dirichlet calibration with off-diagonal and intercept penalties (Kull et al., 2019)."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_labels, softmax
from macso.posthoc.temperature import finite_log_probs

OFF_DIAGONAL_PENALTIES = (1e4, 1e2, 1.0, 1e-2)
BIAS_PENALTIES = (1e2, 1e-2)
FOLDS = 3


@dataclass
class DirichletCalibration:
    """``softmax(W log p + b)``, fitted from ``W = I, b = 0``.

    The mean square of W's off-diagonal and that of b are penalised. Their two weights are chosen
    by 3-fold cross-validation inside the data given to `fit`.
    """

    weights: ArrayLike | None = None
    bias: ArrayLike | None = None
    penalties: tuple[float, float] | None = None

    def fit(self, logits: ArrayLike, labels: ArrayLike) -> Self:
        x = _features(logits)
        y = as_labels(labels, x[:, :-1])
        if len(y) < 2:
            raise ValueError("cross-validation needs at least 2 rows")
        fold = np.random.default_rng(0).permutation(len(y)) % FOLDS

        def held_out_nll(penalties: tuple[float, float]) -> float:
            splits = (fold == k for k in np.unique(fold))
            return sum(_nll(_solve(x[~s], y[~s], *penalties), x[s], y[s])[0] for s in splits)

        self.penalties = min(product(OFF_DIAGONAL_PENALTIES, BIAS_PENALTIES), key=held_out_nll)
        solution = _solve(x, y, *self.penalties)
        self.weights, self.bias = solution[:, :-1], solution[:, -1]
        return self

    def predict_proba(self, logits: ArrayLike) -> Array:
        if self.weights is None or self.bias is None:
            raise ValueError("call fit before predict_proba")
        return softmax(finite_log_probs(logits) @ np.transpose(self.weights) + np.array(self.bias))


def _features(logits: ArrayLike) -> Array:
    """``[log p, 1]``, so that one matrix holds W and b."""
    return np.pad(finite_log_probs(logits), [(0, 0), (0, 1)], constant_values=1)


def _nll(matrix: Array, x: Array, y: Array) -> tuple[float, Array]:
    """The mean NLL and its gradient."""
    z = matrix @ x.T  # classes by rows: NumPy reduces a short last axis slowly
    z -= z.max(0)
    p = np.exp(z)
    total = p.sum(0)
    p /= total
    rows = np.arange(len(y))
    p[y, rows] -= 1
    return float((np.log(total) - z[y, rows]).mean()), p @ x / len(y)


def _solve(x: Array, y: Array, off_diagonal: float, bias: float) -> Array:
    from scipy.optimize import minimize  # a slow import, which scoring alone does without

    classes = x.shape[1] - 1
    identity = np.eye(classes, classes + 1)
    decay = (1 - identity) * off_diagonal / (classes * (classes - 1))
    decay[:, -1] = bias / classes
    # The parameters' curvatures differ by orders of magnitude. Dividing them out (by their values
    # at the start) saves L-BFGS most of its steps.
    p = np.exp(x[:, :-1])
    scale = ((p * (1 - p)).T @ x**2 / len(y) + 2 * decay + 1e-4) ** -0.5

    def objective(step: Array) -> tuple[float, Array]:
        matrix = identity + scale * step.reshape(scale.shape)
        value, gradient = _nll(matrix, x, y)
        return value + (decay * matrix**2).sum(), (scale * (gradient + 2 * decay * matrix)).ravel()

    options = {"maxiter": 500, "ftol": 1e-8}
    found = minimize(objective, np.zeros(scale.size), jac=True, method="L-BFGS-B", options=options)
    return identity + scale * found.x.reshape(scale.shape)
