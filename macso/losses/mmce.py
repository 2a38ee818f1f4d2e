"""Maximum mean calibration error (Kumar et al., 2018)."""

from typing import Literal, Unpack

import torch
from torch import Tensor

from macso.losses.base import Loss, PenaltyOptions, at_label


class MMCELoss(Loss):
    """Maximum mean calibration error (MMCE): a kernel estimate of a batch's calibration error.

    The formula is::

        sqrt(sum_ij w_i w_j exp(-|c_i - c_j| / 0.4))

    c is a sample's confidence, its largest probability. Suppose that m samples of the batch are
    classified correctly, and n wrongly. Then w is ``(1 - c) / m`` for a correct sample, and
    ``-c / n`` for a wrong sample. The labels must be class indices, not probabilities.

    Paper: Kumar et al. (2018), "Trainable Calibration Measures for Neural Networks from Kernel Mean
    Embeddings".

    Args:
        form: ``"formula"`` uses w as above. ``"published"`` divides by m^2 and n^2 instead, and is
            0 if m or n is 0. The usual weights of the penalty were tuned for the published form.
        **options: ``ignore_index``, the label of the rows that are left out (-100).

    Returns:
        Called as ``penalty(logits, labels)``, it returns a scalar tensor. Multiply that by a
        weight, and add it to a task loss.

    Example:
        >>> import torch
        >>> from macso.losses import MMCELoss
        >>> logits = torch.tensor([[0.8, 0.2], [0.8, 0.2]]).log()
        >>> MMCELoss()(logits, torch.tensor([0, 1]))  # |0.2 - 0.8|, as the kernel is 1
        tensor(0.6000)
    """

    takes_probabilities = False

    def __init__(
        self, form: Literal["published", "formula"] = "published", **options: Unpack[PenaltyOptions]
    ) -> None:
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
        group_size = torch.where(right > 0, m, n).clamp_min(1)
        w = batch.zeroed(right - confidence) / group_size
        if self.published:
            w = w / group_size * (m * n > 0)
        kernel = (-(confidence[:, None] - confidence).abs() / 0.4).exp()
        # This avoids a matrix product, which autocast would run in half precision.
        square = (w[:, None] * kernel * w).sum()
        # The square root has an infinite gradient at 0, so its argument is kept above 0.
        return square.clamp_min(1e-24).sqrt() * (square > 0)
