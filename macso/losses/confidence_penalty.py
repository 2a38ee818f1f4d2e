"""The confidence penalty (Pereyra et al., 2017)."""

import math

from torch import Tensor

from macso.losses.base import Loss


class ConfidencePenaltyLoss(Loss):
    """A penalty on confident predictions: how far their entropy is below the largest entropy.

    The formula is::

        log K - H(p),  with H(p) = -sum_k p_k log p_k

    p is a sample's softmax, and K is the number of classes. The penalty is the mean over the
    samples. Some other implementations take a mean over the classes in place of the sum.

    Paper: Pereyra et al. (2017), "Regularizing Neural Networks by Penalizing Confident Output
    Distributions".

    Args:
        ignore_index: the label of the rows that are left out (-100).

    Returns:
        Called as ``penalty(logits, labels)``, it returns a scalar tensor. Multiply that by a
        weight, and add it to a task loss.

    Example:
        >>> import torch
        >>> from macso.losses import ConfidencePenaltyLoss
        >>> logits = torch.tensor([[0.8, 0.2]]).log()
        >>> ConfidencePenaltyLoss()(logits, torch.tensor([0]))  # log 2 - 0.5004
        tensor(0.1927)
    """

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        log_p = batch.logits.log_softmax(1)
        entropy = -(log_p.exp() * log_p.masked_fill(log_p.isneginf(), 0)).sum(1)
        return batch.mean(math.log(log_p.shape[1]) - entropy)
