"""The task loss on softened targets: NLL-soft, FL-soft and PS-KD (Kim et al., 2021)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import TaskLoss, TaskOptions, constant, power
from macso.losses.targets import GradualTargets


class SoftTargetLoss(TaskLoss):
    """``-sum_k t_k (1 - p_k)^gamma log p_k`` on `GradualTargets`. Gamma 0 is PS-KD."""

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        epochs: int,
        gamma: float = 0.0,
        alpha_max: float = 0.8,
        previous: str = "table",
        **options: Unpack[TaskOptions],
    ) -> None:
        super().__init__(**options)
        self.gamma = constant("gamma", gamma)
        self.gradual = GradualTargets(num_samples, num_classes, epochs, alpha_max, previous)
        self.needs_previous = previous == "model"

    def set_epoch(self, epoch: int) -> None:
        self.gradual.set_epoch(epoch)

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        indices: Tensor | None = None,
        previous: Tensor | None = None,
    ) -> Tensor:
        batch = self.batch(logits, labels)
        targets = self.gradual(batch, batch.logits.detach().softmax(1), indices, previous)

        def focal(log_p: Tensor) -> Tensor:
            return -power(1 - log_p.exp(), self.gamma) * log_p

        return self.reduced(self.expected(focal, batch, targets), batch)
