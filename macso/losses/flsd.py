"""Sample-dependent focal loss (Mukhoti et al., 2020)."""

import torch
from torch import Tensor, nn

from macso.losses.base import at_label, power, precise


class FLSDLoss(nn.Module):
    """Focal loss with gamma 5 where ``p_y < 0.2``, and 3 elsewhere."""

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        log_p = at_label(precise(logits).log_softmax(1), labels)
        p = log_p.exp()
        return -(power(1 - p, torch.where(p < 0.2, 5.0, 3.0)) * log_p).mean()
