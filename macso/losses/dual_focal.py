"""Dual focal loss (Tao et al., 2023)."""

from torch import Tensor, nn

from macso.losses.base import at_label, constant, power, precise


class DualFocalLoss(nn.Module):
    """``-(1 - p_y + q)^gamma log p_y``; q is the largest probability below p_y, or 0."""

    def __init__(self, gamma: float = 5.0) -> None:
        super().__init__()
        self.gamma = constant(gamma)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        log_p = precise(logits).log_softmax(1)
        p = log_p.exp()
        p_y = at_label(p, labels)
        q = (p * (p < p_y[:, None])).amax(1)
        return -(power(1 - p_y + q, self.gamma) * at_label(log_p, labels)).mean()
