"""Multi-class difference in confidence and accuracy (Hebbalaguppe et al., 2022)."""

from torch import Tensor

from macso.losses.base import Loss


class MDCALoss(Loss):
    """The penalty ``mean_j |mean_i p_ij - mean_i y_ij|``."""

    def per_class(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        return batch.mean(batch.logits.softmax(1) - batch.targets()).abs()

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        return self.per_class(logits, labels).mean()
