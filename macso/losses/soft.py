"""The task loss on softened targets: NLL-soft, FL-soft and PS-KD (Kim et al., 2021)."""

from torch import Tensor, nn

from macso.losses.base import constant, power, precise
from macso.losses.targets import GradualTargets


class SoftTargetLoss(nn.Module):
    """``-sum_k t_k (1 - p_k)^gamma log p_k`` on `GradualTargets`. Gamma 0 is PS-KD."""

    def __init__(
        self,
        num_samples: int,
        num_classes: int,
        epochs: int,
        gamma: float = 0.0,
        alpha_max: float = 0.8,
        previous: str = "table",
    ) -> None:
        super().__init__()
        self.gamma = constant(gamma)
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
        log_p = precise(logits).log_softmax(1)
        p = log_p.exp()
        targets = self.gradual(p.detach(), labels, indices, previous)
        return -(targets * power(1 - p, self.gamma) * log_p).sum(1).mean()
