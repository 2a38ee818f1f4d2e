"""Calibration-aware adaptive focal loss (Ghosh et al., 2022)."""

from typing import Unpack

import torch
from torch import Tensor, nn

from macso.losses.base import TaskLoss, TaskOptions, at_label, count, power
from macso.losses.inputs import Batch


class AdaFocalLoss(TaskLoss):
    """Focal loss whose gamma, one per confidence bin, follows the gap on validation data.

    The factor is ``(1 - p_y)^gamma``, or ``(1 + p_y)^|gamma|`` for a negative gamma. Call
    `observe_validation` after each epoch.
    """

    takes_probabilities = False

    def __init__(self, bins: int = 15, **options: Unpack[TaskOptions]) -> None:
        super().__init__(**options)
        bins = count("bins", bins)
        self.gammas = nn.Buffer(torch.ones(bins))
        self.edges = nn.Buffer(torch.arange(1, bins) / bins)

    def _bin(self, p: Tensor) -> Tensor:
        return (p[:, None] > self.edges).sum(1)

    @torch.no_grad()
    def observe_validation(self, logits: Tensor, labels: Tensor) -> None:
        """Move the bins to equal mass, then raise gamma where the model is overconfident.

        Rows whose logits have overflowed are left out.
        """
        batch = self.batch(logits, labels)
        confidence, predicted = batch.logits.float().softmax(1).max(1)
        usable = confidence.isfinite() if batch.kept is None else confidence.isfinite() & batch.kept
        confidence, right = confidence[usable], (predicted == batch.labels)[usable]
        if not len(confidence):
            return
        bins = len(self.gammas)
        last = (torch.arange(1, bins, device=logits.device) * len(confidence) - 1) // bins
        self.edges.copy_(confidence.sort().values[last])
        member = self._bin(confidence)[:, None] == torch.arange(bins, device=logits.device)
        excess = confidence - right.float()
        gap = (member * excess[:, None]).sum(0) / member.sum(0).clamp_min(1)
        sign = self.gammas.sign()
        gammas = self.gammas * (sign * gap).exp()
        self.gammas.copy_(torch.where(gammas.abs() < 0.2, -0.2 * sign, gammas).clamp(-2, 20))

    def per_row(self, batch: Batch) -> Tensor:
        log_p = at_label(batch.logits.log_softmax(1), batch.labels)
        p = log_p.exp()
        gamma = self.gammas[self._bin(p)]
        return self.weighted(-power(1 - gamma.sign() * p, gamma.abs()) * log_p, batch)
