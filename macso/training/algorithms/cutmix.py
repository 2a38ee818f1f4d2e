"""CutMix (Yun et al., 2019)."""

import torch
from torch import Tensor

from macso.losses.base import constant
from macso.training.algorithms.mixup import Mixing, mixed_loss, pairing
from macso.training.step import Step


def _span(size: int, share: Tensor, centre: Tensor) -> Tensor:
    """Which of a side's pixels lie in the box. Unlike slices, a mask keeps the shapes fixed."""
    length, pixels = (size * share).floor(), torch.arange(size, device=share.device)
    start = (size * centre).floor() - (length / 2).floor()
    return (pixels >= start) & (pixels < start + length)


class CutMix(Mixing):
    """In ``share`` of the batches, a box of each image is its partner's."""

    def __init__(self, alpha: float = 1.0, share: float = 1.0) -> None:
        super().__init__(alpha)
        self.share = constant("share", share, high=1)

    def forward(self, step: Step) -> Tensor:
        (weight, partners), (down, right, chance) = pairing(step), step.draws[0, 2:]
        side, (height, width) = (1 - weight).sqrt(), step.inputs.shape[2:]
        box = _span(height, side, down)[:, None] & _span(width, side, right) & (chance < self.share)
        logits = step.network(torch.where(box, step.inputs[partners], step.inputs))
        # The image's edge may have cut the box, so the labels go by what is left of it.
        return mixed_loss(step, logits, 1 - box.float().mean(), partners)
