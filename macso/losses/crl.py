"""Correctness ranking loss (Moon et al., 2020)."""

from typing import Unpack

import torch
import torch.distributed as dist
from torch import Tensor, nn

from macso.losses.base import PenaltyOptions, count
from macso.losses.memory import Memory, write_rows


class CRLLoss(Memory):
    """Correctness ranking loss (CRL): samples that were right more often should be more confident.

    The formula is::

        relu(|r_i - r_j| - sign(r_i - r_j) (c_i - c_j))

    The penalty is the mean over each row i of the batch and the next row j. c is a sample's
    confidence, its largest probability. r is the number of finished epochs in which the sample was
    classified correctly. It is scaled so that the training set's lowest count is 0, and a sample
    that was always right has 1. So the first epoch has no penalty.

    Call `set_epoch` before each epoch. The labels must be class indices, not probabilities.

    Paper: Moon et al. (2020), "Confidence-Aware Learning for Deep Neural Networks".

    Args:
        num_samples: the number of samples in the training set.
        **options: ``ignore_index``, the label of the rows that are left out (-100).

    Returns:
        Called as ``penalty(logits, labels, indices)``, it returns a scalar tensor. Multiply that by
        a weight, and add it to a task loss. ``indices`` are the indices of the batch's samples in
        the training set.

    Example:
        >>> import torch
        >>> from macso.losses import CRLLoss
        >>> logits = torch.tensor([[0.8, 0.2], [0.6, 0.4]]).log()
        >>> labels, indices = torch.tensor([0, 1]), torch.tensor([0, 1])
        >>> penalty = CRLLoss(num_samples=2)
        >>> for epoch in range(2):  # r is [0, 0], and then [1, 0], which gives 1 - (0.8 - 0.6)
        ...     penalty.set_epoch(epoch)
        ...     print(penalty(logits, labels, indices))
        tensor(0.)
        tensor(0.8000)
    """

    takes_probabilities = False

    def __init__(self, num_samples: int, **options: Unpack[PenaltyOptions]) -> None:
        super().__init__(num_samples, **options)
        # `right` is 1 for a sample that was classified correctly when last seen in this epoch.
        self.right = nn.Buffer(torch.zeros(self.samples))
        self.counts = nn.Buffer(torch.zeros(self.samples))
        self.ranks = nn.Buffer(torch.zeros(self.samples))

    def set_epoch(self, epoch: int) -> None:
        """Start an epoch, counted from 0. In a process group, every process must call this."""
        epoch = count("epoch", epoch, 0)
        if dist.is_available() and dist.is_initialized():
            dist.all_reduce(self.right, dist.ReduceOp.MAX)
        is_new = self.epoch != epoch  # a loop that resumes within an epoch announces it again
        self.counts.add_(self.right * is_new)
        self.right.mul_(~is_new)
        lowest = self.counts.min()
        self.ranks.copy_((self.counts - lowest) / (epoch - lowest).clamp_min(1))
        self.begin(epoch)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        if indices is None:
            raise ValueError("CRLLoss needs the samples' indices: pass them after the labels")
        self.note(batch)
        indices = self.checked_indices(indices, batch)
        confidence, predicted = batch.logits.softmax(1).max(1)
        if self.training:
            right = (predicted == batch.labels) & confidence.isfinite()
            write_rows(self.right, indices, right.to(self.right.dtype), batch)
        following = torch.arange(len(indices), device=logits.device).roll(-1)
        if batch.kept is not None:  # pair each row with the next row that is not ignored
            kept_first = (~batch.kept).int().argsort(stable=True)
            following = kept_first[batch.kept.cumsum(0) % batch.kept_rows()]
        ranks = self.ranks[indices]
        gap = ranks - ranks[following]
        return batch.mean((gap.abs() - gap.sign() * (confidence - confidence[following])).relu())
