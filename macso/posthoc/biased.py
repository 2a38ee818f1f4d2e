"""Bias-corrected temperature scaling (Alexandari et al., 2020), which mends a wrong base rate."""

import math
import warnings
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array
from macso.posthoc.affine import AffineCalibrator, AffineMap, fitted_array
from macso.posthoc.lbfgs import minimise
from macso.posthoc.linear import Block, blocks_of, nll_by_row
from macso.posthoc.structured import FEWEST_ROWS, MOST_ABSENT
from macso.posthoc.temperature import best_temperature

TOLERANCE = 1e-9  # of the mean NLL


@dataclass
class BiasCorrectedTemperatureScaling(AffineCalibrator):
    """Bias-corrected temperature scaling: ``softmax(z / T + b)`` (Alexandari et al., 2020).

    The bias makes each class's mean probability match its share of the validation rows, which a
    temperature alone cannot do. With two classes, this is Platt scaling.

    `fit` minimises the summed NLL plus ``K |b|^2 / 16 + r - log r``, where K is the number of
    classes, and r is the temperature at which the search starts, divided by T. These weak penalties
    matter only where a class has very few rows, or where the classes are separated. With fewer than
    50 rows, or if over a tenth of the classes are absent from the labels, `fit` warns and the
    result is temperature scaling.

    Last, the probabilities are mixed with equal probabilities, which get the weight ``1 / (4 n)``
    for n validation rows. So few rows cannot show that anything is impossible, and one row that a
    network wrongly rules out would otherwise dominate the NLL.

    Args:
        temperature: T, a number above 0. `fit` sets all three arguments.
        bias: b, of shape (classes,).
        smoothing: the weight of the equal probabilities.

    Example:
        A model gives every row a risk of 50%, where 10% of the rows are events:

        >>> from macso.posthoc import BiasCorrectedTemperatureScaling
        >>> logits, labels = [[-1.0, -1.0]] * 1000, [0] * 900 + [1] * 100
        >>> calibrator = BiasCorrectedTemperatureScaling().fit(logits, labels)
        >>> calibrator.predict_proba([[-1.0, -1.0]]).round(2).tolist()
        [[0.9, 0.1]]
    """

    temperature: float = 1.0
    bias: ArrayLike | None = None
    smoothing: float = 0.0

    def _fit(self, z: Array, y: Array) -> None:
        self.temperature, self.bias = best_temperature(z, y), np.zeros(z.shape[1])
        self.smoothing = 0.0
        if len(y) < FEWEST_ROWS or len(np.unique(y)) < (1 - MOST_ABSENT) * z.shape[1]:
            warnings.warn(
                f"a bias needs {FEWEST_ROWS} validation rows and nine in ten of the classes among "
                "them, so BCTS stayed temperature scaling",
                stacklevel=3,
            )
            return
        # A wrong base rate can make the best plain temperature huge, which would be a poor start.
        start = min(self.temperature, max(1.0, _spread(z)))
        ratio, self.bias = _solve(blocks_of(z, y, lambda block: block / start))
        self.temperature, self.smoothing = start / ratio, 1 / (4 * len(y))

    def _features(self, z: Array, library: ModuleType) -> Array:
        """Return the calibrated logits, which the affine map then leaves as they are."""
        x = z / self.temperature + library.asarray(fitted_array(self.bias), dtype=z.dtype)
        if not self.smoothing:
            return x
        p = library.exp(x)
        p *= (1 - self.smoothing) / library.einsum("ij->i", p)[:, None]
        return library.log(p + self.smoothing / p.shape[1])

    def affine_map(self) -> AffineMap:
        classes = len(fitted_array(self.bias))
        return AffineMap(self._features, np.ones(classes), np.zeros(classes))


def _spread(z: Array) -> float:
    """Return the typical distance between a row's two largest logits, from some of the rows."""
    top = np.sort(z[:: 1 + len(z) // 1000], axis=1)[:, -2:].astype(np.float64)
    return float(np.median(top[:, 1] - top[:, 0]))


def _solve(blocks: list[Block]) -> tuple[float, Array]:
    """Return the r and b that minimise the penalised NLL of ``softmax(r x + b)``."""
    counts = sum(np.bincount(y, minlength=len(x)) for x, y in blocks)
    rows, decay = np.sum(counts), len(blocks[0].x) / 16

    def objective(point: Array) -> tuple[float, Array]:
        ratio, bias = point[0], point[1:]
        if ratio <= 0:
            return math.inf, point
        value = ratio - math.log(ratio) + decay * bias @ bias
        gradient = np.r_[1 - 1 / ratio, 2 * decay * bias]
        for x, y in blocks:
            p = np.float32(ratio) * x
            p += bias.astype(np.float32)[:, None]
            value += nll_by_row(p, y).sum(dtype=np.float64)
            p[y, np.arange(len(y))] -= 1
            gradient[0] += np.vdot(p, x)
            gradient[1:] += p.sum(1)
        return value / rows, gradient / rows

    curvature = np.r_[1, (counts + 2 * decay) / rows]
    start = np.r_[1, np.zeros(len(curvature) - 1)]
    best = minimise(objective, start, lambda gradient: gradient / curvature, TOLERANCE)
    return float(best[0]), best[1:]
