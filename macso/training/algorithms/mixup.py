"""Mixup (Zhang et al., 2018), and the functions that RegMixup and CutMix share with it."""

import torch
from torch import Tensor, nn

from macso.losses.base import NonNegative, in_range
from macso.training.step import Step


class Mixup(nn.Module):
    """Trains on weighted means of pairs of inputs, and weights their labels in the same way.

    Each batch gets one weight from Beta(alpha, alpha), and each row gets a partner in the batch.
    With an ``alpha`` of 0 the weight is 1, so nothing is mixed.
    """

    mixes_rows = True

    def __init__(self, alpha: NonNegative = 0.2) -> None:
        super().__init__()
        self.alpha = in_range("alpha", alpha)

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """Return a row for each sample, with a mixing weight and four uniform random numbers.

        A batch finds its partners by sorting column 1. Of the other columns it uses only its first
        row: column 0 is the batch's weight, and CutMix uses columns 2 to 4 for its box.
        """
        from scipy.special import betaincinv  # torch's Beta distribution takes no generator

        draws = torch.rand(count, 5, generator=generator, device=generator.device).cpu()
        uniform = draws[:, 0].double().numpy()
        draws[:, 0] = torch.tensor(betaincinv(self.alpha, self.alpha, uniform)) if self.alpha else 1
        return draws

    def forward(self, step: Step) -> Tensor:
        weight, partners = pairing(step)
        mixed = weight * step.inputs + (1 - weight) * step.inputs[partners]
        return mixed_loss(step, step.network(mixed), weight, partners)


def pairing(step: Step) -> tuple[Tensor, Tensor]:
    """Return the batch's mixing weight, and the index of each row's partner."""
    return step.draws[0, 0], step.draws[:, 1].argsort(stable=True)


def mixed_loss(step: Step, logits: Tensor, weight: Tensor, partners: Tensor) -> Tensor:
    """Return the weighted mean of the losses on the rows' own labels and on their partners'.

    The labels themselves are not mixed, because some losses need one true class.
    """
    own, other = step.loss(logits, step.labels), step.loss(logits, step.labels[partners])
    return weight * own + (1 - weight) * other
