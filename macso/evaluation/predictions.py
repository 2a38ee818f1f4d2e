"""Reads a user's predictions. The names in the file say what its numbers are."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from macso.errors import UserError
from macso.files import load_arrays
from macso.metrics import accuracy, softmax
from macso.metrics.inputs import Array

MAX_BYTES = 2**32


@dataclass(frozen=True)
class Predictions:
    probs: Array
    labels: Array
    classes: list[str]
    stored_logits: Array | None

    @property
    def logits(self) -> Array:
        if self.stored_logits is not None:
            return self.stored_logits
        # A 0 is a rounded value. Taken at its word, one of them would decide a calibrator's fit.
        probs = self.probs.astype(np.float64)
        return np.log(np.maximum(probs, min(probs[probs > 0].min(), 0.01) / 2))

    def notes(self, name: Path) -> Iterator[str]:
        if zeros := int((self.probs[np.arange(len(self.labels)), self.labels] == 0).sum()):
            yield (
                f"In {zeros:,} rows of {name} the label's probability is 0, perhaps from rounding. "
                "That inflates NLL and blurs calibrators; save more digits, or logits."
            )
        if unseen := [self.classes[k] for k in np.setdiff1d(range(len(self.classes)), self.labels)]:
            yield f"These count as classes, but label no row of {name}: {', '.join(unseen[:10])}."


def read(path: Path) -> Predictions:
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"a file may have at most {MAX_BYTES:,} bytes")
        if path.suffix.lower() == ".npz":
            kind, values, labels, classes = _from_npz(path)
        else:
            from macso.evaluation.predictions_csv import from_csv  # pandas is slow to import

            kind, values, labels, classes = from_csv(path)
        if values.ndim == 1 or values.shape[1:] == (1,):  # that of class 1, in a binary task
            one = values.ravel().astype(np.float64)
            values = np.column_stack([1 - one if kind == "prob" else np.zeros_like(one), one])
        probs = softmax(values) if kind == "logit" else values
        accuracy(probs, labels)  # checks both
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
    classes = classes or list(map(str, range(probs.shape[1])))
    return Predictions(probs, labels.astype(np.intp), classes, values if kind == "logit" else None)


def _from_npz(path: Path) -> tuple[str, Array, Array, list[str]]:
    arrays = {name.lower(): values for name, values in load_arrays(path).items()}
    kind = "logit" if "logits" in arrays else "prob"
    if not {f"{kind}s", "labels"} <= set(arrays):
        raise UserError(f"expected `logits` or `probs`, and `labels`, but found {list(arrays)}")
    labels = arrays["labels"]
    return kind, arrays[f"{kind}s"], labels.ravel() if labels.shape[1:] == (1,) else labels, []
