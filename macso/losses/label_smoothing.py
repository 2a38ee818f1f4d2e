"""Label smoothing (Müller et al., 2019)."""

from typing import Unpack

import torch
from torch import Tensor

from macso.losses.base import Share, TaskLoss, TaskOptions, constant
from macso.losses.inputs import Batch


class LabelSmoothingLoss(TaskLoss):
    """Cross-entropy against a label that is smoothed towards the other classes.

    The formula is::

        -sum_k t_k log p_k,  with t_k = 1 - alpha for the label, and alpha / (K - 1) otherwise

    p is the softmax of the logits, and K is the number of classes. This equals torch's
    cross-entropy with a ``label_smoothing`` of ``alpha K / (K - 1)``. No logit may be -inf, because
    the value would be infinite.

    Paper: Müller et al. (2019), "When Does Label Smoothing Help?".

    Args:
        alpha: the probability that the other classes share, from 0 to 1.
        **options: ``weight``, ``reduction`` and ``ignore_index``, as in
            `torch.nn.CrossEntropyLoss`.

    Returns:
        Called as ``loss(logits, labels)``, it returns the mean over the batch as a scalar tensor,
        unless ``reduction`` asks for the sum or for each row's value.

    Example:
        >>> import torch
        >>> from macso.losses import LabelSmoothingLoss
        >>> logits = torch.tensor([[0.8, 0.2]]).log()
        >>> LabelSmoothingLoss(alpha=0.1)(logits, torch.tensor([0]))  # -0.9 log 0.8 - 0.1 log 0.2
        tensor(0.3618)
    """

    def __init__(self, alpha: Share = 0.05, **options: Unpack[TaskOptions]) -> None:
        super().__init__(**options)
        self.alpha = constant("alpha", alpha, high=1)
        self.smooths = alpha > 0

    def per_row(self, batch: Batch) -> Tensor:
        # This order keeps `smooths` out of a compiled graph, which then serves any alpha.
        if not self.trusted and self.smooths:
            self.refuse_masked_classes(batch)
        return self.expected(torch.neg, batch, batch.targets(self.alpha))
