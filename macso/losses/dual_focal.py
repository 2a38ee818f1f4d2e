"""Dual focal loss (Tao et al., 2023)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import NonNegative, TaskLoss, TaskOptions, at_label, constant, power
from macso.losses.inputs import Batch


class DualFocalLoss(TaskLoss):
    """Focal loss that also considers the class ranked just below the label.

    The formula is::

        -(1 - p_y + q)^gamma log p_y

    p is the softmax of the logits, and y is the label. q is the largest probability below p_y, or 0
    if there is none. The labels must be class indices, not probabilities.

    Paper: Tao et al. (2023), "Dual Focal Loss for Calibration".

    Args:
        gamma: the focusing exponent, at least 0.
        **options: ``weight``, ``reduction`` and ``ignore_index``, as in
            `torch.nn.CrossEntropyLoss`.

    Returns:
        Called as ``loss(logits, labels)``, it returns the mean over the batch as a scalar tensor,
        unless ``reduction`` asks for the sum or for each row's value.

    Example:
        >>> import torch
        >>> from macso.losses import DualFocalLoss
        >>> logits = torch.tensor([[0.8, 0.2]]).log()
        >>> DualFocalLoss(gamma=2)(logits, torch.tensor([0]))  # -(0.2 + 0.2)^2 log 0.8
        tensor(0.0357)
    """

    takes_probabilities = False

    def __init__(self, gamma: NonNegative = 5.0, **options: Unpack[TaskOptions]) -> None:
        super().__init__(**options)
        self.gamma = constant("gamma", gamma)

    def per_row(self, batch: Batch) -> Tensor:
        log_p = batch.logits.log_softmax(1)
        p = log_p.exp()
        p_y = at_label(p, batch.labels)
        q = (p * (p < p_y[:, None])).amax(1)
        return self.weighted(-power(1 - p_y + q, self.gamma) * at_label(log_p, batch.labels), batch)
