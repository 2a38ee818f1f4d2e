"""Temperature scaling (Guo et al., 2017)."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_labels, log_softmax, softmax

LOWEST, HIGHEST = 0.01, 100.0


def finite_log_probs(logits: ArrayLike) -> Array:
    """Log-probabilities in which a probability of 0 counts as the smallest float64."""
    return np.nan_to_num(log_softmax(logits), copy=False, neginf=-708.0)


@dataclass
class TemperatureScaling:
    """``softmax(z / T)`` with the T between 0.01 and 100 that minimises NLL."""

    temperature: float = 1.0

    def fit(self, logits: ArrayLike, labels: ArrayLike) -> Self:
        from scipy.optimize import brentq  # a slow import, which scoring alone does without

        z = finite_log_probs(logits)
        true = z[np.arange(len(z)), as_labels(labels, z)].mean()

        def slope(inverse: float) -> float:  # of NLL, which is convex in 1 / T
            return float((softmax(z * inverse) * z).sum(1).mean() - true)

        if slope(1 / HIGHEST) < 0 < slope(1 / LOWEST):
            self.temperature = 1 / brentq(slope, 1 / HIGHEST, 1 / LOWEST, xtol=1e-12)
        else:
            self.temperature = HIGHEST if slope(1 / HIGHEST) >= 0 else LOWEST
            warnings.warn(
                f"the temperature stopped at its bound of {self.temperature:g}: "
                "the validation predictions are mostly wrong, or all right",
                stacklevel=2,
            )
        return self

    def predict_proba(self, logits: ArrayLike) -> Array:
        return softmax(finite_log_probs(logits) / self.temperature)
