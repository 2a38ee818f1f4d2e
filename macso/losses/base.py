"""What losses share: their checks, and how a task loss weights and reduces its rows."""

import math
import warnings
from collections.abc import Callable
from numbers import Real
from typing import TypedDict

import torch
from torch import Tensor, nn

from macso.losses.inputs import Batch, checked, on_host

MASKED = -1e30  # -inf, or the lowest float that often stands for it


class PenaltyOptions(TypedDict, total=False):
    ignore_index: int


class TaskOptions(PenaltyOptions, total=False):
    weight: Tensor | None
    reduction: str


def in_range(name: str, value: float, low: float = 0, high: float = math.inf) -> float:
    if isinstance(value, Tensor) and value.numel() == 1:
        value = value.item()
    if not (isinstance(value, Real) and math.isfinite(value) and low <= value <= high):
        allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a number {allowed}, not {value!r}")
    return float(value)


def count(name: str, value: int, low: int = 1) -> int:
    if not in_range(name, value, low).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    return int(value)


def constant(name: str, value: float, low: float = 0, high: float = math.inf) -> Tensor:
    """A setting held as a tensor, so that one compiled step serves every value of a grid."""
    return nn.Buffer(torch.tensor(in_range(name, value, low, high)), persistent=False)


def at_label(values: Tensor, labels: Tensor) -> Tensor:
    """``values[i, labels[i]]`` for each row."""
    return values.gather(1, labels[:, None])[:, 0]


def power(base: Tensor, exponent: Tensor) -> Tensor:
    """``base ** exponent`` with a finite gradient at 0, which exponents below 1 otherwise lack."""
    return base.clamp_min(1e-12) ** exponent


class Loss(nn.Module):
    """Rows whose label is ``ignore_index`` count as if they were not in the batch."""

    takes_probabilities = True  # as labels; not where the formula needs one true class

    def __init__(self, *, ignore_index: int = -100) -> None:
        super().__init__()
        if not isinstance(ignore_index, int):
            raise ValueError(f"ignore_index must be an integer, not {ignore_index!r}")
        self.ignore_index = ignore_index
        self.trusted = False  # macso's own loop has checked its labels, and ignores none
        self.warned: list[str] = []

    def batch(self, logits: Tensor, labels: Tensor) -> Batch:
        batch = checked(logits, labels, self.ignore_index, self.trusted)
        if batch.soft and not self.takes_probabilities:
            raise ValueError(
                f"{type(self).__name__} is defined for one true class, not for probabilities. For "
                "mixup, take the weighted mean of its values on the two sets of labels."
            )
        return batch

    def refuse_masked_classes(self, batch: Batch) -> None:
        """For a formula that is infinite at a logit of -inf. An overflow is left to show itself."""
        values = None if self.trusted else on_host(batch.logits)
        if values is not None and values.min() < MASKED and values.max() < math.inf:
            raise ValueError(
                f"{type(self).__name__} is infinite at a logit of -inf, since it pulls on every "
                "class. Leave the masked classes' columns out."
            )

    def warn(self, message: str) -> None:
        """Once. A study's report repeats it."""
        if message not in self.warned:
            self.warned.append(message)
            warnings.warn(message, stacklevel=2)


class TaskLoss(Loss):
    """``weight``, one for each class, and ``reduction`` mean what they do in `cross_entropy`."""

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
        raise NotImplementedError

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        return self.reduced(self.per_row(batch), batch)

    def _weights_for(self, batch: Batch) -> Tensor:
        assert self.class_weights is not None
        if len(self.class_weights) != batch.logits.shape[1]:
            classes = batch.logits.shape[1]
            raise ValueError(f"weight has {len(self.class_weights)} values, for {classes} classes")
        return self.class_weights.to(batch.logits)

    def weighted(self, values: Tensor, batch: Batch) -> Tensor:
        """A value for each row, times its label's weight."""
        if self.class_weights is None:
            return values
        weights = self._weights_for(batch)
        return values * ((batch.labels * weights).sum(1) if batch.soft else weights[batch.labels])

    def expected(
        self, term: Callable[[Tensor], Tensor], batch: Batch, targets: Tensor | None = None
    ) -> Tensor:
        """``sum_k weight_k t_k term(log p_k)``, where t is the labels unless it is given."""
        log_p = batch.logits.log_softmax(1)
        if targets is None and not batch.soft:
            return self.weighted(term(at_label(log_p, batch.labels)), batch)
        t = batch.labels if targets is None else targets
        log_p = log_p.masked_fill((t == 0) & log_p.isneginf(), 0)  # or else 0 * inf is NaN
        if self.class_weights is not None:
            t = t * self._weights_for(batch)
        return (t * term(log_p)).sum(1)

    def reduced(self, values: Tensor, batch: Batch) -> Tensor:
        if self.reduction == "none":
            return batch.zeroed(values).view(batch.shape)
        if self.reduction == "sum":
            return batch.zeroed(values).sum()
        if self.class_weights is None or batch.soft:
            return batch.mean(values)
        total = batch.zeroed(self._weights_for(batch)[batch.labels]).sum()
        return batch.zeroed(values).sum() / torch.where(total > 0, total, 1)
