"""Label smoothing (Müller et al., 2019)."""

from torch import Tensor, nn

from macso.losses.base import constant, one_hot, precise


class LabelSmoothingLoss(nn.Module):
    """Cross-entropy with ``1 - alpha`` on the label and ``alpha / (K - 1)`` elsewhere.

    This is torch's ``label_smoothing`` of ``alpha K / (K - 1)``.
    """

    def __init__(self, alpha: float = 0.05) -> None:
        super().__init__()
        self.alpha = constant(alpha)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        log_p = precise(logits).log_softmax(1)
        return -(one_hot(labels, log_p, self.alpha) * log_p).sum(1).mean()
