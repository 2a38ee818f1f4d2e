"""Checks the logits and labels that a loss is given, and turns them into rows.

Every loss takes the inputs that `torch.nn.functional.cross_entropy` takes. Shapes and types are
always checked. Values are checked only on a CPU, because reading them would make a GPU wait.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


class Batch(NamedTuple):
    """Checked inputs, with a row for each sample, or for each pixel of each sample."""

    logits: Tensor  # (N, K), in float32 or better. Ignored rows are 0, whatever they held.
    labels: Tensor  # (N,) class indices, which are 0 in ignored rows, or (N, K) probabilities
    kept: Tensor | None  # (N,), true for a row that is not ignored. None means no row is ignored.
    shape: torch.Size  # the shape of the labels as given, without a dimension of classes

    @property
    def soft(self) -> bool:
        """Return whether the labels are probabilities, and not class indices."""
        return self.labels.ndim == 2

    def targets(self, smoothing: Tensor | None = None) -> Tensor:
        """Return the labels as probabilities, with ``smoothing`` spread over the other classes."""
        t = self.labels
        if not self.soft:
            # Unlike a comparison, `scatter_` fails on every device if a label is out of range.
            t = torch.zeros_like(self.logits).scatter_(1, self.labels[:, None], 1.0)
        if smoothing is None:
            return t
        return t * (1 - smoothing) + (1 - t) * smoothing / (t.shape[1] - 1)

    def zeroed(self, values: Tensor) -> Tensor:
        """Return ``values`` with 0 in the ignored rows."""
        if self.kept is None:
            return values
        return torch.where(self.kept.view(-1, *(1 for _ in values.shape[1:])), values, 0)

    def kept_rows(self) -> Tensor | int:
        """Return the number of rows that are not ignored, or 1 if every row is ignored."""
        return len(self.logits) if self.kept is None else self.kept.sum().clamp_min(1)

    def mean(self, values: Tensor) -> Tensor:
        """Return the mean over the rows that are not ignored, or 0 if every row is ignored."""
        if self.kept is None:
            return values.mean(0)
        return self.zeroed(values).sum(0) / self.kept_rows()


def precise(values: Tensor) -> Tensor:
    """Return ``values`` in float32, or in float64 if they are in float64 already."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def on_host(values: Tensor) -> Any:
    """Return the values as a NumPy array, or None if they are on a GPU or are being compiled."""
    if torch.compiler.is_compiling() or values.device.type != "cpu":
        return None
    try:
        return values.detach().numpy()
    except RuntimeError:  # under vmap or tracing, a tensor has no values
        return None


def as_rows(values: Tensor) -> Tensor:
    """Reshape (K,), (N, K) or (N, K, ...) values into rows with a column for each of K classes."""
    if values.ndim > 2:
        values = values.movedim(1, -1)
    return values if values.ndim == 2 else values.reshape(-1, values.shape[-1])


def checked(logits: Tensor, labels: Tensor, ignore_index: int, trusted: bool = False) -> Batch:
    """Return the inputs as a `Batch`, or raise a `ValueError` that says what is wrong with them.

    ``trusted`` promises that the values are valid and no row is ignored, which skips those checks.
    """
    shape = _checked_shape(logits, labels)
    rows = precise(as_rows(logits))
    if labels.is_floating_point():
        probabilities = as_rows(labels).to(rows.dtype)
        if not trusted:
            _check_probabilities(probabilities)
        return Batch(rows, probabilities, None, shape)
    flat = labels.reshape(-1).long()
    if trusted or _none_is_ignored(flat, rows.shape[1], ignore_index):
        return Batch(rows, flat, None, shape)
    kept = flat != ignore_index
    return Batch(torch.where(kept[:, None], rows, 0), flat * kept, kept, shape)


def _checked_shape(logits: Tensor, labels: Tensor) -> torch.Size:
    """Check the types and shapes, and return the logits' shape without the classes."""
    for name, given in (("logits", logits), ("labels", labels)):
        if not isinstance(given, Tensor):
            raise ValueError(f"{name} must be a tensor, not {type(given).__name__}")
    if not logits.is_floating_point():
        raise ValueError(f"logits must be floating-point, not {logits.dtype}; are they the labels?")
    if logits.device != labels.device:
        raise ValueError(f"the logits are on {logits.device}, but the labels on {labels.device}")
    if logits.ndim == 0 or logits.numel() == 0:
        raise ValueError(f"logits must have rows and classes, not the shape {tuple(logits.shape)}")
    class_dim = min(1, logits.ndim - 1)
    if logits.shape[class_dim] < 2:
        raise ValueError(
            f"logits of shape {tuple(logits.shape)} have one class. For a binary task's single "
            "logit z, pass torch.cat([torch.zeros_like(z), z], 1)."
        )
    before, after = logits.shape[:class_dim], logits.shape[2:]
    shape = torch.Size([*before, *after])
    if labels.is_floating_point() and labels.shape == logits.shape:
        return shape
    if labels.dtype in INTEGERS and labels.shape in (shape, (*before, 1, *after)):
        return shape
    raise ValueError(
        f"logits of shape {tuple(logits.shape)}, whose classes are dimension {class_dim}, take "
        f"integer labels of shape {tuple(shape)} or floating-point probabilities of their own "
        f"shape, but the labels are {labels.dtype} of shape {tuple(labels.shape)}"
    )


def _none_is_ignored(labels: Tensor, classes: int, ignore_index: int) -> bool:
    """Return True if the labels can be read and none is ignored. Refuse a label out of range."""
    values = on_host(labels)
    if values is None:
        return False
    ignored = values == ignore_index
    wrong = ((values < 0) | (values >= classes)) & ~ignored
    if wrong.any():
        raise ValueError(
            f"the label {values[wrong][0]} is out of range: with {classes} classes, labels run "
            f"from 0 to {classes - 1}, and {ignore_index} is ignored (see ignore_index)"
        )
    return not ignored.any()


def _check_probabilities(targets: Tensor) -> None:
    """Refuse labels that are not probabilities, if their values can be read."""
    values = on_host(targets)
    if values is None:
        return
    valid = (values >= 0).all(1) & (abs(values.sum(1) - 1) <= 0.02)  # allows for half precision
    if not valid.all():
        row = values[valid.argmin()]
        raise ValueError(
            "floating-point labels are probabilities, which are at least 0 and sum to 1, but row "
            f"{valid.argmin()} runs from {row.min():g} to {row.max():g} and sums to {row.sum():g}"
        )
