"""Takes batches from stored rows, and augments and normalises images on the device.

There is no DataLoader: a batch is one indexing operation, and each image gets its own random
augmentation.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from macso.data.prepared import Rows

# Rows are copied to the GPU if they need less than this share of the run's GPU memory.
RESIDENT_SHARE = 0.25


class Batches:
    """Gives the inputs of some rows on the device.

    Rows that fit are copied to the GPU once. Otherwise each batch is read from the mapped file.
    """

    sharing = 1  # the number of runs on the GPU; all see the same free memory when they start

    def __init__(self, rows: "Rows", device: torch.device) -> None:
        self.rows, self.device = rows, device
        self.labels = torch.tensor(rows.labels, device=device)
        self.resident = None
        if device.type == "cuda":
            size = rows.inputs[0].nbytes * len(self)
            free, total = torch.cuda.mem_get_info(device)
            if size < RESIDENT_SHARE * min(free, total / self.sharing):
                self.resident = self._read(np.arange(len(self)))

    def __len__(self) -> int:
        return len(self.rows.labels)

    def _read(self, indices: np.ndarray) -> Tensor:
        inputs = np.asarray(self.rows.inputs)[self.rows.places[indices]]
        return torch.from_numpy(inputs).to(self.device)

    def inputs(self, on_host: Tensor, on_device: Tensor) -> Tensor:
        """Return the inputs at some indices.

        The same indices are passed on the host and on the device, so that neither has to wait for a
        copy from the other.
        """
        return self._read(on_host.numpy()) if self.resident is None else self.resident[on_device]


class Transform(nn.Module):
    """Turns stored uint8 images into a network's input. Other inputs pass through unchanged.

    Args:
        mean: each channel's mean, on a scale from 0 to 1.
        std: each channel's standard deviation, on the same scale.
        crop: the pixels of black padding within which each image is shifted at random.
        flip: whether to mirror images left to right at random.
        turn: whether to rotate images by a random number of quarter turns.
    """

    def __init__(
        self,
        mean: Sequence[float],
        std: Sequence[float],
        crop: int = 0,
        flip: bool = False,
        turn: bool = False,
    ) -> None:
        super().__init__()
        self.crop, self.flip, self.turn = crop, flip, turn
        self.settings = {"mean": list(mean), "std": list(std)}
        self.scale = nn.Buffer(1 / (255 * torch.tensor(std, dtype=torch.float32)))
        self.shift = nn.Buffer(-255 * torch.tensor(mean, dtype=torch.float32) * self.scale)

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """Return a random row for each image: its shift down and right, its flip and its turns."""
        offsets = 2 * self.crop + 1
        limits = offsets, offsets, 2 if self.flip else 1, 4 if self.turn else 1
        return torch.stack([torch.randint(n, (count,), generator=generator) for n in limits], 1)

    def augment(self, images: Tensor, draws: Tensor) -> Tensor:
        """Shift, flip and rotate the images, all in one `gather` of whole pixels."""
        count, height, width, channels = images.shape
        down, right, flipped, turns = draws[:, :, None, None].unbind(1)
        y = torch.arange(height, device=images.device)[None, :, None]
        x = torch.arange(width, device=images.device)[None, None, :]
        if self.turn:
            y, x = torch.where(turns % 2 == 1, x, y), torch.where(turns % 2 == 1, width - 1 - y, x)
            y = torch.where(turns > 1, height - 1 - y, y)
            x = torch.where(turns > 1, width - 1 - x, x)
        x = torch.where(flipped == 1, width - 1 - x, x)
        padded = nn.functional.pad(images, (0, 0, *[self.crop] * 4))
        place = (y + down) * padded.shape[2] + (x + right)
        place = place.view(count, -1, 1).expand(-1, -1, channels)
        return padded.view(count, -1, channels).gather(1, place).view(images.shape)

    def forward(self, inputs: Tensor, draws: Tensor | None = None) -> Tensor:
        """Return normalised images with channels first, augmented if ``draws`` are given."""
        if inputs.dtype != torch.uint8:
            return inputs
        if draws is not None and (self.crop or self.flip or self.turn):
            inputs = self.augment(inputs, draws)
        # `permute` puts the channels first in the shape, but leaves them last in memory.
        return inputs.float().mul_(self.scale).add_(self.shift).permute(0, 3, 1, 2)
