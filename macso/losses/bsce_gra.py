"""Cross-entropy with its gradient weighted by a Brier score (Lin et al., 2025)."""

from torch import Tensor, nn

from macso.losses.base import at_label, constant, one_hot, precise


class BSCEGRALoss(nn.Module):
    """``-|y - p|^gamma log p_y`` in the given ``norm``; the weight carries no gradient."""

    def __init__(self, gamma: float = 2.0, norm: float = 2.0) -> None:
        super().__init__()
        self.gamma = constant(gamma)
        self.norm = constant(norm)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        log_p = precise(logits).log_softmax(1)
        error = (one_hot(labels, log_p) - log_p.detach().exp()).abs()
        weight = (error**self.norm).sum(1) ** (self.gamma.to(error.dtype) / self.norm)
        return -(weight * at_label(log_p, labels)).mean()
