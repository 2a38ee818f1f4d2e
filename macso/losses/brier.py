"""The Brier score as a loss (Brier, 1950)."""

from torch import Tensor, nn

from macso.losses.base import one_hot, precise


class BrierLoss(nn.Module):
    """``sum_k (p_k - y_k)^2``."""

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        p = precise(logits).softmax(1)
        return (p - one_hot(labels, p)).square().sum(1).mean()
