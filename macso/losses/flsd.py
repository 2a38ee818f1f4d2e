"""Sample-dependent focal loss (Mukhoti et al., 2020)."""

import torch
from torch import Tensor

from macso.losses.base import TaskLoss, at_label, power
from macso.losses.inputs import Batch


class FLSDLoss(TaskLoss):
    """Focal loss with gamma 5 where ``p_y < 0.2``, and 3 elsewhere."""

    takes_probabilities = False

    def per_row(self, batch: Batch) -> Tensor:
        log_p = at_label(batch.logits.log_softmax(1), batch.labels)
        p = log_p.exp()
        return self.weighted(-power(1 - p, torch.where(p < 0.2, 5.0, 3.0)) * log_p, batch)
