"""Temperature scaling (Guo et al., 2017)."""

import math
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_labels, row_max, row_slices, softmax
from macso.posthoc.inputs import as_logits, below_top, mapped
from macso.posthoc.saving import Saved

LOWEST, HIGHEST = 0.01, 100.0
ENOUGH_ERRORS = 4
NEGLIGIBLE = -200 * HIGHEST  # a logit this far below the top one, at any temperature


@dataclass
class TemperatureScaling(Saved):
    """``softmax(z / T)`` with the T between 0.01 and 100 that minimises NLL.

    Only wrong rows keep T from falling to 0. So for each that is lacking of four, ``(log T)^2 / 2``
    is added to the summed NLL.
    """

    temperature: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.temperature, Real) and 0 < self.temperature < math.inf):
            raise ValueError(f"temperature must be a number above 0, not {self.temperature!r}")

    def fit(self, logits: ArrayLike, labels: ArrayLike) -> Self:
        z = as_logits(logits)
        y = as_labels(labels, z)
        self.temperature = best_temperature(z, y)
        if self.temperature in (LOWEST, HIGHEST):
            warnings.warn(
                f"the temperature stopped at its bound of {self.temperature:g}: the validation "
                "predictions are no better than chance, or their logits are of an extreme size",
                stacklevel=2,
            )
        elif _errors(z, y) < ENOUGH_ERRORS:
            warnings.warn(
                f"fewer than {ENOUGH_ERRORS} validation rows are wrong, which is too few to fit a "
                "temperature, so it was held near 1",
                stacklevel=2,
            )
        return self

    def transform(self, logits: ArrayLike) -> Array:
        """The calibrated logits."""
        return mapped(as_logits(logits), lambda z: z / self.temperature)

    def predict_proba(self, logits: ArrayLike) -> Array:
        return softmax(self.transform(logits))


def _errors(z: Array, y: Array) -> int:
    return int((z[np.arange(len(z)), y] < row_max(z)).sum())


def _moments(blocks: list[Array], inverse: float) -> tuple[float, float]:
    """Summed over the rows: the mean and the variance of the logits under their probabilities."""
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
    """For checked labels. NLL is convex in 1 / T, so Newton's steps find where its slope is 0."""
    blocks, true = [], 0.0
    for rows in row_slices(logits):
        z = below_top(logits, rows)
        true += z[np.arange(len(z)), y[rows]].sum()
        blocks.append(np.maximum(z.T, NEGLIGIBLE, out=np.empty(z.T.shape, np.float32)))
    prior = max(0, ENOUGH_ERRORS - _errors(logits, y))
    low, high, inverse = 0.0, math.inf, 1.0  # the first two enclose it
    while high > 1 / HIGHEST and low < 1 / LOWEST:
        mean, variance = _moments(blocks, inverse)
        slope = mean - true + prior * math.log(inverse) / inverse
        low, high = (low, inverse) if slope >= 0 else (inverse, high)
        step = -slope / (variance + prior / inverse**2 + 1e-300)
        if abs(step) < 1e-5 * inverse or high < (1 + 1e-7) * low:
            return float(np.clip(1 / np.clip(inverse + step, low, high), LOWEST, HIGHEST))
        inverse = float(np.clip(inverse + step, inverse / 3, 3 * inverse))
        if not low < inverse < high:
            inverse = math.sqrt(low * high)
        inverse = min(max(inverse, 1 / HIGHEST), 1 / LOWEST)
    return HIGHEST if high <= 1 / HIGHEST else LOWEST
