"""Uses any timm network as an image encoder, with the preprocessing that it was trained with."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from macso.data.batches import Transform
from macso.data.encoders.encoder import Encoder
from macso.data.formats import ENCODER_WEIGHTS
from macso.data.images import as_image
from macso.data.prepared import Array, InputKind, Prepared, Rows
from macso.system.errors import UserError

IMAGES_AT_A_TIME = 32


def _data_config(name: str) -> dict[str, Any]:
    """Return timm's description of a network's input: its size, crop, mean and so on."""
    import timm

    if not timm.is_model(name):
        raise UserError(f"timm has no network '{name}'")
    found = timm.models.get_pretrained_cfg(name).to_dict()  # type: ignore[union-attr]
    return dict(timm.data.resolve_data_config(pretrained_cfg=found))


@cache
def framing(name: str) -> Callable[[Image.Image], Array]:
    """Return a function that resizes and crops any image as the timm network ``name`` expects."""
    import timm

    *resize_and_crop, _to_tensor, _normalise = timm.data.create_transform(
        **_data_config(name)
    ).transforms

    def framed(image: Image.Image) -> Array:
        image = image.convert("RGB")
        for step in resize_and_crop:
            image = step(image)
        return np.asarray(image)

    return framed


def framing_steps(name: str) -> list[dict[str, Any]]:
    """Return the steps of `framing` as JSON, for users of an ONNX model who lack timm."""
    config = _data_config(name)
    height, width = config["input_size"][1:]
    resized = [math.floor(side / config["crop_pct"]) for side in (height, width)]
    resize = {"step": "resize", "interpolation": config["interpolation"]}
    if config["crop_mode"] == "squash":
        resize |= {"height": resized[0], "width": resized[1]}
    elif config["crop_mode"] == "center" and height == width:
        resize |= {"shorter_side": resized[0]}
    else:
        fit = "within" if config["crop_mode"] == "border" else "to_cover"
        resize |= {f"keep_ratio_{fit}": resized}
    crop = {"step": "centre_crop", "height": height, "width": width}
    if config["crop_mode"] == "border":
        crop["padding"] = [round(255 * value) for value in config["mean"]]
    return [resize, crop]


class ImageEncoder(Encoder):
    """Maps uint8 images, resized by `framing` and with channels last, to pooled features."""

    takes = InputKind.IMAGES

    def __init__(self, name: str, folder: Path) -> None:
        import timm

        super().__init__()
        self.name, config = name, _data_config(name)
        self.shape = [*config["input_size"][1:], 3]
        self.transform = Transform(config["mean"], config["std"])
        local = {"file": str(folder / ENCODER_WEIGHTS), "custom_load": False}
        self.trunk = timm.create_model(name, True, pretrained_cfg_overlay=local, num_classes=0)
        self.trunk.to(memory_format=torch.channels_last)

    def batches(self, data: Prepared, rows: Rows) -> Iterator[tuple[Array, dict[str, Tensor]]]:
        for places in np.array_split(rows.places, math.ceil(len(rows.places) / IMAGES_AT_A_TIME)):
            images = np.asarray(rows.inputs[places])
            if not data.framed_for:
                images = np.stack([framing(self.name)(as_image(row)) for row in images])
            yield places, {"images": torch.from_numpy(images)}

    def forward(self, images: Tensor) -> Tensor:
        return self.trunk(self.transform(images))
