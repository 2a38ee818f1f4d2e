"""Difference between confidence and accuracy (Liang et al., 2020)."""

from torch import Tensor

from macso.losses.base import Loss, at_label


class DCALoss(Loss):
    """The penalty ``|mean confidence - accuracy|`` of a batch."""

    takes_probabilities = False

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        confidence, predicted = batch.logits.softmax(1).max(1)
        right = at_label(batch.targets(), predicted)
        return batch.mean(confidence - right).abs()
