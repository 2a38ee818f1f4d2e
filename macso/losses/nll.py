"""Cross-entropy."""

import torch
from torch import Tensor

from macso.losses.base import TaskLoss
from macso.losses.inputs import Batch


class NLLLoss(TaskLoss):
    """``-log p_y``, from logits."""

    def per_row(self, batch: Batch) -> Tensor:
        return self.expected(torch.neg, batch)
