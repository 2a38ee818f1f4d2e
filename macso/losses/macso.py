"""Multiclass alignment of confidences and softened target occurrences."""

import warnings
from typing import Unpack

import torch
from torch import Tensor

from macso.losses.base import Loss, PenaltyOptions, constant
from macso.losses.inputs import Batch, precise
from macso.losses.targets import GradualTargets

FEWEST_ROWS = 3  # any one or two points lie on a line
TOO_FEW = (
    "a correlation across batches of 1 or 2 rows is constant, so MACSO does nothing. Gradient "
    "accumulation does not help: use batches of 16 or more, or concatenate several batches' logits"
)


def _centred(x: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """Each column of ``x`` less its mean, and the squared norm of that."""
    mean = batch.mean(x)
    centred = batch.zeroed(x - mean)
    square = (centred * centred).sum(0)
    # The floor is a hundredth of |x|^2. With the usual `+ 1e-8`, a flat column (an absent class, a
    # zero-initialised head) has a gradient millions of times that of cross-entropy.
    floor = 0.01 * (square.detach() + batch.kept_rows() * mean.detach().square()) + 1e-12
    return centred, square.clamp_min(floor)


def _correlation(probs: Tensor, targets: Tensor, batch: Batch | None = None) -> Tensor:
    """Of each column, over the rows that ``batch`` keeps."""
    if batch is None:
        batch = Batch(probs, targets, None, probs.shape[:1])
    (p, p_square), (t, t_square) = _centred(probs, batch), _centred(targets, batch)
    return (p * t).sum(0) * p_square.rsqrt() * t_square.rsqrt()


def correlation_loss(probs: Tensor, targets: Tensor) -> Tensor:
    """``mean_j (1 - corr(probs[:, j], targets[:, j]))``; the targets carry no gradient.

    The correlation is Pearson's wherever a column's spread is at least a tenth of its size, and
    fades to 0 for a constant column.
    """
    if probs.ndim != 2 or probs.shape != targets.shape or probs.numel() == 0:
        raise ValueError(
            "probs and targets must both have a row per sample and a column per class, not the "
            f"shapes {tuple(probs.shape)} and {tuple(targets.shape)}"
        )
    if len(probs) < FEWEST_ROWS and not torch.compiler.is_compiling():
        warnings.warn(TOO_FEW, stacklevel=2)
    return (1 - _correlation(precise(probs), precise(targets.detach()))).mean()


def _class_correlation(batch: Batch, probs: Tensor, targets: Tensor) -> Tensor:
    terms = 1 - _correlation(probs, targets, batch)
    return terms if batch.kept is None else terms * batch.kept.any()


def _mean_gap(batch: Batch, probs: Tensor, targets: Tensor) -> Tensor:
    return batch.mean(probs - targets).abs()


def _column_kl(batch: Batch, _probs: Tensor, targets: Tensor) -> Tensor:
    targets, log_p = batch.zeroed(targets), batch.logits.log_softmax(1)
    t = targets / targets.sum(0).clamp_min(1e-30)  # an empty column stays 0, and so adds nothing
    never = torch.finfo(log_p.dtype).min / 2  # finite, so that 0 times it is 0
    if batch.kept is not None:
        log_p = torch.where(batch.kept[:, None], log_p, never)
    return (torch.xlogy(t, t) - t * log_p.clamp_min(never).log_softmax(0)).sum(0)


def _sample_correlation(batch: Batch, probs: Tensor, targets: Tensor) -> Tensor:
    return batch.mean(1 - _correlation(probs.T, targets.T))[None]


# From a batch, its softmax and its targets to a vector whose mean is the penalty.
DISTANCES = {
    "correlation": _class_correlation,
    "mean": _mean_gap,
    "kl": _column_kl,
    "sample-correlation": _sample_correlation,
}


class MACSOLoss(Loss):
    """The penalty ``mean_j (1 - corr(p[:, j], t[:, j]))`` across a batch.

    Correlation ignores scale and shift, so always add it to a task loss::

        penalty = MACSOLoss(num_samples=45_000, num_classes=10, epochs=160).to(device)
        penalty.set_epoch(epoch)
        loss = task_loss + beta * penalty(logits, labels, indices)

    ``indices`` are the rows' places in the training set. Nothing is stored in eval mode.

    Args:
        alpha_max: the share of the previous prediction in the last epoch's targets.
        targets: ``gradual`` (see `GradualTargets`), ``smoothed`` by ``smoothing``, or ``hard``.
        distance: ``correlation``, ``mean``, ``kl``, or ``sample-correlation`` (across classes).
        previous: ``table`` remembers each sample's softmax; with ``model``, pass ``previous=``.
    """

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        epochs: int,
        alpha_max: float = 0.8,
        targets: str = "gradual",
        smoothing: float = 0.1,
        distance: str = "correlation",
        previous: str = "table",
        **options: Unpack[PenaltyOptions],
    ) -> None:
        super().__init__(**options)
        if targets not in ("gradual", "smoothed", "hard"):
            raise ValueError(f"targets must be 'gradual', 'smoothed' or 'hard', not {targets!r}")
        if distance not in DISTANCES:
            raise ValueError(f"distance must be one of {list(DISTANCES)}, not {distance!r}")
        if targets != "smoothed" and smoothing != 0.1:
            raise ValueError("smoothing has no effect without targets='smoothed'")
        if targets != "gradual" and (alpha_max, previous) != (0.8, "table"):
            raise ValueError("alpha_max and previous have no effect without targets='gradual'")
        self.distance = distance
        self.smoothing = constant("smoothing", smoothing, high=1) if targets == "smoothed" else None
        self.largest_batch = 0
        self.needs_previous = targets == "gradual" and previous == "model"
        self.gradual = None
        if targets == "gradual":
            self.gradual = GradualTargets(num_samples, num_classes, epochs, alpha_max, previous)

    def set_epoch(self, epoch: int) -> None:
        """Start an epoch, counted from 0."""
        if self.gradual is not None:
            self.gradual.set_epoch(epoch)

    def per_class(
        self,
        logits: Tensor,
        labels: Tensor,
        indices: Tensor | None = None,
        previous: Tensor | None = None,
    ) -> Tensor:
        """Each class's term of the penalty; one term in all for ``sample-correlation``."""
        batch = self.batch(logits, labels)
        if self.distance == "correlation" and self.training and not torch.compiler.is_compiling():
            self.largest_batch = max(self.largest_batch, len(batch.logits))
            if self.largest_batch < FEWEST_ROWS:  # an epoch's short last batch does no harm
                self.warn(TOO_FEW)
        if self.distance == "kl" and self.smoothing is not None:
            self.refuse_masked_classes(batch)
        probs = batch.logits.softmax(1)
        if self.gradual is None:
            targets = batch.targets(self.smoothing).detach()
        else:
            targets = self.gradual(batch, probs.detach(), indices, previous)
        return DISTANCES[self.distance](batch, probs, targets)

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        indices: Tensor | None = None,
        previous: Tensor | None = None,
    ) -> Tensor:
        return self.per_class(logits, labels, indices, previous).mean()
