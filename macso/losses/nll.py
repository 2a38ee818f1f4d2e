"""Cross-entropy, the baseline that the other losses are compared with."""

import torch
from torch import Tensor

from macso.losses.base import TaskLoss
from macso.losses.inputs import Batch


class NLLLoss(TaskLoss):
    """Cross-entropy, which is the negative log-likelihood (NLL) of the labels.

    The formula is::

        -log p_y

    p is the softmax of the logits, and y is the label. Unlike `torch.nn.NLLLoss`, this loss takes
    logits, not log-probabilities.

    Args:
        weight, reduction, ignore_index: keyword arguments, as in `torch.nn.CrossEntropyLoss`.

    Returns:
        Called as ``loss(logits, labels)``, it returns the mean over the batch as a scalar tensor,
        unless ``reduction`` asks for the sum or for each row's value.

    Example:
        >>> import torch
        >>> from macso.losses import NLLLoss
        >>> logits = torch.tensor([[0.8, 0.2]]).log()
        >>> NLLLoss()(logits, torch.tensor([0]))  # -log 0.8
        tensor(0.2231)
    """

    def per_row(self, batch: Batch) -> Tensor:
        return self.expected(torch.neg, batch)
