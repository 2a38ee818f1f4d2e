"""Mixup (Zhang et al., 2018), and what it shares with its relatives."""

import torch
from torch import Tensor, nn

from macso.losses.base import in_range
from macso.training.step import Step


class Mixing(nn.Module):
    """Each batch gets one weight from Beta(alpha, alpha), and each row a partner in the batch.

    An ``alpha`` of 0 stands for a weight of 1, which mixes nothing.
    """

    mixes_rows = True

    def __init__(self, alpha: float) -> None:
        super().__init__()
        self.alpha = in_range("alpha", alpha)

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """A weight, then four uniform numbers. A batch sorts by the first, and uses its row 0."""
        from scipy.special import betaincinv  # torch's Beta takes no generator

        draws = torch.rand(count, 5, generator=generator, device=generator.device).cpu()
        uniform = draws[:, 0].double().numpy()
        draws[:, 0] = torch.tensor(betaincinv(self.alpha, self.alpha, uniform)) if self.alpha else 1
        return draws


def pairing(step: Step) -> tuple[Tensor, Tensor]:
    """The batch's weight, and each row's partner."""
    return step.draws[0, 0], step.draws[:, 1].argsort(stable=True)


def mixed_loss(step: Step, logits: Tensor, weight: Tensor, partners: Tensor) -> Tensor:
    """On the two sets of labels, so that it serves losses that need one true class."""
    own, other = step.loss(logits, step.labels), step.loss(logits, step.labels[partners])
    return weight * own + (1 - weight) * other


class Mixup(Mixing):
    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__(alpha)

    def forward(self, step: Step) -> Tensor:
        weight, partners = pairing(step)
        mixed = weight * step.inputs + (1 - weight) * step.inputs[partners]
        return mixed_loss(step, step.network(mixed), weight, partners)
