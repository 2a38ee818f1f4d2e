"""Margin-based label smoothing (Liu et al., 2022)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import Loss, PenaltyOptions, constant


class MbLSLoss(Loss):
    """The penalty ``relu(max(z) - z_k - margin)``, averaged over samples and classes."""

    def __init__(self, margin: float = 10.0, **options: Unpack[PenaltyOptions]) -> None:
        super().__init__(**options)
        self.margin = constant("margin", margin)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        self.refuse_masked_classes(batch)
        gaps = batch.logits.amax(1, keepdim=True) - batch.logits
        # A mean over classes, not a sum: the published weight of 0.1 assumes it.
        return batch.mean((gaps - self.margin).relu().mean(1))
