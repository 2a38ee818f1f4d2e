"""Adaptive and conditional label smoothing (Park et al., 2023)."""

from torch import Tensor, nn

from macso.losses.base import constant, precise


class ACLSLoss(nn.Module):
    """The penalty ``relu(max(z) - margin)^2 + 0.1 mean_k relu(max(z) - z_k - margin)^2``.

    The second term is a mean over the classes below the top one, and moves only those.
    """

    def __init__(self, margin: float = 10.0) -> None:
        super().__init__()
        self.margin = constant(margin)

    def forward(self, logits: Tensor, labels: Tensor, indices: Tensor | None = None) -> Tensor:
        z = precise(logits)
        top = z.amax(1, keepdim=True)
        others = (top.detach() - z - self.margin).relu().square().sum(1) / (z.shape[1] - 1)
        return (top - self.margin).relu().square().mean() + 0.1 * others.mean()
