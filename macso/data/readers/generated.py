"""Generates five corruptions of the test images, at five severities each.

They serve data sets for which no corrupted test set has been published.
"""

import io
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as F

from macso.data.images import as_image
from macso.data.members import Members
from macso.data.prepared import Array, InputKind
from macso.data.splits import fixed_split
from macso.data.writer import Writer
from macso.system.errors import UserError

CHUNK_VALUES = 2**24  # are corrupted at a time, to bound the memory


def _noise(images: Tensor, sd: float) -> Tensor:
    return (images + 255 * sd * torch.randn(images.shape)).round().clamp(0, 255).byte()


def _blur(images: Tensor, share: float) -> Tensor:
    """Return images blurred by a Gaussian whose sigma is a ``share`` of their shorter side."""
    side = min(images.shape[2:])
    radius = min(math.ceil(3 * share * side), side - 1)
    return F.gaussian_blur(images, [2 * radius + 1] * 2, [share * side] * 2)


def _pixelate(images: Tensor, share: float) -> Tensor:
    """Return the images shrunk to a ``share`` of their sides, and enlarged again."""
    small = F.resize(images, [max(1, round(share * side)) for side in images.shape[2:]])
    return F.resize(small, list(images.shape[2:]), InterpolationMode.NEAREST_EXACT)


def _jpeg(images: Tensor, quality: int) -> Tensor:
    def compressed(pixels: Array) -> Array:  # with Pillow: torchvision's codecs are deprecated
        stream = io.BytesIO()
        as_image(pixels).save(stream, "JPEG", quality=quality)
        return np.asarray(Image.open(stream, formats=["JPEG"])).reshape(pixels.shape)

    changed = np.stack(list(map(compressed, images.permute(0, 2, 3, 1).numpy())))
    return torch.from_numpy(changed).permute(0, 3, 1, 2)


# Each corruption's function, and its argument at each severity.
CORRUPTIONS: dict[str, tuple[Callable[[Tensor, Any], Tensor], tuple[float, ...]]] = {
    "noise": (_noise, (0.04, 0.08, 0.12, 0.18, 0.26)),
    "blur": (_blur, (0.015, 0.022, 0.03, 0.04, 0.055)),
    "contrast": (F.adjust_contrast, (0.75, 0.5, 0.4, 0.3, 0.15)),
    "pixelation": (_pixelate, (0.8, 0.65, 0.5, 0.4, 0.3)),
    "jpeg": (_jpeg, (50, 30, 20, 10, 5)),
}


def read(_: Members, out: Writer) -> None:
    """Add a block for each corruption and severity. No file is read, only the clean set."""
    assert out.clean
    if out.clean.kind is not InputKind.IMAGES:
        raise UserError("corruptions can be generated for images only; set `corruptions: null`")
    test = fixed_split(out.clean)[1]
    step = max(1, CHUNK_VALUES // math.prod(out.clean.shape))
    out.official, out.levels = False, None  # the clean set has been scaled to 8 bits already
    torch.manual_seed(0)
    for start in range(0, len(test.labels), step):
        rows = slice(start, start + step)
        images = torch.tensor(test.inputs[test.places[rows]]).permute(0, 3, 1, 2).contiguous()
        for name, (corrupt, levels) in CORRUPTIONS.items():
            for severity, level in enumerate(levels, start=1):
                changed = corrupt(images, level).permute(0, 2, 3, 1).numpy()
                out.add(f"generated_{name}/{severity}", changed, test.labels[rows], framed=True)
