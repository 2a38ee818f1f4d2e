"""Reads predictions from an `.npz` file, which may be a user's file or a run's."""

from pathlib import Path

import numpy as np

from macso.metrics.inputs import Array
from macso.predictions.columns import VALUES, Contents, class_in, indices_of, role_of
from macso.system.errors import UserError
from macso.system.files import load_arrays


def _column(values: Array) -> Array:
    return values.ravel() if values.shape[1:] == (1,) else values


def _one_of(role: str, arrays: dict[str, Array]) -> Array | None:
    """Return the array that has a role, or None. Several such arrays must be equal."""
    names = [list(arrays)[index] for index in indices_of(role, list(arrays))]
    if any(not np.array_equal(arrays[name], arrays[names[0]]) for name in names[1:]):
        raise UserError(f"it is unclear which of {', '.join(names)} to use; keep one")
    return _column(arrays[names[0]]) if names else None


def _holds_values(name: str) -> bool:
    return bool(VALUES.fullmatch(name)) or role_of(name) == "confidence"


def from_one_hot(labels: Array) -> Array:
    """Return the index of the single 1 in each row."""
    if not (np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all()):
        raise UserError("labels with a column per class must be one-hot: a single 1 in each row")
    return labels.argmax(1)


def from_npz(path: Path, split: str, labelled: bool = True) -> Contents:
    """Read an `.npz` file. If its names start with `val_` or `test_`, ``split`` chooses."""
    stored = {name.lower(): values for name, values in load_arrays(path).items()}
    if not any(name.startswith("test_") or _holds_values(name) for name in stored):
        split = "val"
    of_split = {n.removeprefix(f"{split}_"): stored[n] for n in stored if n.startswith(f"{split}_")}
    arrays = of_split if len(of_split) > 1 else stored
    labels, predicted, correct = (_one_of(r, arrays) for r in ("label", "predicted", "correct"))
    matches = [m for name in arrays if (m := VALUES.fullmatch(name)) and not class_in(m)]
    logits = [match for match in matches if match[1]]
    if len(chosen := logits or matches) > 1:
        raise UserError(
            f"it is unclear which of {', '.join(m[0] for m in chosen)} to use; keep one"
        )
    confidence = _one_of("confidence", arrays)
    if not chosen and confidence is not None:
        return Contents("confidence", confidence, labels, [], predicted, correct)
    kind, groups = "logit" if logits else "prob", _one_of("group", arrays)
    if chosen and not labelled:
        return Contents(kind, _column(arrays[chosen[0][0]]), None, [], groups=groups)
    if not chosen or labels is None:
        raise UserError(f"expected `logits` or `probs`, and `labels`, but found {list(stored)}")
    values = _column(arrays[chosen[0][0]])
    if labels.ndim == 2:
        if labels.shape[1] != (values.shape[1] if values.ndim == 2 else 2):
            raise UserError(f"the labels have shape {labels.shape}, and the numbers {values.shape}")
        labels = from_one_hot(labels)
    if predicted is not None and (predicted.ndim != 1 or predicted.dtype.kind not in "iub"):
        predicted = None  # some other use of the word
    ids = next((list(arrays.values())[n].astype(str) for n in indices_of("id", list(arrays))), None)
    return Contents(kind, values, labels, [], predicted, correct, values.ndim == 1, ids, groups)
