"""Predictions, from a run or from a user's file alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, softmax


@dataclass(frozen=True)
class Predictions:
    probs: Array
    labels: Array
    stored_logits: Array | None = None  # None if only the probabilities are known
    classes: tuple[str, ...] = ()  # their names, where a user's file gives them
    ids: Array | None = None  # of the rows, likewise

    @classmethod
    def of_logits(cls, logits: ArrayLike, labels: ArrayLike) -> Self:
        return cls(softmax(logits), np.asarray(labels), np.asarray(logits))

    @property
    def logits(self) -> Array:
        if self.stored_logits is not None:
            return self.stored_logits
        # A 0 is a rounded value. Taken at its word, one of them would decide a calibrator's fit.
        probs = self.probs.astype(np.float64)
        return np.log(np.maximum(probs, min(probs[probs > 0].min(), 0.01) / 2))
