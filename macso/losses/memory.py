"""The base of the losses that store something for each training sample, such as MACSO and CRL."""

from typing import Any

import torch
from torch import Tensor, nn

from macso.losses.base import Loss, count
from macso.losses.inputs import INTEGERS, Batch, on_host

MOST_PASSES = 8  # after more passes over the training set in one epoch, set_epoch seems forgotten
FORGOTTEN = (
    "set_epoch seems to be forgotten, so the loss never learns of earlier epochs: call the "
    "loss's set_epoch(epoch) before each epoch, counting from 0"
)


class Memory(Loss):
    """A loss that follows samples across epochs. It warns if `set_epoch` is not being called."""

    def __init__(self, num_samples: int, *, ignore_index: int = -100) -> None:
        super().__init__(ignore_index=ignore_index)
        self.samples = count("num_samples", num_samples)
        self.epoch = nn.Buffer(torch.tensor(-1))
        self.rows_allowed = self.samples  # after this many more rows, set_epoch is overdue

    def begin(self, epoch: int) -> None:
        """Record that an epoch has started. A subclass calls this from its `set_epoch`."""
        self.epoch.fill_(epoch)
        self.rows_allowed = MOST_PASSES * self.samples

    def note(self, batch: Batch) -> None:
        """Check a batch's device, and count its rows. A subclass calls this for each batch."""
        device = batch.logits.device
        if self.epoch.device != device:
            raise ValueError(f"the loss is on {self.epoch.device}: call its .to('{device}')")
        if self.training and not torch.compiler.is_compiling():
            self.rows_allowed -= batch.shape[0] if batch.shape else 1
            if self.rows_allowed < 0:
                self.warn(FORGOTTEN)

    def checked_indices(self, given: Any, batch: Batch) -> Tensor:
        """Return the samples' indices as a flat tensor, with 0 for the ignored rows."""
        indices = torch.as_tensor(given)
        if indices.dtype not in INTEGERS or indices.numel() != len(batch.logits):
            message = (
                f"indices must be {len(batch.logits)} integers, one for each label, but are "
                f"{indices.dtype} of shape {tuple(indices.shape)}"
            )
            if len(batch.shape) > 1:
                message += (
                    ". The table has no rows for pixels: flatten them with logits.movedim(1, -1)"
                    ".flatten(0, -2) and give each an index, or use previous='model' if the loss "
                    "has that."
                )
            raise ValueError(message)
        indices = indices.reshape(-1).long()
        if batch.kept is not None:  # an ignored row may be padding, with any index
            indices = batch.zeroed(indices.to(batch.kept.device))
        values = None if self.trusted else on_host(indices)
        if values is not None and not 0 <= values.min() <= values.max() < self.samples:
            raise ValueError(
                f"the indices run from {values.min()} to {values.max()}, but num_samples is "
                f"{self.samples}. With a subset, give the size of the set that they point into."
            )
        return indices


def write_rows(table: Tensor, indices: Tensor, values: Tensor, batch: Batch) -> None:
    """Set ``table[indices] = values``, leaving out the batch's ignored rows."""
    if batch.kept is None:
        table[indices] = values
        return
    # Selecting the kept rows would make a GPU wait. So each ignored row repeats the write of the
    # first kept row instead.
    rows = torch.arange(len(indices), device=batch.kept.device)
    rows = torch.where(batch.kept, rows, batch.kept.int().argmax())
    places, kept = indices[rows], batch.kept[rows].view(-1, *(1 for _ in values.shape[1:]))
    table[places] = torch.where(kept, values[rows], table[places])
