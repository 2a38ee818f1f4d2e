"""Structured matrix and vector scaling (Berta et al., 2026). Their penalties need no search."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_labels, softmax
from macso.posthoc.inputs import finite_log_probs
from macso.posthoc.linear import fit_matrix, minimise, nll_and_residuals
from macso.posthoc.saving import Saved
from macso.posthoc.temperature import best_temperature

TOLERANCE = 1e-10
# With fewer rows, the smoothing alone costs more than the fit gains. And it would learn that the
# classes which are absent never occur.
FEWEST_ROWS, MOST_ABSENT = 50, 0.1


@dataclass
class _Structured(Saved):
    """Both act on ``x = log((n p + 1 / K) / (n + 1))``, where p is temperature scaling's result."""

    temperature: float = 1.0
    rows: int = 0  # n, those that it was fitted on; 0 if it is temperature scaling alone
    weights: ArrayLike | None = None
    bias: ArrayLike | None = None

    def _inputs(self, z: Array) -> Array:
        if not self.rows:
            return z / self.temperature
        p = softmax(z / self.temperature)
        return np.log((self.rows * p + 1 / p.shape[1]) / (self.rows + 1), out=p)

    def _solve(self, x: Array, y: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def fit(self, logits: ArrayLike, labels: ArrayLike) -> Self:
        z = finite_log_probs(logits)
        y = as_labels(labels, z)
        self.temperature, self.rows = best_temperature(z, y), len(y)
        if len(y) < FEWEST_ROWS or len(np.unique(y)) < (1 - MOST_ABSENT) * z.shape[1]:
            warnings.warn(
                f"structured scaling needs {FEWEST_ROWS} validation rows and nine in ten of the "
                "classes among them, so it stayed temperature scaling",
                stacklevel=2,
            )
            self.rows, self.weights, self.bias = 0, np.ones(z.shape[1]), np.zeros(z.shape[1])
        else:
            self.weights, self.bias = self._solve(self._inputs(z), y)
        return self

    def transform(self, logits: ArrayLike) -> Array:
        """The calibrated logits."""
        if self.weights is None or self.bias is None:
            raise ValueError("call fit before predict_proba")
        x, weights = self._inputs(finite_log_probs(logits)), np.asarray(self.weights)
        if x.shape[1] != len(weights):
            raise ValueError(f"it was fitted on {len(weights)} classes, not {x.shape[1]}")
        return (x @ weights.T if weights.ndim == 2 else x * weights) + np.asarray(self.bias)

    def predict_proba(self, logits: ArrayLike) -> Array:
        return softmax(self.transform(logits))


class StructuredMatrixScaling(_Structured):
    """``softmax((I + D) x + b)``, where x are smoothed, temperature-scaled log-probabilities.

    It minimises the mean NLL plus ``K / n`` times the squares of b and of D's diagonal, plus
    ``K (K - 1) / n`` times those of D's other entries.
    """

    def _solve(self, x: Array, y: Array) -> tuple[Array, Array]:
        rows, classes = x.shape
        decay = np.full((classes, classes + 1), classes / rows)
        decay[:, :-1] *= np.where(np.eye(classes), 1, classes - 1)
        matrix = fit_matrix(np.pad(x, [(0, 0), (0, 1)], constant_values=1), y, decay, TOLERANCE)
        return matrix[:, :-1], matrix[:, -1]


class StructuredVectorScaling(_Structured):
    """`StructuredMatrixScaling` with a diagonal D, for hundreds of classes."""

    def _solve(self, x: Array, y: Array) -> tuple[Array, Array]:
        (rows, classes), p = x.shape, np.exp(x)
        spread, by_class = p * (1 - p), np.ascontiguousarray(x.T)

        def nll(change: Array) -> tuple[float, Array]:
            logits = by_class * (1 + change[0, :, None]) + change[1, :, None]
            value, residuals = nll_and_residuals(logits, y)
            return value, np.array([np.einsum("ij,ij->i", residuals, by_class), residuals.sum(1)])

        curvature = np.array([(spread * x**2).mean(0), spread.mean(0)])
        change = minimise(nll, curvature, np.full((2, classes), classes / rows), TOLERANCE)
        return 1 + change[0], change[1]
