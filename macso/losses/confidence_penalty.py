"""The confidence penalty (Pereyra et al., 2017)."""

import math

from torch import Tensor

from macso.losses.base import Loss


class ConfidencePenaltyLoss(Loss):
    """The penalty ``log K - H(p)``. The entropy is a sum over classes; some code takes a mean."""

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        log_p = batch.logits.log_softmax(1)
        entropy = -(log_p.exp() * log_p.masked_fill(log_p.isneginf(), 0)).sum(1)
        return batch.mean(math.log(log_p.shape[1]) - entropy)
