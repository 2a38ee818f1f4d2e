"""Class adaptive label smoothing, by an augmented Lagrangian (Liu et al., 2023)."""

from typing import Unpack

import torch
from torch import Tensor, nn

from macso.losses.base import Loss, PenaltyOptions, constant, count
from macso.losses.inputs import Batch

LOWEST, HIGHEST = 1e-6, 1e6  # of a multiplier
EPOCHS_BETWEEN_RAISES, RAISE, STIFFEST = 10, 1.2, 10


class CALSLoss(Loss):
    """A penalty on ``h_k = (max(z) - z_k - margin) / margin``, averaged over samples and classes.

    It is ``l h + r h^2 / 2`` where ``l + r h >= 0``, and ``-l^2 / (2 r)`` elsewhere, so it can be
    negative. Each class has its own l and r. Call `observe_validation` after each epoch.
    """

    def __init__(
        self, num_classes: int, margin: float = 10.0, **options: Unpack[PenaltyOptions]
    ) -> None:
        super().__init__(**options)
        classes = count("num_classes", num_classes, 2)
        self.margin = constant("margin", margin, low=1e-6)
        self.multipliers = nn.Buffer(torch.full((classes,), LOWEST))
        self.stiffness = nn.Buffer(torch.ones(classes))
        self.last_excess = nn.Buffer(torch.zeros(classes))
        self.epochs = nn.Buffer(torch.tensor(0))

    def _excess(self, batch: Batch) -> Tensor:
        if batch.logits.shape[1] != len(self.multipliers):
            classes = batch.logits.shape[1]
            raise ValueError(
                f"num_classes is {len(self.multipliers)}, but the logits have {classes}"
            )
        self.refuse_masked_classes(batch)
        return (batch.logits.amax(1, keepdim=True) - batch.logits - self.margin) / self.margin

    @torch.no_grad()
    def observe_validation(self, logits: Tensor, labels: Tensor) -> None:
        """Move the multipliers, and stiffen the classes whose excess does not shrink."""
        batch = self.batch(logits, labels)
        excess = self._excess(batch)
        usable = excess.isfinite().all(1)
        excess = excess[usable if batch.kept is None else usable & batch.kept]
        if not len(excess):
            return
        moved = (self.multipliers + self.stiffness * excess).clamp(LOWEST, HIGHEST)
        self.multipliers.copy_(moved.mean(0))
        self.epochs.add_(1)
        if self.epochs % EPOCHS_BETWEEN_RAISES == 0:
            stuck = excess.mean(0) > 0.9 * self.last_excess.clamp_min(0)
            self.stiffness.mul_(torch.where(stuck, RAISE, 1)).clamp_(max=STIFFEST)
        self.last_excess.copy_(excess.mean(0))

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        # Below the kink, the parabola keeps its lowest value.
        h = self._excess(batch).clamp_min(-self.multipliers / self.stiffness)
        return batch.mean((self.multipliers * h + self.stiffness * h.square() / 2).mean(1))
