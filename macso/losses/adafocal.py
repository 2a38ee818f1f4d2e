"""Calibration-aware adaptive focal loss (Ghosh et al., 2022)."""

from typing import Unpack

import torch
from torch import Tensor, nn

from macso.losses.base import TaskLoss, TaskOptions, at_label, count, power
from macso.losses.inputs import Batch


class AdaFocalLoss(TaskLoss):
    """Focal loss with an exponent for each confidence bin, which adapts to validation data.

    The formula is::

        -(1 - p_y)^gamma log p_y      if gamma >= 0
        -(1 + p_y)^|gamma| log p_y    otherwise

    p is the softmax of the logits, and y is the label. gamma belongs to the bin that holds p_y, and
    starts at 1. The labels must be class indices, not probabilities.

    Call `observe_validation` after each epoch, or the exponents never adapt.

    Paper: Ghosh et al. (2022), "AdaFocal: Calibration-aware Adaptive Focal Loss".

    Args:
        bins: the number of confidence bins.
        **options: ``weight``, ``reduction`` and ``ignore_index``, as in
            `torch.nn.CrossEntropyLoss`.

    Returns:
        Called as ``loss(logits, labels)``, it returns the mean over the batch as a scalar tensor,
        unless ``reduction`` asks for the sum or for each row's value.

    Example:
        >>> import torch
        >>> from macso.losses import AdaFocalLoss
        >>> logits = torch.tensor([[0.8, 0.2]]).log()
        >>> loss, labels = AdaFocalLoss(bins=1), torch.tensor([0])
        >>> loss(logits, labels)  # -0.2 log 0.8
        tensor(0.0446)
        >>> loss.observe_validation(logits, labels)  # the confidence is 0.2 below the accuracy
        >>> loss.gammas  # exp(-0.2)
        tensor([0.8187])
    """

    takes_probabilities = False

    def __init__(self, bins: int = 15, **options: Unpack[TaskOptions]) -> None:
        super().__init__(**options)
        bins = count("bins", bins)
        self.gammas = nn.Buffer(torch.ones(bins))
        self.edges = nn.Buffer(torch.arange(1, bins) / bins)

    def _bin(self, p: Tensor) -> Tensor:
        """Return the index of the bin that holds each probability."""
        return (p[:, None] > self.edges).sum(1)

    @torch.no_grad()
    def observe_validation(self, logits: Tensor, labels: Tensor) -> None:
        """Adapt the bins and their exponents to the predictions on the validation set.

        The bins move so that each holds equally many rows. A bin's gamma then rises if the model
        is overconfident there, and falls otherwise. Rows whose logits overflowed are left out.
        """
        batch = self.batch(logits, labels)
        confidence, predicted = batch.logits.float().softmax(1).max(1)
        usable = confidence.isfinite() if batch.kept is None else confidence.isfinite() & batch.kept
        confidence, right = confidence[usable], (predicted == batch.labels)[usable]
        if not len(confidence):
            return
        bins = len(self.gammas)
        last_rows = (torch.arange(1, bins, device=logits.device) * len(confidence) - 1) // bins
        self.edges.copy_(confidence.sort().values[last_rows])
        in_bin = self._bin(confidence)[:, None] == torch.arange(bins, device=logits.device)
        excess = confidence - right.float()
        gap = (in_bin * excess[:, None]).sum(0) / in_bin.sum(0).clamp_min(1)
        sign = self.gammas.sign()
        gammas = self.gammas * (sign * gap).exp()
        # A product never crosses 0, so a gamma that comes within 0.2 of it changes its sign.
        self.gammas.copy_(torch.where(gammas.abs() < 0.2, -0.2 * sign, gammas).clamp(-2, 20))

    def per_row(self, batch: Batch) -> Tensor:
        log_p = at_label(batch.logits.log_softmax(1), batch.labels)
        p = log_p.exp()
        gamma = self.gammas[self._bin(p)]
        return self.weighted(-power(1 - gamma.sign() * p, gamma.abs()) * log_p, batch)
