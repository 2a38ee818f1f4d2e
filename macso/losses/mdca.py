"""Multi-class difference in confidence and accuracy (Hebbalaguppe et al., 2022)."""

from torch import Tensor, nn

from macso.losses.base import one_hot, precise


class MDCALoss(nn.Module):
    """The penalty ``mean_j |mean_i p_ij - mean_i y_ij|``."""

    def per_class(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        p = precise(logits).softmax(1)
        return (p - one_hot(labels, p)).mean(0).abs()

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        return self.per_class(logits, labels).mean()
