"""Gradually softened targets (Kim et al., 2021)."""

import torch
import torch.distributed as dist
from torch import Tensor, nn


class GradualTargets(nn.Module):
    """``t = (1 - a) y + a p'``, where p' is the sample's prediction in the previous epoch.

    ``a`` rises linearly to ``alpha_max`` in the last epoch, and ``t = y`` for a sample that has not
    been seen. With ``previous="table"`` p' is remembered here, a row per training sample. With
    ``previous="model"`` the caller passes it; a row of zeros stands for "not seen".
    """

    def __init__(
        self, num_samples: int, num_classes: int, epochs: int, alpha_max: float, previous: str
    ) -> None:
        super().__init__()
        if previous not in ("table", "model"):
            raise ValueError(f"previous must be 'table' or 'model', not {previous!r}")
        if not 0 <= alpha_max <= 1:
            raise ValueError(f"alpha_max must be between 0 and 1, not {alpha_max}")
        if epochs < 1:
            raise ValueError(f"epochs must be at least 1, not {epochs}")
        self.epochs, self.alpha_max, self.remembers = epochs, alpha_max, previous == "table"
        rows = num_samples if self.remembers else 0
        self.alpha = nn.Buffer(torch.tensor(alpha_max / epochs))
        self.table = nn.Buffer(torch.zeros(rows, num_classes))
        self.fresh = nn.Buffer(torch.zeros(rows, dtype=torch.bool))

    def set_epoch(self, epoch: int) -> None:
        """Start an epoch, counted from 0. In a process group, every process must call this."""
        if not 0 <= epoch < self.epochs:
            raise ValueError(f"epoch must be from 0 to {self.epochs - 1}, not {epoch}")
        self.alpha.fill_(self.alpha_max * (epoch + 1) / self.epochs)
        if self.remembers and dist.is_available() and dist.is_initialized():
            # A sampler deals the samples anew each epoch, so a process needs the others' rows.
            counts = self.fresh[:, None].float()
            sums = self.table * counts
            dist.all_reduce(counts)
            dist.all_reduce(sums)
            self.table.copy_(torch.where(counts > 0, sums / counts.clamp_min(1), self.table))
        self.fresh.zero_()

    @torch.no_grad()
    def forward(
        self, probs: Tensor, labels: Tensor, indices: Tensor | None, previous: Tensor | None
    ) -> Tensor:
        if self.remembers:
            if indices is None or previous is not None:
                raise ValueError("previous='table' takes the samples' indices, and no `previous`")
            previous = self.table[indices]
            if self.training:
                self.table[indices] = probs.to(self.table.dtype)
                self.fresh[indices] = self.fresh.new_ones(())
        elif previous is None:
            raise ValueError("previous='model' needs the previous model's softmax as `previous=`")
        soft = self.alpha * previous.to(probs.dtype)
        # The label gets the rest of the row: 1 - a, or all of it if the sample has not been seen.
        return soft.scatter_add_(1, labels[:, None].long(), 1 - soft.sum(1, keepdim=True))
