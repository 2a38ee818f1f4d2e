"""Cross-entropy with its gradient weighted by a Brier score (Lin et al., 2025)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import TaskLoss, TaskOptions, at_label, constant
from macso.losses.inputs import Batch


class BSCEGRALoss(TaskLoss):
    """``-|y - p|^gamma log p_y`` in the given ``norm``; that factor carries no gradient."""

    takes_probabilities = False

    def __init__(
        self, gamma: float = 2.0, norm: float = 2.0, **options: Unpack[TaskOptions]
    ) -> None:
        super().__init__(**options)
        self.gamma = constant("gamma", gamma)
        self.norm = constant("norm", norm, low=1e-6)

    def per_row(self, batch: Batch) -> Tensor:
        log_p = batch.logits.log_softmax(1)
        error = (batch.targets() - log_p.detach().exp()).abs()
        factor = (error**self.norm).sum(1) ** (self.gamma.to(error.dtype) / self.norm)
        return self.weighted(-factor * at_label(log_p, batch.labels), batch)
