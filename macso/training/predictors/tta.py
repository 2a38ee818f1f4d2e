"""Test-time augmentation (Ashukha et al., 2020)."""

import torch
from torch import Tensor, nn

from macso.data.batches import Transform
from macso.training.predictors.base import Trained, mean_prediction

DRAWS_PER_VIEW = 100  # enough to find every view if there are fewer than were asked for


class TTA(nn.Module):
    """Averages the probabilities over an image and up to ``views - 1`` augmented copies.

    The copies are shifted, mirrored and turned as in training, and no two are alike. Every image
    gets the same augmentations, so its prediction does not depend on the rest of its batch.
    """

    def __init__(self, crop: int, flip: bool, turn: bool, seed: int, views: int = 8) -> None:
        super().__init__()
        self.transform = Transform([0], [1], crop, flip, turn)
        drawn = self.transform.draw(DRAWS_PER_VIEW * views, torch.Generator().manual_seed(seed))
        distinct = dict.fromkeys([(crop, crop, 0, 0), *map(tuple, drawn.tolist())])
        self.draws = nn.Buffer(torch.tensor(list(distinct)[:views]))

    def forward(self, network: Trained, images: Tensor) -> Tensor:
        count = images.shape[0]
        views = (self.transform.augment(images, draw.expand(count, -1)) for draw in self.draws)
        return mean_prediction([network(view) for view in views])
