"""Cross-entropy with its gradient weighted by a Brier score (Lin et al., 2025)."""

from typing import Unpack

from torch import Tensor

from macso.losses.base import NonNegative, Positive, TaskLoss, TaskOptions, at_label, constant
from macso.losses.inputs import Batch


class BSCEGRALoss(TaskLoss):
    """Cross-entropy whose gradient is weighted by a generalised Brier score (BSCE-GRA).

    The formula is::

        -|y - p|^gamma log p_y

    p is the softmax of the logits, and y is the one-hot label. No gradient flows through the factor
    ``|y - p|^gamma``. The labels must be class indices, not probabilities.

    Paper: Lin et al. (2025), "Uncertainty Weighted Gradients for Model Calibration".

    Args:
        gamma: the exponent of the distance, at least 0.
        norm: the order of the norm that measures the distance. 2 is the Euclidean norm.
        **options: ``weight``, ``reduction`` and ``ignore_index``, as in
            `torch.nn.CrossEntropyLoss`.

    Returns:
        Called as ``loss(logits, labels)``, it returns the mean over the batch as a scalar tensor,
        unless ``reduction`` asks for the sum or for each row's value.

    Example:
        >>> import torch
        >>> from macso.losses import BSCEGRALoss
        >>> logits = torch.tensor([[0.8, 0.2]]).log()
        >>> BSCEGRALoss()(logits, torch.tensor([0]))  # -(0.2^2 + 0.2^2) log 0.8
        tensor(0.0179)
    """

    takes_probabilities = False

    def __init__(
        self, gamma: NonNegative = 2.0, norm: Positive = 2.0, **options: Unpack[TaskOptions]
    ) -> None:
        super().__init__(**options)
        self.gamma = constant("gamma", gamma)
        self.norm = constant("norm", norm, low=1e-6)

    def per_row(self, batch: Batch) -> Tensor:
        log_p = batch.logits.log_softmax(1)
        error = (batch.targets() - log_p.detach().exp()).abs()
        factor = (error**self.norm).sum(1) ** (self.gamma.to(error.dtype) / self.norm)
        return self.weighted(-factor * at_label(log_p, batch.labels), batch)
