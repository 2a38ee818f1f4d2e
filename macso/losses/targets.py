"""Gradually softened targets (Kim et al., 2021)."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from macso.losses.base import count, in_range
from macso.losses.inputs import Batch, as_rows, on_host
from macso.losses.memory import Memory, write_rows


class GradualTargets(Memory):
    """``t = (1 - a) y + a p'``, where p' is the sample's prediction in the previous epoch.

    ``a`` rises linearly to ``alpha_max`` in the last epoch, and ``t = y`` for a sample that no
    earlier epoch has seen. With ``previous="table"`` p' is remembered here, a row per training
    sample. With ``previous="model"`` the caller passes it; a row of zeros stands for "not seen".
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
        # The newest predictions, and those at the start of this epoch: a sample may come twice.
        self.table = nn.Buffer(torch.zeros(rows, classes))
        self.earlier = nn.Buffer(torch.zeros(rows, classes))
        self.fresh = nn.Buffer(torch.zeros(rows, dtype=torch.bool))
        self.register_load_state_dict_pre_hook(_complete_first_release_state)

    def set_epoch(self, epoch: int) -> None:
        """Start an epoch, counted from 0. In a process group, every process must call this."""
        if epoch not in range(self.epochs):
            raise ValueError(f"epoch must be from 0 to {self.epochs - 1}, not {epoch}")
        self.alpha.fill_(self.alpha_max * (epoch + 1) / self.epochs)
        if self.remembers and dist.is_available() and dist.is_initialized():
            # A sampler deals the samples anew each epoch, so a process needs the others' rows.
            counts = self.fresh[:, None].float()
            sums = self.table * counts
            dist.all_reduce(counts)
            dist.all_reduce(sums)
            self.table.copy_(torch.where(counts > 0, sums / counts.clamp_min(1), self.table))
        # A loop that resumes within an epoch announces that epoch again.
        torch.where(self.epoch == epoch, self.earlier, self.table, out=self.earlier)
        self.fresh.zero_()
        self.begin(epoch)

    @torch.no_grad()
    def forward(
        self, batch: Batch, probs: Tensor, indices: Tensor | None, previous: Tensor | None
    ) -> Tensor:
        if batch.logits.shape[1] != self.table.shape[1]:
            raise ValueError(
                f"num_classes is {self.table.shape[1]}, but the logits have {batch.logits.shape[1]}"
            )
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
        # The label gets the rest of the row: 1 - a, or all of it if the sample has not been seen.
        rest = 1 - soft.sum(1, keepdim=True)
        if batch.soft:
            return soft + rest * batch.labels
        return soft.scatter_add_(1, batch.labels[:, None], rest)

    def _remember(self, batch: Batch, probs: Tensor, indices: Tensor) -> None:
        # A row whose logits have overflowed is all NaN, and so becomes one that was not seen.
        write_rows(self.table, indices, probs.nan_to_num().to(self.table.dtype), batch)
        write_rows(self.fresh, indices, self.fresh.new_ones(len(indices)), batch)

    def _checked_previous(self, previous: Tensor | None, batch: Batch) -> Tensor:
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


def _complete_first_release_state(
    module: GradualTargets, state: dict[str, Tensor], prefix: str, *_: object
) -> None:
    """The checkpoint of a run that macso 0.1.0 left unfinished has one table, and no epoch."""
    if f"{prefix}table" in state:
        state.setdefault(f"{prefix}earlier", state[f"{prefix}table"])
        state.setdefault(f"{prefix}epoch", module.epoch)
