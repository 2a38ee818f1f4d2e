"""MACSO: multiclass alignment of confidences and softened target occurrences."""

import warnings
from typing import Literal, Unpack

import torch
from torch import Tensor

from macso.losses.base import Loss, PenaltyOptions, Share, constant
from macso.losses.inputs import Batch, precise
from macso.losses.targets import GradualTargets

FEWEST_ROWS = 3  # two points always lie on a line, so their correlation is 1 or -1
TOO_FEW = (
    "a correlation across batches of 1 or 2 rows is constant, so MACSO does nothing. Gradient "
    "accumulation does not help: use batches of 16 or more, or concatenate several batches' logits"
)


def _centred(x: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return ``x`` minus the mean of each column, and the squared norm of each centred column."""
    mean = batch.mean(x)
    centred = batch.zeroed(x - mean)
    square = (centred * centred).sum(0)
    # The squared norm is kept above a hundredth of |x|^2. A column is flat if its class is absent,
    # or if the network's head starts at zero. With the usual `+ 1e-8`, the gradient of such a
    # column would be millions of times the gradient of cross-entropy.
    floor = 0.01 * (square.detach() + batch.kept_rows() * mean.detach().square()) + 1e-12
    return centred, square.clamp_min(floor)


def _correlation(probs: Tensor, targets: Tensor, batch: Batch | None = None) -> Tensor:
    """Return the correlation of each pair of columns, leaving out the rows that are ignored."""
    if batch is None:
        batch = Batch(probs, targets, None, probs.shape[:1])
    (p, p_square), (t, t_square) = _centred(probs, batch), _centred(targets, batch)
    return (p * t).sum(0) * p_square.rsqrt() * t_square.rsqrt()


def correlation_loss(probs: Tensor, targets: Tensor) -> Tensor:
    """Return one minus the mean correlation between the columns of probabilities and targets.

    The formula is::

        mean_j (1 - corr(probs[:, j], targets[:, j]))

    This is the pure function beneath `MACSOLoss`. The correlation is Pearson's wherever a column's
    standard deviation is at least a tenth of its root mean square. Below that it fades, and a
    constant column has a correlation of 0.

    Args:
        probs: the predicted probabilities, with a row for each sample and a column for each class.
        targets: one-hot or softened labels, of the same shape. No gradient flows into them.

    Returns:
        A scalar tensor from 0 to 2, in float32 or better.

    Example:
        >>> import torch
        >>> from macso.losses import correlation_loss
        >>> probs = torch.tensor([[0.8, 0.2], [0.4, 0.6], [0.6, 0.4], [0.2, 0.8]])
        >>> targets = torch.eye(2)[[0, 1, 0, 1]]
        >>> correlation_loss(probs, targets)  # both correlations are 2 / sqrt(5)
        tensor(0.1056)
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
    """Return one minus the correlation for each class, or zeros if every row is ignored."""
    terms = 1 - _correlation(probs, targets, batch)
    return terms if batch.kept is None else terms * batch.kept.any()


def _mean_gap(batch: Batch, probs: Tensor, targets: Tensor) -> Tensor:
    """Return the gap between the mean probability and the mean target of each class."""
    return batch.mean(probs - targets).abs()


def _column_kl(batch: Batch, _probs: Tensor, targets: Tensor) -> Tensor:
    """Return each class's KL divergence, between columns that are normalised over the batch."""
    targets, log_p = batch.zeroed(targets), batch.logits.log_softmax(1)
    t = targets / targets.sum(0).clamp_min(1e-30)  # an empty column stays 0, and so adds nothing
    log_zero = torch.finfo(log_p.dtype).min / 2  # it is finite, so that 0 times it is not NaN
    if batch.kept is not None:
        log_p = torch.where(batch.kept[:, None], log_p, log_zero)
    return (torch.xlogy(t, t) - t * log_p.clamp_min(log_zero).log_softmax(0)).sum(0)


def _sample_correlation(batch: Batch, probs: Tensor, targets: Tensor) -> Tensor:
    """Return one minus the mean correlation of the rows, as a vector of one element."""
    return batch.mean(1 - _correlation(probs.T, targets.T))[None]


# Each function takes a batch, its softmax and its targets. The mean of its result is the penalty.
DISTANCES = {
    "correlation": _class_correlation,
    "mean": _mean_gap,
    "kl": _column_kl,
    "sample-correlation": _sample_correlation,
}


class MACSOLoss(Loss):
    """A penalty that rewards correlation between each class's probabilities and its targets.

    The formula is::

        mean_j (1 - corr(p[:, j], t[:, j])),  with t = (1 - a) y + a p'

    p is the softmax of the logits, y is the one-hot label, and p' is the sample's prediction in the
    previous epoch. In a sample's first epoch, t is y. The correlation is taken across the batch, as
    in `correlation_loss`. It ignores scale and shift, so the penalty needs a task loss.

    Move the penalty to your device, and call `set_epoch` before each epoch. In eval mode it stores
    no predictions.

    Paper: "Multiclass Alignment of Confidences and Softened Target Occurrences for Train-time
    Calibration", submitted to ICLR 2024.

    Args:
        num_samples: the number of samples in the training set.
        num_classes: the number of classes.
        epochs: the number of epochs that training will take.
        alpha_max: the share of the previous prediction in the last epoch's targets, from 0 to 1.
            The share rises linearly with the epoch.
        targets: ``"gradual"`` for t as above, ``"smoothed"`` for label smoothing, or ``"hard"`` for
            y. Only gradual targets take ``alpha_max`` and ``previous``.
        smoothing: the probability that the other classes share in smoothed targets, from 0 to 1.
        distance: how p is compared with t. ``"correlation"`` is the formula above. ``"mean"`` is
            the gap between the means of two columns. ``"kl"`` is the KL divergence between columns
            that are normalised over the batch. ``"sample-correlation"`` correlates rows, across the
            classes.
        previous: where the previous predictions come from. With ``"table"``, the loss stores them,
            and each call needs ``indices``. With ``"model"``, pass the softmax of the previous
            epoch's network to each call as ``previous=``.
        **options: ``ignore_index``, the label of the rows that are left out (-100).

    Returns:
        Called as ``penalty(logits, labels, indices)``, it returns a scalar tensor. Multiply that by
        a weight, and add it to a task loss. ``indices`` are the indices of the batch's samples in
        the training set.

    Example:
        >>> import torch
        >>> from macso.losses import MACSOLoss
        >>> logits = torch.tensor([[0.8, 0.2], [0.4, 0.6], [0.6, 0.4], [0.2, 0.8]]).log()
        >>> labels, indices = torch.tensor([0, 1, 0, 1]), torch.arange(4)
        >>> penalty = MACSOLoss(num_samples=4, num_classes=2, epochs=10)
        >>> penalty.set_epoch(0)
        >>> penalty(logits, labels, indices)  # both correlations are 2 / sqrt(5)
        tensor(0.1056)
        >>> task_loss = torch.nn.functional.cross_entropy(logits, labels)
        >>> loss = task_loss + 5 * penalty(logits, labels, indices)
    """

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        epochs: int,
        alpha_max: Share = 0.8,
        targets: Literal["gradual", "smoothed", "hard"] = "gradual",
        smoothing: Share = 0.1,
        distance: Literal["correlation", "mean", "kl", "sample-correlation"] = "correlation",
        previous: Literal["table", "model"] = "table",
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
        """Start an epoch, counted from 0. In a process group, every process must call this."""
        if self.gradual is not None:
            self.gradual.set_epoch(epoch)

    def per_class(
        self,
        logits: Tensor,
        labels: Tensor,
        indices: Tensor | None = None,
        previous: Tensor | None = None,
    ) -> Tensor:
        """Return each class's term of the penalty, or a single term for ``sample-correlation``."""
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
