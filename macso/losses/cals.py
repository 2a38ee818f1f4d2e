"""Class adaptive label smoothing, by an augmented Lagrangian (Liu et al., 2023)."""

from typing import Unpack

import torch
from torch import Tensor, nn

from macso.losses.base import Loss, PenaltyOptions, Positive, constant, count
from macso.losses.inputs import Batch

MIN_MULTIPLIER, MAX_MULTIPLIER = 1e-6, 1e6
EPOCHS_BETWEEN_RAISES, RAISE_FACTOR, MAX_STIFFNESS = 10, 1.2, 10


class CALSLoss(Loss):
    """Class adaptive label smoothing (CALS): a margin penalty with a weight for each class.

    The formula is::

        l_k h_k + r_k h_k^2 / 2    if l_k + r_k h_k >= 0
        -l_k^2 / (2 r_k)           otherwise
        with h_k = (max(z) - z_k - margin) / margin

    z is a sample's logits. The penalty is the mean over samples and classes, and can be negative.
    It is an augmented Lagrangian, with a multiplier l and a stiffness r for each class. No logit
    may be -inf, because the value would be infinite.

    Call `observe_validation` after each epoch, or l and r never adapt.

    Paper: Liu et al. (2023), "Class Adaptive Network Calibration".

    Args:
        num_classes: the number of classes.
        margin: the largest gap between logits that is not penalised, above 0.
        **options: ``ignore_index``, the label of the rows that are left out (-100).

    Returns:
        Called as ``penalty(logits, labels)``, it returns a scalar tensor. Multiply that by a
        weight, and add it to a task loss.

    Example:
        >>> import torch
        >>> from macso.losses import CALSLoss
        >>> logits = torch.tensor([[3.0, 0.0]])
        >>> penalty = CALSLoss(num_classes=2, margin=2)
        >>> penalty(logits, torch.tensor([0]))  # l is nearly 0 and r is 1: (0 + 0.5^2 / 2) / 2
        tensor(0.0625)
    """

    def __init__(
        self, num_classes: int, margin: Positive = 10.0, **options: Unpack[PenaltyOptions]
    ) -> None:
        super().__init__(**options)
        classes = count("num_classes", num_classes, 2)
        self.margin = constant("margin", margin, low=1e-6)
        self.multipliers = nn.Buffer(torch.full((classes,), MIN_MULTIPLIER))
        self.stiffness = nn.Buffer(torch.ones(classes))
        self.last_excess = nn.Buffer(torch.zeros(classes))
        self.epochs = nn.Buffer(torch.tensor(0))

    def _excess(self, batch: Batch) -> Tensor:
        """Return h: how far each logit's gap exceeds the margin, in units of the margin."""
        expected, found = len(self.multipliers), batch.logits.shape[1]
        if found != expected:
            raise ValueError(f"num_classes is {expected}, but the logits have {found}")
        self.refuse_masked_classes(batch)
        return (batch.logits.amax(1, keepdim=True) - batch.logits - self.margin) / self.margin

    @torch.no_grad()
    def observe_validation(self, logits: Tensor, labels: Tensor) -> None:
        """Adapt the multipliers and the stiffness to the logits on the validation set.

        Every tenth epoch, the stiffness rises for each class whose excess h has not shrunk. Rows
        whose logits overflowed are left out.
        """
        batch = self.batch(logits, labels)
        excess = self._excess(batch)
        usable = excess.isfinite().all(1)
        excess = excess[usable if batch.kept is None else usable & batch.kept]
        if not len(excess):
            return
        moved = (self.multipliers + self.stiffness * excess).clamp(MIN_MULTIPLIER, MAX_MULTIPLIER)
        self.multipliers.copy_(moved.mean(0))
        self.epochs.add_(1)
        if self.epochs % EPOCHS_BETWEEN_RAISES == 0:
            stuck = excess.mean(0) > 0.9 * self.last_excess.clamp_min(0)
            self.stiffness.mul_(torch.where(stuck, RAISE_FACTOR, 1)).clamp_(max=MAX_STIFFNESS)
        self.last_excess.copy_(excess.mean(0))

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        # The parabola is lowest at h = -l / r, so clamping h there gives the formula's second case.
        h = self._excess(batch).clamp_min(-self.multipliers / self.stiffness)
        return batch.mean((self.multipliers * h + self.stiffness * h.square() / 2).mean(1))
