"""Batches cut from uint8 data on the device, and augmented there with a draw per sample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from macso.data.prepared import Rows

RESIDENT_SHARE = 0.25  # of a run's part of a GPU's memory; a larger block stays mapped from disk


class Batches:
    sharing = 1  # runs on this GPU, which all find the same memory free when they start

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
        """The rows at some indices, given on both sides so that neither waits for the other."""
        return self._read(on_host.numpy()) if self.resident is None else self.resident[on_device]


class Transform(nn.Module):
    """From stored rows to a network's input. Images are cropped, flipped, turned and normalised.

    Args:
        crop: pixels of black padding, within which each image is shifted.
        turn: by a random number of quarter turns.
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
        """For each sample: its offsets down and right, whether it is flipped, and its turns."""
        offsets = 2 * self.crop + 1
        limits = offsets, offsets, 2 if self.flip else 1, 4 if self.turn else 1
        return torch.stack([torch.randint(n, (count,), generator=generator) for n in limits], 1)

    def _augment(self, images: Tensor, draws: Tensor) -> Tensor:
        """All three as one gather of whole pixels."""
        count, height, width, channels = images.shape
        down, right, flipped, turns = draws[:, :, None, None].unbind(1)
        y = torch.arange(height, device=images.device)[None, :, None]
        x = torch.arange(width, device=images.device)[None, None, :]
        if self.turn:
            y, x = torch.where(turns % 2 == 1, x, y), torch.where(turns % 2 == 1, width - 1 - y, x)
            y, x = (
                torch.where(turns > 1, height - 1 - y, y),
                torch.where(turns > 1, width - 1 - x, x),
            )
        x = torch.where(flipped == 1, width - 1 - x, x)
        padded = nn.functional.pad(images, (0, 0, *[self.crop] * 4))
        place = (y + down) * padded.shape[2] + (x + right)
        place = place.view(count, -1, 1).expand(-1, -1, channels)
        return padded.view(count, -1, channels).gather(1, place).view(images.shape)

    def forward(self, inputs: Tensor, draws: Tensor | None = None) -> Tensor:
        if inputs.dtype != torch.uint8:
            return inputs
        if draws is not None and (self.crop or self.flip or self.turn):
            inputs = self._augment(inputs, draws)
        # Stored with channels last, and left so in memory.
        return inputs.float().mul_(self.scale).add_(self.shift).permute(0, 3, 1, 2)
