"""RegMixup (Pinto et al., 2022), which adds mixup to the plain loss as a regulariser."""

import torch
from torch import Tensor

from macso.losses.base import NonNegative
from macso.training.algorithms.mixup import Mixup, mixed_loss, pairing
from macso.training.step import Step


class RegMixup(Mixup):
    """Trains on the mean of the loss on the clean batch and the loss on the mixed batch.

    As in its authors' code, both batches go through the network in one pass.
    """

    def __init__(self, alpha: NonNegative = 20.0) -> None:
        super().__init__(alpha)

    def forward(self, step: Step) -> Tensor:
        weight, partners = pairing(step)
        mixed = weight * step.inputs + (1 - weight) * step.inputs[partners]
        clean_logits, mixed_logits = step.network(torch.cat([step.inputs, mixed])).chunk(2)
        clean_loss = step.loss(clean_logits, step.labels)
        return (clean_loss + mixed_loss(step, mixed_logits, weight, partners)) / 2
