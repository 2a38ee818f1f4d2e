"""Maximum mean calibration error (Kumar et al., 2018)."""

from typing import Unpack

import torch
from torch import Tensor

from macso.losses.base import Loss, PenaltyOptions, at_label


class MMCELoss(Loss):
    """The penalty ``sqrt(w' k w)``, with ``k_ij = exp(-|c_i - c_j| / 0.4)`` over confidences c.

    With m right and n wrong samples, the ``formula`` form has ``w = (1 - c) / m`` for the right
    and ``-c / n`` for the wrong. The ``published`` form, for which the usual weights were tuned,
    divides by m^2 and n^2, and is 0 when m or n is 0.
    """

    takes_probabilities = False

    def __init__(self, form: str = "published", **options: Unpack[PenaltyOptions]) -> None:
        super().__init__(**options)
        if form not in ("published", "formula"):
            raise ValueError(f"form must be 'published' or 'formula', not {form!r}")
        self.published = form == "published"

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        batch = self.batch(logits, labels)
        if len(batch.shape) > 1:
            raise ValueError(
                "MMCELoss compares every pair of rows, which is too many for pixels. Flatten them "
                "with logits.movedim(1, -1).flatten(0, -2) and labels.flatten(), and pass a sample."
            )
        confidence, predicted = batch.logits.softmax(1).max(1)
        right = at_label(batch.targets(), predicted)
        m, n = batch.zeroed(right).sum(), batch.zeroed(1 - right).sum()
        peers = torch.where(right > 0, m, n).clamp_min(1)
        w = batch.zeroed(right - confidence) / peers
        if self.published:
            w = w / peers * (m * n > 0)
        kernel = (-(confidence[:, None] - confidence).abs() / 0.4).exp()
        # No matrix product: autocast would run it in half precision.
        square = (w[:, None] * kernel * w).sum()
        return square.clamp_min(1e-24).sqrt() * (square > 0)
