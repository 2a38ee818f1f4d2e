"""Temperature scaling (Guo et al., 2017)."""

import math
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_labels, softmax
from macso.posthoc.inputs import finite_log_probs
from macso.posthoc.saving import Saved

LOWEST, HIGHEST = 0.01, 100.0
ENOUGH_ERRORS = 4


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
        z = finite_log_probs(logits)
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
        return finite_log_probs(logits) / self.temperature

    def predict_proba(self, logits: ArrayLike) -> Array:
        return softmax(self.transform(logits))


def _errors(z: Array, y: Array) -> int:
    return int((z[np.arange(len(z)), y] < z.max(1)).sum())


def best_temperature(z: Array, y: Array) -> float:
    """For finite log-probabilities and checked labels."""
    from scipy.optimize import brentq  # a slow import, which scoring alone does without

    true = z[np.arange(len(z)), y].mean()
    prior = max(0, ENOUGH_ERRORS - _errors(z, y)) / len(z)

    def slope(inverse: float) -> float:  # in 1 / T, where NLL is convex
        of_nll = (softmax(z * inverse) * z).sum(1).mean() - true
        return float(of_nll + prior * math.log(inverse) / inverse)

    if slope(1 / HIGHEST) >= 0:
        return HIGHEST
    if slope(1 / LOWEST) <= 0:
        return LOWEST
    return float(1 / brentq(slope, 1 / HIGHEST, 1 / LOWEST, xtol=1e-12))
