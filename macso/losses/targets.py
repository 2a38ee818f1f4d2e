"""Gradually softened targets (Kim et al., 2021), as `MACSOLoss` and `SoftTargetLoss` use them."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from macso.losses.base import count, in_range
from macso.losses.inputs import Batch, as_rows, on_host
from macso.losses.memory import Memory, write_rows


class GradualTargets(Memory):
    """Mixes each label y with the sample's prediction p' in the previous epoch.

    The target is ``t = (1 - alpha) y + alpha p'``. Alpha rises linearly, and reaches ``alpha_max``
    in the last epoch. A sample that no earlier epoch has seen gets ``t = y``.

    With ``previous="table"``, this module remembers p' for every training sample. With
    ``previous="model"``, the caller passes p', and a row of zeros means "not seen".
    """

    def __init__(
        self, num_samples: int, num_classes: int, epochs: int, alpha_max: float, previous: str
    ) -> None:
        super().__init__(num_samples)
        if previous not in ("table", "model"):
            raise ValueError(f"previous must be 'table' or 'model', not {previous!r}")
        classes = count("num_classes", num_classes, 2)
        self.epochs = count("epochs", epochs)
        self.alpha_max = in_range("alpha_max", alpha_max, 0, 1)
        self.remembers = previous == "table"
        rows = self.samples if self.remembers else 0
        self.alpha = nn.Buffer(torch.tensor(self.alpha_max / self.epochs))
        # `table` holds the newest predictions. Targets come from `earlier`, its copy at the start
        # of the epoch, because a sample may come twice in an epoch. `fresh` marks the rows that
        # this process has written in this epoch.
        self.table = nn.Buffer(torch.zeros(rows, classes))
        self.earlier = nn.Buffer(torch.zeros(rows, classes))
        self.fresh = nn.Buffer(torch.zeros(rows, dtype=torch.bool))

    def set_epoch(self, epoch: int) -> None:
        """Start an epoch, counted from 0. In a process group, every process must call this."""
        if epoch not in range(self.epochs):
            raise ValueError(f"epoch must be from 0 to {self.epochs - 1}, not {epoch}")
        self.alpha.fill_(self.alpha_max * (epoch + 1) / self.epochs)
        if self.remembers and dist.is_available() and dist.is_initialized():
            # Each epoch gives a process other samples, so it needs the other processes' rows.
            counts = self.fresh[:, None].float()
            sums = self.table * counts
            dist.all_reduce(counts)
            dist.all_reduce(sums)
            self.table.copy_(torch.where(counts > 0, sums / counts.clamp_min(1), self.table))
        # A loop that resumes within an epoch sets that epoch again. `earlier` must then stay.
        torch.where(self.epoch == epoch, self.earlier, self.table, out=self.earlier)
        self.fresh.zero_()
        self.begin(epoch)

    @torch.no_grad()
    def forward(
        self, batch: Batch, probs: Tensor, indices: Tensor | None, previous: Tensor | None
    ) -> Tensor:
        """Return the batch's targets. In training mode, remember ``probs`` for the next epoch."""
        expected, found = self.table.shape[1], batch.logits.shape[1]
        if found != expected:
            raise ValueError(f"num_classes is {expected}, but the logits have {found} classes")
        self.note(batch)
        if self.remembers:
            if indices is None or previous is not None:
                raise ValueError("previous='table' takes the samples' indices, and no `previous`")
            indices = self.checked_indices(indices, batch)
            previous = self.earlier[indices]
            if self.training:
                self._remember(batch, probs, indices)
        else:
            previous = self._checked_previous(previous, batch)
        soft = self.alpha * previous.to(batch.logits.dtype)
        # The label gets the rest of the row: 1 - alpha, or 1 if the sample has not been seen.
        rest = 1 - soft.sum(1, keepdim=True)
        if batch.soft:
            return soft + rest * batch.labels
        return soft.scatter_add_(1, batch.labels[:, None], rest)

    def _remember(self, batch: Batch, probs: Tensor, indices: Tensor) -> None:
        # A row whose logits have overflowed is all NaN. It is stored as "not seen".
        write_rows(self.table, indices, probs.nan_to_num().to(self.table.dtype), batch)
        write_rows(self.fresh, indices, self.fresh.new_ones(len(indices)), batch)

    def _checked_previous(self, previous: Tensor | None, batch: Batch) -> Tensor:
        """Return the caller's previous predictions as rows, or raise an error if they are unfit."""
        if not isinstance(previous, Tensor) or previous.ndim == 0:
            raise ValueError("previous='model' needs the previous model's softmax as `previous=`")
        rows = as_rows(previous).to(batch.logits.dtype)
        if rows.shape != batch.logits.shape:
            raise ValueError(f"previous must have the logits' shape, not {tuple(previous.shape)}")
        rows = batch.zeroed(rows)
        values = None if self.trusted else on_host(rows)
        if values is not None and (values.min() < 0 or values.sum(1).max() > 1.02):
            raise ValueError("previous must hold probabilities: take the softmax of the logits")
        return rows
