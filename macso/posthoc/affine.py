"""The form that all built-in calibrators share: an affine map of some features of the logits.

Each calibrator states its formula once, as an `AffineMap`. `transform` evaluates the map with
NumPy, and ONNX export evaluates the same map with torch.
"""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_labels, row_slices, softmax
from macso.posthoc.inputs import as_logits, below_top
from macso.posthoc.saving import Saved


class AffineMap(NamedTuple):
    """The calibrated logits ``W features(z) + b``, where the largest entry in each row of z is 0.

    Attributes:
        features: a function of z and of the array library, which is `numpy` or `torch`. It may
            use only operations that both libraries have.
        weights: the matrix W, or only its diagonal. If it is None, the features are the result.
        bias: the vector b.
    """

    features: Callable[[Array, ModuleType], Array]
    weights: Array | None = None
    bias: Array | None = None

    def apply(self, z: Array, library: ModuleType) -> Array:
        """Return the calibrated logits of z, which is an array of the given library."""
        x = self.features(z, library)
        if self.weights is None:
            return x
        weights, bias = (library.asarray(a, dtype=z.dtype) for a in (self.weights, self.bias))
        return (x @ weights.T if weights.ndim == 2 else x * weights) + bias


class AffineCalibrator(Saved):
    """The base of the built-in calibrators. A subclass defines `_fit` and `affine_map`."""

    def fit(self, logits: ArrayLike, labels: ArrayLike) -> Self:
        """Fit the calibrator's parameters to validation data.

        Args:
            logits: the network's logits, of shape (rows, classes).
            labels: each row's class, as an integer from 0.

        Returns:
            This calibrator, fitted.

        Example:
            >>> from macso.posthoc import TemperatureScaling
            >>> calibrator = TemperatureScaling().fit([[2.0, 0.0]] * 20, [0] * 15 + [1] * 5)
            >>> round(calibrator.temperature, 2)  # 2 / log(15 / 5)
            1.82
        """
        z = as_logits(logits)
        self._fit(z, as_labels(labels, z))
        return self

    def _fit(self, z: Array, y: Array) -> None:
        """Set the parameters from logits and labels that have been checked."""
        raise NotImplementedError

    def affine_map(self) -> AffineMap:
        """Return the fitted calibrator's formula, in a form that NumPy and torch can evaluate.

        Returns:
            An `AffineMap`, whose `apply` takes logits with a largest entry of 0 in each row.

        Example:
            >>> import numpy as np
            >>> from macso.posthoc import TemperatureScaling
            >>> TemperatureScaling(2.0).affine_map().apply(np.array([[0.0, -4.0]]), np).tolist()
            [[0.0, -2.0]]
        """
        raise NotImplementedError

    def transform(self, logits: ArrayLike) -> Array:
        """Return the calibrated logits.

        Args:
            logits: the network's logits, of shape (rows, classes).

        Returns:
            A float64 array of the same shape. A row may be shifted by a constant, which does not
            change its probabilities.

        Example:
            >>> from macso.posthoc import TemperatureScaling
            >>> TemperatureScaling(temperature=2.0).transform([[4.0, 0.0]]).tolist()
            [[0.0, -2.0]]
        """
        z, formula = as_logits(logits), self.affine_map()
        if formula.weights is not None and len(formula.weights) != z.shape[1]:
            raise ValueError(f"it was fitted on {len(formula.weights)} classes, not {z.shape[1]}")
        calibrated = np.empty(z.shape)
        for rows in row_slices(z):  # in blocks, so that only the result takes memory
            calibrated[rows] = formula.apply(below_top(z, rows), np)
        return calibrated

    def predict_proba(self, logits: ArrayLike) -> Array:
        """Return the calibrated probabilities, which are the softmax of `transform`.

        Args:
            logits: the network's logits, of shape (rows, classes).

        Returns:
            A float64 array of the same shape, whose rows sum to 1.

        Example:
            >>> from math import log
            >>> from macso.posthoc import TemperatureScaling
            >>> TemperatureScaling(temperature=2.0).predict_proba([[log(9), 0]]).round(2).tolist()
            [[0.75, 0.25]]
        """
        return softmax(self.transform(logits))


def fitted_array(parameter: ArrayLike | None) -> Array:
    """Return a calibrator's parameter as an array, or raise an error if it was never fitted."""
    if parameter is None:
        raise ValueError("call fit before predict_proba")
    return np.asarray(parameter)
