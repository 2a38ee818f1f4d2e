"""Dual focal loss (Tao et al., 2023)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import TaskLoss, TaskOptions, at_label, constant, power
from macso.losses.inputs import Batch


class DualFocalLoss(TaskLoss):
    """``-(1 - p_y + q)^gamma log p_y``; q is the largest probability below p_y, or 0."""

    takes_probabilities = False

    def __init__(self, gamma: float = 5.0, **options: Unpack[TaskOptions]) -> None:
        super().__init__(**options)
        self.gamma = constant("gamma", gamma)

    def per_row(self, batch: Batch) -> Tensor:
        log_p = batch.logits.log_softmax(1)
        p = log_p.exp()
        p_y = at_label(p, batch.labels)
        q = (p * (p < p_y[:, None])).amax(1)
        return self.weighted(-power(1 - p_y + q, self.gamma) * at_label(log_p, batch.labels), batch)
