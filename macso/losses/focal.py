"""Focal loss (Lin et al., 2017)."""

from torch import Tensor, nn

from macso.losses.base import at_label, constant, power, precise


class FocalLoss(nn.Module):
    """``-(1 - p_y)^gamma log p_y``."""

    def __init__(self, gamma: float = 1.0) -> None:
        super().__init__()
        self.gamma = constant(gamma)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        log_p = at_label(precise(logits).log_softmax(1), labels)
        return -(power(1 - log_p.exp(), self.gamma) * log_p).mean()
