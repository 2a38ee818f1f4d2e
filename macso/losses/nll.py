"""Cross-entropy."""

from torch import Tensor, nn

from macso.losses.base import at_label, precise


class NLLLoss(nn.Module):
    """``-log p_y``, from logits."""

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        return -at_label(precise(logits).log_softmax(1), labels).mean()
