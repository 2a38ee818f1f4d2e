"""Monte Carlo dropout (Gal and Ghahramani, 2016)."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from macso.system.errors import UserError
from macso.training.predictors.base import Trained, mean_prediction

OF_CHANNELS = nn.Dropout1d, nn.Dropout2d, nn.Dropout3d


class MCDropout(nn.Module):
    """Averages the probabilities of ``passes`` passes with dropout on.

    Batch norm acts as in testing. Each pass drops the same units for every row, so a row's
    prediction does not depend on the rest of its batch.
    """

    def __init__(self, seed: int, passes: int = 10) -> None:
        super().__init__()
        self.seed, self.passes = seed, passes

    def _dropped(self, place: tuple[int, int], layer: nn.Dropout, _: object, x: Tensor) -> Tensor:
        """Return a layer's output with units dropped. ``place`` numbers the pass and the layer."""
        shape = x.shape[1:]
        if isinstance(layer, OF_CHANNELS):
            shape = torch.Size([shape[0], *(1 for _ in shape[1:])])
        # RandomState, because NumPy keeps its stream the same in every version.
        kept = np.random.RandomState([self.seed, *place]).random_sample(shape) >= layer.p
        return x * torch.from_numpy(kept / (1 - layer.p)).to(x)

    def forward(self, network: Trained, inputs: Tensor) -> Tensor:
        modules = network.model.modules()
        layers = [m for m in modules if isinstance(m, (nn.Dropout, *OF_CHANNELS)) and 0 < m.p < 1]
        if not layers:
            raise UserError(
                "mc-dropout needs a network with a torch.nn.Dropout whose rate is not 0"
            )
        logits = []
        for number in range(self.passes):
            with ExitStack() as hooks:
                for index, layer in enumerate(layers):
                    drop = partial(self._dropped, (number, index))
                    hooks.enter_context(layer.register_forward_hook(drop))
                logits.append(network(inputs))
        return mean_prediction(logits)
