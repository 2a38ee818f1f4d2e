"""The Brier score as a loss (Brier, 1950)."""

from torch import Tensor

from macso.losses.base import TaskLoss
from macso.losses.inputs import Batch


class BrierLoss(TaskLoss):
    """The Brier score: the squared distance between the prediction and the label.

    The formula is::

        sum_k (p_k - y_k)^2

    p is the softmax of the logits, and y is the one-hot label.

    Paper: Brier (1950), "Verification of Forecasts Expressed in Terms of Probability".

    Args:
        weight, reduction, ignore_index: keyword arguments, as in `torch.nn.CrossEntropyLoss`.

    Returns:
        Called as ``loss(logits, labels)``, it returns the mean over the batch as a scalar tensor,
        unless ``reduction`` asks for the sum or for each row's value.

    Example:
        >>> import torch
        >>> from macso.losses import BrierLoss
        >>> logits = torch.tensor([[0.8, 0.2]]).log()
        >>> BrierLoss()(logits, torch.tensor([0]))  # 0.2^2 + 0.2^2
        tensor(0.0800)
    """

    def per_row(self, batch: Batch) -> Tensor:
        return self.weighted((batch.logits.softmax(1) - batch.targets()).square().sum(1), batch)
