"""Adaptive and conditional label smoothing (Park et al., 2023)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import Loss, PenaltyOptions, constant


class ACLSLoss(Loss):
    """The penalty ``relu(max(z) - margin)^2 + 0.1 mean_k relu(max(z) - z_k - margin)^2``.

    The second term is a mean over the classes below the top one, and moves only those.
    """

    def __init__(self, margin: float = 10.0, **options: Unpack[PenaltyOptions]) -> None:
        super().__init__(**options)
        self.margin = constant("margin", margin)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        self.refuse_masked_classes(batch)
        z = batch.logits
        top = z.amax(1)
        others = (top.detach()[:, None] - z - self.margin).relu().square().sum(1) / (z.shape[1] - 1)
        return batch.mean((top - self.margin).relu().square() + 0.1 * others)
