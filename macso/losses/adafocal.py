"""Calibration-aware adaptive focal loss (Ghosh et al., 2022)."""

import torch
from torch import Tensor, nn

from macso.losses.base import at_label, power, precise


class AdaFocalLoss(nn.Module):
    """Focal loss whose gamma, one per confidence bin, follows the gap on validation data.

    The weight is ``(1 - p_y)^gamma``, or ``(1 + p_y)^|gamma|`` for a negative gamma. Call
    `observe_validation` after each epoch.
    """

    def __init__(self, bins: int = 15) -> None:
        super().__init__()
        self.gammas = nn.Buffer(torch.ones(bins))
        self.edges = nn.Buffer(torch.arange(1, bins) / bins)

    def _bin(self, p: Tensor) -> Tensor:
        return (p[:, None] > self.edges).sum(1)

    @torch.no_grad()
    def observe_validation(self, logits: Tensor, labels: Tensor) -> None:
        """Move the bins to equal mass, then raise gamma where the model is overconfident."""
        confidence, predicted = logits.float().softmax(1).max(1)
        bins = len(self.gammas)
        last = (torch.arange(1, bins, device=logits.device) * len(labels) - 1) // bins
        self.edges.copy_(confidence.sort().values[last])
        member = self._bin(confidence)[:, None] == torch.arange(bins, device=logits.device)
        excess = confidence - (predicted == labels).float()
        gap = (member * excess[:, None]).sum(0) / member.sum(0).clamp_min(1)
        sign = self.gammas.sign()
        gammas = self.gammas * (sign * gap).exp()
        self.gammas.copy_(torch.where(gammas.abs() < 0.2, -0.2 * sign, gammas).clamp(-2, 20))

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        log_p = at_label(precise(logits).log_softmax(1), labels)
        p = log_p.exp()
        gamma = self.gammas[self._bin(p)]
        return -(power(1 - gamma.sign() * p, gamma.abs()) * log_p).mean()
