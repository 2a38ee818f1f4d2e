"""Adaptive and conditional label smoothing (Park et al., 2023)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import Loss, NonNegative, PenaltyOptions, constant


class ACLSLoss(Loss):
    """Adaptive and conditional label smoothing (ACLS): a squared penalty beyond a margin.

    The formula is::

        relu(max(z) - margin)^2 + 0.1 mean_k relu(max(z) - z_k - margin)^2

    z is a sample's logits. The second term is a mean over the classes below the top class, and its
    gradient moves only their logits. The penalty is the mean over the samples. No logit may be
    -inf, because the value would be infinite.

    Paper: Park et al. (2023), "ACLS: Adaptive and Conditional Label Smoothing for Network
    Calibration".

    Args:
        margin: the largest logit, and the largest gap, that is not penalised. It is at least 0.
        **options: ``ignore_index``, the label of the rows that are left out (-100).

    Returns:
        Called as ``penalty(logits, labels)``, it returns a scalar tensor. Multiply that by a
        weight, and add it to a task loss.

    Example:
        >>> import torch
        >>> from macso.losses import ACLSLoss
        >>> logits = torch.tensor([[3.0, 0.0]])
        >>> ACLSLoss(margin=1)(logits, torch.tensor([0]))  # 2^2 + 0.1 * 2^2
        tensor(4.4000)
    """

    def __init__(self, margin: NonNegative = 10.0, **options: Unpack[PenaltyOptions]) -> None:
        super().__init__(**options)
        self.margin = constant("margin", margin)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        self.refuse_masked_classes(batch)
        z = batch.logits
        top = z.amax(1)
        others = (top.detach()[:, None] - z - self.margin).relu().square().sum(1) / (z.shape[1] - 1)
        return batch.mean((top - self.margin).relu().square() + 0.1 * others)
