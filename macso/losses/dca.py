"""Difference between confidence and accuracy (Liang et al., 2020)."""

from torch import Tensor, nn

from macso.losses.base import precise


class DCALoss(nn.Module):
    """The penalty ``|mean confidence - accuracy|`` of a batch."""

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        confidence, predicted = precise(logits).softmax(1).max(1)
        return (confidence - (predicted == labels).to(confidence.dtype)).mean().abs()
