"""The Brier score as a loss (Brier, 1950)."""

from torch import Tensor

from macso.losses.base import TaskLoss
from macso.losses.inputs import Batch


class BrierLoss(TaskLoss):
    """``sum_k (p_k - y_k)^2``."""

    def per_row(self, batch: Batch) -> Tensor:
        return self.weighted((batch.logits.softmax(1) - batch.targets()).square().sum(1), batch)
