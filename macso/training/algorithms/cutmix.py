"""CutMix (Yun et al., 2019), which pastes a box from one image into another image."""

import torch
from torch import Tensor

from macso.losses.base import NonNegative, Share, constant
from macso.training.algorithms.mixup import Mixup, mixed_loss, pairing
from macso.training.step import Step


def _span(size: int, fraction: Tensor, centre: Tensor) -> Tensor:
    """Return a mask of the pixels that lie in the box, along one side of ``size`` pixels.

    The box's length and its centre are given as fractions of the side. Unlike a slice, a mask keeps
    all shapes fixed, so that the step can be compiled.
    """
    length, pixels = (size * fraction).floor(), torch.arange(size, device=centre.device)
    start = (size * centre).floor() - (length / 2).floor()
    return (pixels >= start) & (pixels < start + length)


class CutMix(Mixup):
    """Replaces a box of each image by the same box of its partner, in ``share`` of the batches."""

    def __init__(self, alpha: NonNegative = 1.0, share: Share = 1.0) -> None:
        super().__init__(alpha)
        self.share = constant("share", share, high=1)

    def forward(self, step: Step) -> Tensor:
        weight, partners = pairing(step)
        # Three uniform random numbers, from `Mixup.draw`: the box's centre, and whether to paste.
        down, right, chance = step.draws[0, 2:]
        height, width = step.inputs.shape[2:]
        side = (1 - weight).sqrt()
        box = _span(height, side, down)[:, None] & _span(width, side, right) & (chance < self.share)
        logits = step.network(torch.where(box, step.inputs[partners], step.inputs))
        # The image's edge may have cut the box, so the labels are weighted by what remains.
        return mixed_loss(step, logits, 1 - box.float().mean(), partners)
