"""Focal loss (Lin et al., 2017)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import NonNegative, TaskLoss, TaskOptions, constant, power
from macso.losses.inputs import Batch


class FocalLoss(TaskLoss):
    """Focal loss: cross-entropy that gives less weight to confident, correct predictions.

    The formula is::

        -(1 - p_y)^gamma log p_y

    p is the softmax of the logits, and y is the label. If the labels are probabilities, the loss is
    the expected value of the formula under them.

    Paper: Lin et al. (2017), "Focal Loss for Dense Object Detection".

    Args:
        gamma: the focusing exponent, at least 0. With 0, the loss is cross-entropy.
        **options: ``weight``, ``reduction`` and ``ignore_index``, as in
            `torch.nn.CrossEntropyLoss`.

    Returns:
        Called as ``loss(logits, labels)``, it returns the mean over the batch as a scalar tensor,
        unless ``reduction`` asks for the sum or for each row's value.

    Example:
        >>> import torch
        >>> from macso.losses import FocalLoss
        >>> logits = torch.tensor([[0.8, 0.2]]).log()
        >>> FocalLoss(gamma=2)(logits, torch.tensor([0]))  # -0.2^2 log 0.8
        tensor(0.0089)
    """

    def __init__(self, gamma: NonNegative = 1.0, **options: Unpack[TaskOptions]) -> None:
        super().__init__(**options)
        self.gamma = constant("gamma", gamma)

    def per_row(self, batch: Batch) -> Tensor:
        return self.expected(lambda log_p: -(power(1 - log_p.exp(), self.gamma) * log_p), batch)
