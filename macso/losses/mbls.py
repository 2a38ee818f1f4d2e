"""Margin-based label smoothing (Liu et al., 2022)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import Loss, NonNegative, PenaltyOptions, constant


class MbLSLoss(Loss):
    """Margin-based label smoothing (MbLS): a penalty on logits far below the largest logit.

    The formula is::

        mean_k relu(max(z) - z_k - margin)

    z is a sample's logits. The penalty is the mean over the samples. No logit may be -inf, because
    the value would be infinite.

    Paper: Liu et al. (2022), "The Devil is in the Margin: Margin-based Label Smoothing for Network
    Calibration".

    Args:
        margin: the largest gap between logits that is not penalised, at least 0.
        **options: ``ignore_index``, the label of the rows that are left out (-100).

    Returns:
        Called as ``penalty(logits, labels)``, it returns a scalar tensor. Multiply that by a
        weight, and add it to a task loss.

    Example:
        >>> import torch
        >>> from macso.losses import MbLSLoss
        >>> logits = torch.tensor([[3.0, 0.0]])
        >>> MbLSLoss(margin=2)(logits, torch.tensor([0]))  # (0 + 1) / 2
        tensor(0.5000)
    """

    def __init__(self, margin: NonNegative = 10.0, **options: Unpack[PenaltyOptions]) -> None:
        super().__init__(**options)
        self.margin = constant("margin", margin)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        self.refuse_masked_classes(batch)
        gaps = batch.logits.amax(1, keepdim=True) - batch.logits
        # A mean over classes, not a sum: the published weight of 0.1 assumes it.
        return batch.mean((gaps - self.margin).relu().mean(1))
