"""Structured matrix and vector scaling (Berta et al., 2026). Their penalties need no search."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_labels, row_sum, softmax
from macso.posthoc.inputs import as_fitted, as_logits, mapped
from macso.posthoc.linear import MATRIX, VECTOR, Block, Problem, blocks_of
from macso.posthoc.saving import Saved
from macso.posthoc.temperature import best_temperature

TOLERANCE = 1e-9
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
        p = np.exp(z / self.temperature)
        p *= self.rows / (self.rows + 1) / row_sum(p)[:, None]
        p += 1 / p.shape[1] / (self.rows + 1)
        return np.log(p, out=p)

    def _solve(self, blocks: list[Block], classes: int) -> tuple[Array, Array]:
        raise NotImplementedError

    def fit(self, logits: ArrayLike, labels: ArrayLike) -> Self:
        z = as_logits(logits)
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
            blocks = blocks_of(z, y, lambda block: self._inputs(block.astype(np.float32)))
            self.weights, self.bias = self._solve(blocks, z.shape[1])
        return self

    def transform(self, logits: ArrayLike) -> Array:
        """The calibrated logits."""
        z, weights, bias = as_fitted(logits, self.weights, self.bias)
        times = np.inner if weights.ndim == 2 else np.multiply
        return mapped(z, lambda block: times(self._inputs(block), weights) + bias)

    def predict_proba(self, logits: ArrayLike) -> Array:
        return softmax(self.transform(logits))


class StructuredMatrixScaling(_Structured):
    """``softmax((I + D) x + b)``, where x are smoothed, temperature-scaled log-probabilities.

    It minimises the mean NLL plus ``K / n`` times the squares of b and of D's diagonal, plus
    ``K (K - 1) / n`` times those of D's other entries.
    """

    def _solve(self, blocks: list[Block], classes: int) -> tuple[Array, Array]:
        decay = np.full((classes, classes + 1), classes / self.rows)
        decay[:, :-1] *= np.where(np.eye(classes), 1, classes - 1)
        change = Problem(blocks, MATRIX).solve(decay, TOLERANCE)
        return np.eye(classes) + change[:, :-1], change[:, -1]


class StructuredVectorScaling(_Structured):
    """`StructuredMatrixScaling` with a diagonal D, for hundreds of classes."""

    def _solve(self, blocks: list[Block], classes: int) -> tuple[Array, Array]:
        decay = np.full((classes, 2), classes / self.rows)
        change = Problem(blocks, VECTOR).solve(decay, TOLERANCE)
        return 1 + change[:, 0], change[:, 1]
