"""The base classes of all losses, and the checks of their settings.

A penalty derives from `Loss`, and writes `forward`. A task loss derives from `TaskLoss` and writes
`per_row`, so that class weights and reductions work for it as they do for cross-entropy.
"""

import math
import warnings
from collections.abc import Callable
from numbers import Real
from typing import TypeAlias, TypedDict

import torch
from torch import Tensor, nn

from macso.losses.inputs import Batch, checked, on_host

MASKED = -1e30  # a logit below this is -inf, or the lowest float, which often stands for -inf

# Annotate a loss's settings with these types. `macso.config.signatures` reads the annotations, so
# that a study refuses a value out of range before it trains. A share runs from 0 to 1.
NonNegative: TypeAlias = float
Positive: TypeAlias = float
Share: TypeAlias = float


class PenaltyOptions(TypedDict, total=False):
    """The keyword arguments that every loss takes."""

    ignore_index: int


class TaskOptions(PenaltyOptions, total=False):
    """The keyword arguments that every task loss takes."""

    weight: Tensor | None
    reduction: str


def in_range(name: str, value: float, low: float = 0, high: float = math.inf) -> float:
    """Return a setting as a float, or raise a `ValueError` if it is not a number in the range."""
    if isinstance(value, Tensor) and value.numel() == 1:
        value = value.item()
    if not (isinstance(value, Real) and math.isfinite(value) and low <= value <= high):
        allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a number {allowed}, not {value!r}")
    return float(value)


def count(name: str, value: int, low: int = 1) -> int:
    """Return a setting as an int, or raise a `ValueError` if it is fractional or below ``low``."""
    if not in_range(name, value, low).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    return int(value)


def constant(name: str, value: float, low: float = 0, high: float = math.inf) -> Tensor:
    """Return a checked setting as a buffer, so that one compiled step serves all of its values."""
    return nn.Buffer(torch.tensor(in_range(name, value, low, high)), persistent=False)


def at_label(values: Tensor, labels: Tensor) -> Tensor:
    """Return ``values[i, labels[i]]`` for each row i."""
    return values.gather(1, labels[:, None])[:, 0]


def power(base: Tensor, exponent: Tensor) -> Tensor:
    """Return ``base ** exponent``, with a finite gradient at 0 even for an exponent below 1."""
    return base.clamp_min(1e-12) ** exponent


class Loss(nn.Module):
    """The base of all losses. A row whose label is ``ignore_index`` is left out of the batch."""

    takes_probabilities = True  # False if the formula needs one true class as each label

    def __init__(self, *, ignore_index: int = -100) -> None:
        super().__init__()
        if not isinstance(ignore_index, int):
            raise ValueError(f"ignore_index must be an integer, not {ignore_index!r}")
        self.ignore_index = ignore_index
        # macso's own loop sets this to skip the checks of values: its labels are valid, and none of
        # them is ignored.
        self.trusted = False
        self.warned: list[str] = []

    def batch(self, logits: Tensor, labels: Tensor) -> Batch:
        """Check the inputs, and return them as rows."""
        batch = checked(logits, labels, self.ignore_index, self.trusted)
        if batch.soft and not self.takes_probabilities:
            raise ValueError(
                f"{type(self).__name__} is defined for one true class, not for probabilities. For "
                "mixup, take the weighted mean of its values on the two sets of labels."
            )
        return batch

    def refuse_masked_classes(self, batch: Batch) -> None:
        """Raise a `ValueError` if a logit is -inf. Call this if the formula is infinite there.

        Logits that also hold +inf have overflowed. They pass, so that the loss shows the overflow.
        """
        values = None if self.trusted else on_host(batch.logits)
        if values is not None and values.min() < MASKED and values.max() < math.inf:
            raise ValueError(
                f"{type(self).__name__} is infinite at a logit of -inf, because every class adds "
                "to it. Remove the columns of the masked classes."
            )

    def warn(self, message: str) -> None:
        """Issue a warning, unless this loss has issued it before. A study's report repeats it."""
        if message not in self.warned:
            self.warned.append(message)
            warnings.warn(message, stacklevel=2)


class TaskLoss(Loss):
    """The base of the task losses. ``weight`` and ``reduction`` work as in `cross_entropy`."""

    def __init__(
        self, *, weight: Tensor | None = None, reduction: str = "mean", ignore_index: int = -100
    ) -> None:
        super().__init__(ignore_index=ignore_index)
        if reduction not in ("mean", "sum", "none"):
            raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
        self.reduction = reduction
        if weight is not None:
            weight = torch.as_tensor(weight).detach()
            if weight.ndim != 1 or not (weight.isfinite() & (weight >= 0)).all():
                raise ValueError(f"weight must be a number of at least 0 for each class: {weight}")
        self.class_weights: Tensor | None
        self.register_buffer("class_weights", weight, persistent=False)

    def per_row(self, batch: Batch) -> Tensor:
        """Return the loss of each row, with the class weights applied."""
        raise NotImplementedError

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        return self.reduced(self.per_row(batch), batch)

    def _weights_for(self, batch: Batch) -> Tensor:
        """Return the class weights, on the device and in the dtype of the batch's logits."""
        assert self.class_weights is not None
        classes = batch.logits.shape[1]
        if len(self.class_weights) != classes:
            raise ValueError(f"weight has {len(self.class_weights)} values, for {classes} classes")
        return self.class_weights.to(batch.logits)

    def weighted(self, values: Tensor, batch: Batch) -> Tensor:
        """Return each row's value times the class weight of its label."""
        if self.class_weights is None:
            return values
        weights = self._weights_for(batch)
        return values * ((batch.labels * weights).sum(1) if batch.soft else weights[batch.labels])

    def expected(
        self, term: Callable[[Tensor], Tensor], batch: Batch, targets: Tensor | None = None
    ) -> Tensor:
        """Return ``sum_k weight_k t_k term(log p_k)`` for each row.

        t is ``targets`` if they are given, and otherwise the batch's labels.
        """
        log_p = batch.logits.log_softmax(1)
        if targets is None and not batch.soft:
            return self.weighted(term(at_label(log_p, batch.labels)), batch)
        t = batch.labels if targets is None else targets
        log_p = log_p.masked_fill((t == 0) & log_p.isneginf(), 0)  # 0 * inf would be NaN
        if self.class_weights is not None:
            t = t * self._weights_for(batch)
        return (t * term(log_p)).sum(1)

    def reduced(self, values: Tensor, batch: Batch) -> Tensor:
        """Apply ``reduction`` to the rows' values. As in torch, a mean divides by the weights."""
        if self.reduction == "none":
            return batch.zeroed(values).view(batch.shape)
        if self.reduction == "sum":
            return batch.zeroed(values).sum()
        if self.class_weights is None or batch.soft:
            return batch.mean(values)
        total = batch.zeroed(self._weights_for(batch)[batch.labels]).sum()
        return batch.zeroed(values).sum() / torch.where(total > 0, total, 1)
