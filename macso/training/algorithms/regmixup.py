"""RegMixup (Pinto et al., 2022), in its authors' form: one pass over twice the rows."""

import torch
from torch import Tensor

from macso.training.algorithms.mixup import Mixing, mixed_loss, pairing
from macso.training.step import Step


class RegMixup(Mixing):
    """The mean of the loss on the clean batch, and mixup's."""

    def __init__(self, alpha: float = 20.0) -> None:
        super().__init__(alpha)

    def forward(self, step: Step) -> Tensor:
        weight, partners = pairing(step)
        mixed = weight * step.inputs + (1 - weight) * step.inputs[partners]
        of_clean, of_mixed = step.network(torch.cat([step.inputs, mixed])).chunk(2)
        return (step.loss(of_clean, step.labels) + mixed_loss(step, of_mixed, weight, partners)) / 2
