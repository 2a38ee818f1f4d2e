"""Focal loss (Lin et al., 2017)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import TaskLoss, TaskOptions, constant, power
from macso.losses.inputs import Batch


class FocalLoss(TaskLoss):
    """``-(1 - p_y)^gamma log p_y``; for labels that are probabilities, its mean under them."""

    def __init__(self, gamma: float = 1.0, **options: Unpack[TaskOptions]) -> None:
        super().__init__(**options)
        self.gamma = constant("gamma", gamma)

    def per_row(self, batch: Batch) -> Tensor:
        return self.expected(lambda log_p: -(power(1 - log_p.exp(), self.gamma) * log_p), batch)
