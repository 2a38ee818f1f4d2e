"""Structured matrix and vector scaling (Berta et al., 2026). Their penalties need no search."""

import warnings
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array
from macso.posthoc.affine import AffineCalibrator, AffineMap, fitted_array
from macso.posthoc.linear import MATRIX, VECTOR, Block, Problem, blocks_of
from macso.posthoc.temperature import best_temperature

TOLERANCE = 1e-9
FEWEST_ROWS = 50  # with fewer rows, the smoothing costs more than the fit gains
MOST_ABSENT = 0.1  # a share of the classes; the fit would learn that absent classes never occur


@dataclass
class _Structured(AffineCalibrator):
    """What structured matrix scaling and structured vector scaling have in common."""

    temperature: float = 1.0
    rows: int = 0
    weights: ArrayLike | None = None
    bias: ArrayLike | None = None

    def _features(self, z: Array, library: ModuleType) -> Array:
        """Return x, the smoothed and temperature-scaled log-probabilities."""
        if not self.rows:
            return z / self.temperature
        p = library.exp(z / self.temperature)
        p *= self.rows / (self.rows + 1) / library.einsum("ij->i", p)[:, None]
        p += 1 / p.shape[1] / (self.rows + 1)
        return library.log(p)

    def _solve(self, blocks: list[Block], classes: int) -> tuple[Array, Array]:
        """Return the weights and the bias that minimise the penalised NLL."""
        raise NotImplementedError

    def _fit(self, z: Array, y: Array) -> None:
        self.temperature, self.rows = best_temperature(z, y), len(y)
        if len(y) < FEWEST_ROWS or len(np.unique(y)) < (1 - MOST_ABSENT) * z.shape[1]:
            warnings.warn(
                f"structured scaling needs {FEWEST_ROWS} validation rows and nine in ten of the "
                "classes among them, so it stayed temperature scaling",
                stacklevel=3,
            )
            self.rows, self.weights, self.bias = 0, np.ones(z.shape[1]), np.zeros(z.shape[1])
        else:
            blocks = blocks_of(z, y, lambda block: self._features(block.astype(np.float32), np))
            self.weights, self.bias = self._solve(blocks, z.shape[1])

    def affine_map(self) -> AffineMap:
        return AffineMap(self._features, fitted_array(self.weights), fitted_array(self.bias))


class StructuredMatrixScaling(_Structured):
    """Structured matrix scaling: ``softmax((I + D) x + b)`` (Berta et al., 2026).

    The features are ``x = log((n p + 1 / K) / (n + 1))``, where p is the result of temperature
    scaling, n is the number of validation rows, and K is the number of classes. `fit` minimises the
    mean NLL plus two penalties. The first is ``K / n`` times the sum of the squares of b and of D's
    diagonal. The second is ``K (K - 1) / n`` times the sum of the squares of D's other entries.

    With fewer than 50 rows, or if over a tenth of the classes are absent from the labels, `fit`
    warns and the result is temperature scaling.

    Args:
        temperature: the temperature that gives p. `fit` sets all four arguments.
        rows: n, the number of rows given to `fit`. It is 0 if the result is temperature scaling.
        weights: ``I + D``, of shape (classes, classes).
        bias: b, of shape (classes,).

    Example:
        A model is right 90% of the time when it predicts class 0, but only 50% of the time when it
        predicts class 1. No temperature can correct both:

        >>> from macso.posthoc import StructuredMatrixScaling
        >>> logits = [[2.0, 0.0]] * 1000 + [[0.0, 2.0]] * 1000
        >>> labels = [0] * 900 + [1] * 100 + [0] * 500 + [1] * 500
        >>> calibrator = StructuredMatrixScaling().fit(logits, labels)
        >>> calibrator.predict_proba([[2.0, 0.0], [0.0, 2.0]]).round(1).tolist()
        [[0.9, 0.1], [0.5, 0.5]]
    """

    def _solve(self, blocks: list[Block], classes: int) -> tuple[Array, Array]:
        decay = np.full((classes, classes + 1), classes / self.rows)
        decay[:, :-1] *= np.where(np.eye(classes), 1, classes - 1)
        change = Problem(blocks, MATRIX).solve(decay, TOLERANCE)
        return np.eye(classes) + change[:, :-1], change[:, -1]


class StructuredVectorScaling(_Structured):
    """Structured vector scaling: ``softmax((1 + d) * x + b)`` (Berta et al., 2026).

    This is `StructuredMatrixScaling` with a diagonal matrix, so it suits hundreds of classes.

    Args:
        temperature: the temperature that gives p. `fit` sets all four arguments.
        rows: n, the number of rows given to `fit`. It is 0 if the result is temperature scaling.
        weights: ``1 + d``, of shape (classes,).
        bias: b, of shape (classes,).

    Example:
        A model is right 90% of the time when it predicts class 0, but only 50% of the time when it
        predicts class 1. No temperature can correct both:

        >>> from macso.posthoc import StructuredVectorScaling
        >>> logits = [[2.0, 0.0]] * 1000 + [[0.0, 2.0]] * 1000
        >>> labels = [0] * 900 + [1] * 100 + [0] * 500 + [1] * 500
        >>> calibrator = StructuredVectorScaling().fit(logits, labels)
        >>> calibrator.predict_proba([[2.0, 0.0], [0.0, 2.0]]).round(1).tolist()
        [[0.9, 0.1], [0.5, 0.5]]
    """

    def _solve(self, blocks: list[Block], classes: int) -> tuple[Array, Array]:
        decay = np.full((classes, 2), classes / self.rows)
        change = Problem(blocks, VECTOR).solve(decay, TOLERANCE)
        return 1 + change[:, 0], change[:, 1]
