"""Temperature scaling (Guo et al., 2017), and the search for the best temperature."""

import math
import warnings
from dataclasses import dataclass
from numbers import Real

import numpy as np

from macso.metrics.inputs import Array, row_max, row_slices
from macso.posthoc.affine import AffineCalibrator, AffineMap
from macso.posthoc.inputs import below_top

LOWEST, HIGHEST = 0.01, 100.0
ENOUGH_ERRORS = 4  # with fewer wrong predictions, a prior holds the temperature near 1
# A logit this far below its row's largest has a probability of 0 at every allowed temperature.
NEGLIGIBLE = -200 * HIGHEST


@dataclass
class TemperatureScaling(AffineCalibrator):
    """Temperature scaling: ``softmax(z / T)`` for logits z (Guo et al., 2017).

    `fit` finds the T between 0.01 and 100 that minimises the negative log-likelihood (NLL). If the
    model gets every validation example right, the NLL keeps falling as T approaches 0. So if fewer
    than four examples are wrong, ``(log T)^2 / 2`` is added to the summed NLL once for each error
    that is missing. `fit` warns in that case, and also if T reaches a bound.

    Args:
        temperature: T, a number above 0. `fit` replaces it.

    Example:
        A model that is 88% confident is right 75% of the time:

        >>> from macso.posthoc import TemperatureScaling
        >>> logits, labels = [[2.0, 0.0]] * 20, [0] * 15 + [1] * 5
        >>> calibrator = TemperatureScaling().fit(logits, labels)
        >>> calibrator.predict_proba([[2.0, 0.0]]).round(2).tolist()
        [[0.75, 0.25]]
    """

    temperature: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.temperature, Real) and 0 < self.temperature < math.inf):
            raise ValueError(f"temperature must be a number above 0, not {self.temperature!r}")

    def _fit(self, z: Array, y: Array) -> None:
        self.temperature = best_temperature(z, y)
        if self.temperature in (LOWEST, HIGHEST):
            warnings.warn(
                f"the temperature stopped at its bound of {self.temperature:g}: the validation "
                "predictions are no better than chance, or their logits are of an extreme size",
                stacklevel=3,
            )
        elif _count_errors(z, y) < ENOUGH_ERRORS:
            warnings.warn(
                f"fewer than {ENOUGH_ERRORS} validation rows are wrong, which is too few to fit a "
                "temperature, so it was held near 1",
                stacklevel=3,
            )

    def affine_map(self) -> AffineMap:
        return AffineMap(lambda z, _: z / self.temperature)


def _count_errors(z: Array, y: Array) -> int:
    """Return the number of rows in which another class has a larger logit than the label."""
    return int((z[np.arange(len(z)), y] < row_max(z)).sum())


def _moments(blocks: list[Array], inverse: float) -> tuple[float, float]:
    """Return the logits' mean and variance under ``softmax(inverse * z)``, summed over the rows.

    These give the first and second derivative of the NLL. Each block has shape (classes, rows).
    """
    mean, variance = 0.0, 0.0
    for z in blocks:
        weights = z * np.float32(inverse)
        total = np.exp(weights, out=weights).sum(0)
        weights *= z
        first, second = weights.sum(0) / total, np.einsum("ij,ij->j", weights, z) / total
        mean += first.sum(dtype=np.float64)
        variance += (second - first**2).sum(dtype=np.float64)
    return mean, variance


def best_temperature(logits: Array, y: Array) -> float:
    """Return the temperature that minimises the NLL of logits and labels that have been checked.

    The NLL is convex in 1 / T, so Newton's method finds where its slope is 0.
    """
    blocks, label_total = [], 0.0
    for rows in row_slices(logits):
        z = below_top(logits, rows)
        label_total += z[np.arange(len(z)), y[rows]].sum()
        blocks.append(np.maximum(z.T, NEGLIGIBLE, out=np.empty(z.T.shape, np.float32)))
    prior = max(0, ENOUGH_ERRORS - _count_errors(logits, y))
    low, high, inverse = 0.0, math.inf, 1.0  # the best 1 / T lies between low and high
    while high > 1 / HIGHEST and low < 1 / LOWEST:
        mean, variance = _moments(blocks, inverse)
        slope = mean - label_total + prior * math.log(inverse) / inverse
        low, high = (low, inverse) if slope >= 0 else (inverse, high)
        step = -slope / (variance + prior / inverse**2 + 1e-300)
        if abs(step) < 1e-5 * inverse or high < (1 + 1e-7) * low:
            return float(np.clip(1 / np.clip(inverse + step, low, high), LOWEST, HIGHEST))
        inverse = float(np.clip(inverse + step, inverse / 3, 3 * inverse))
        if not low < inverse < high:
            inverse = math.sqrt(low * high)
        inverse = min(max(inverse, 1 / HIGHEST), 1 / LOWEST)
    return HIGHEST if high <= 1 / HIGHEST else LOWEST
