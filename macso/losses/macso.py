"""Multiclass alignment of confidences and softened target occurrences."""

import torch
from torch import Tensor, nn

from macso.losses.base import constant, one_hot, precise
from macso.losses.targets import GradualTargets


def _centred(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """``x`` less its mean, and the squared norm of that."""
    mean = x.mean(dim, keepdim=True)
    centred = x - mean
    square = (centred * centred).sum(dim, keepdim=True)
    # The floor is a hundredth of |x|^2. With the usual `+ 1e-8`, a flat column (an absent class, a
    # zero-initialised head) has a gradient millions of times that of cross-entropy.
    floor = 0.01 * (square.detach() + x.shape[dim] * mean.detach().square()) + 1e-12
    return centred, square.clamp_min(floor).squeeze(dim)


def _uncorrelated(probs: Tensor, targets: Tensor, dim: int) -> Tensor:
    (p, p_square), (t, t_square) = _centred(probs, dim), _centred(targets, dim)
    return 1 - (p * t).sum(dim) * p_square.rsqrt() * t_square.rsqrt()


def correlation_loss(probs: Tensor, targets: Tensor) -> Tensor:
    """``mean_j (1 - corr(probs[:, j], targets[:, j]))``; the targets carry no gradient.

    The correlation is Pearson's wherever a column's spread is at least a tenth of its size, and
    fades to 0 for a constant column.
    """
    return _uncorrelated(precise(probs), precise(targets.detach()), dim=0).mean()


def _column_kl(logits: Tensor, targets: Tensor) -> Tensor:
    # An empty target column stays 0, and so adds nothing.
    t = targets / targets.sum(0).clamp_min(1e-30)
    return (torch.xlogy(t, t) - t * logits.log_softmax(1).log_softmax(0)).sum(0)


# From logits z, their softmax p and targets t to a vector whose mean is the penalty.
DISTANCES = {
    "correlation": lambda z, p, t: _uncorrelated(p, t, dim=0),
    "mean": lambda z, p, t: (p - t).mean(0).abs(),
    "kl": lambda z, p, t: _column_kl(z, t),
    "sample-correlation": lambda z, p, t: _uncorrelated(p, t, dim=1).mean(0, keepdim=True),
}


class MACSOLoss(nn.Module):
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
    ) -> None:
        super().__init__()
        if targets not in ("gradual", "smoothed", "hard"):
            raise ValueError(f"targets must be 'gradual', 'smoothed' or 'hard', not {targets!r}")
        if distance not in DISTANCES:
            raise ValueError(f"distance must be one of {list(DISTANCES)}, not {distance!r}")
        self.distance = distance
        self.smoothing = constant(smoothing if targets == "smoothed" else 0)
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
        z = precise(logits)
        p = z.softmax(1)
        if self.gradual is None:
            targets = one_hot(labels, p, self.smoothing)
        else:
            targets = self.gradual(p.detach(), labels, indices, previous)
        return DISTANCES[self.distance](z, p, targets)

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        indices: Tensor | None = None,
        previous: Tensor | None = None,
    ) -> Tensor:
        return self.per_class(logits, labels, indices, previous).mean()
