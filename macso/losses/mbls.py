"""Margin-based label smoothing (Liu et al., 2022)."""

from torch import Tensor, nn

from macso.losses.base import constant, precise


class MbLSLoss(nn.Module):
    """The penalty ``relu(max(z) - z_k - margin)``, averaged over samples and classes."""

    def __init__(self, margin: float = 10.0) -> None:
        super().__init__()
        self.margin = constant(margin)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        z = precise(logits)
        # A mean over classes, not a sum: the published weight of 0.1 assumes it.
        return (z.amax(1, keepdim=True) - z - self.margin).relu().mean()
