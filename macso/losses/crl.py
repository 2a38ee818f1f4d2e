"""Correctness ranking loss (Moon et al., 2020)."""

from typing import Unpack

import torch
import torch.distributed as dist
from torch import Tensor, nn

from macso.losses.base import PenaltyOptions, count
from macso.losses.memory import Memory, write_rows


class CRLLoss(Memory):
    """The penalty ``relu(|r_i - r_j| - sign(r_i - r_j) (c_i - c_j))``, for each row and the next.

    c is a row's confidence. r is the number of finished epochs in which it was classified rightly,
    scaled so that the training set's lowest is 0, and all epochs are 1. So the first epoch has no
    penalty. Call `set_epoch` before each epoch.
    """

    takes_probabilities = False

    def __init__(self, num_samples: int, **options: Unpack[PenaltyOptions]) -> None:
        super().__init__(num_samples, **options)
        self.right = nn.Buffer(torch.zeros(self.samples))  # when last seen in this epoch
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
            raise ValueError("CRLLoss takes the samples' indices")
        self.note(batch)
        indices = self.checked_indices(indices, batch)
        confidence, predicted = batch.logits.softmax(1).max(1)
        if self.training:
            right = (predicted == batch.labels) & confidence.isfinite()
            write_rows(self.right, indices, right.to(self.right.dtype), batch)
        rows = torch.arange(len(indices), device=logits.device)
        following = rows.roll(-1)
        if batch.kept is not None:  # the next row that is not ignored
            kept_first = (~batch.kept).int().argsort(stable=True)
            following = kept_first[batch.kept.cumsum(0) % batch.kept_rows()]
        ranks = self.ranks[indices]
        gap = ranks - ranks[following]
        return batch.mean((gap.abs() - gap.sign() * (confidence - confidence[following])).relu())
