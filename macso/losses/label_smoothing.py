"""Label smoothing (Müller et al., 2019)."""

from typing import Unpack

import torch
from torch import Tensor

from macso.losses.base import TaskLoss, TaskOptions, constant
from macso.losses.inputs import Batch


class LabelSmoothingLoss(TaskLoss):
    """Cross-entropy with ``1 - alpha`` on the label and ``alpha / (K - 1)`` elsewhere.

    This is torch's ``label_smoothing`` of ``alpha K / (K - 1)``.
    """

    def __init__(self, alpha: float = 0.05, **options: Unpack[TaskOptions]) -> None:
        super().__init__(**options)
        self.alpha = constant("alpha", alpha, high=1)
        self.smooths = alpha > 0

    def per_row(self, batch: Batch) -> Tensor:
        if not self.trusted and self.smooths:  # in this order, one graph serves every alpha
            self.refuse_masked_classes(batch)
        return self.expected(torch.neg, batch, batch.targets(self.alpha))
