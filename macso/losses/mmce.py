"""Maximum mean calibration error (Kumar et al., 2018)."""

import torch
from torch import Tensor, nn

from macso.losses.base import precise


class MMCELoss(nn.Module):
    """The penalty ``sqrt(w' k w)``, with ``k_ij = exp(-|c_i - c_j| / 0.4)`` over confidences c.

    With m right and n wrong samples, the ``formula`` form has ``w = (1 - c) / m`` for the right
    and ``-c / n`` for the wrong. The ``published`` form, for which the usual weights were tuned,
    divides by m^2 and n^2, and is 0 when m or n is 0.
    """

    def __init__(self, form: str = "published") -> None:
        super().__init__()
        if form not in ("published", "formula"):
            raise ValueError(f"form must be 'published' or 'formula', not {form!r}")
        self.published = form == "published"

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        confidence, predicted = precise(logits).softmax(1).max(1)
        right = predicted == labels
        m, n = right.sum(), (~right).sum()
        peers = torch.where(right, m, n)
        w = (right.to(confidence.dtype) - confidence) / peers
        if self.published:
            w = w / peers * (m * n > 0)
        kernel = (-(confidence[:, None] - confidence).abs() / 0.4).exp()
        # No matrix product: autocast would run it in half precision.
        square = (w[:, None] * kernel * w).sum()
        return square.clamp_min(1e-24).sqrt() * (square > 0)
