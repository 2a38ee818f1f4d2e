"""Builds any architecture of the timm library from its name."""

import inspect
from pathlib import Path
from typing import Any

import timm
from torch import nn

from macso.models.lora import add_lora


def named(
    num_classes: int,
    in_channels: int,
    image_size: tuple[int, int],
    weights: Path | None,
    backbone: str,
    freeze: bool = False,
    zero_head: bool = False,
    lora: int | None = None,
    **options: Any,
) -> Any:
    """Return a timm network with a new classifier.

    Args:
        num_classes: the number of classes, or 0 for a network without a classifier.
        weights: a file of pretrained weights, or None to start from random weights.
        backbone: the name of the architecture in timm.
        freeze: whether to train only the classifier. Batch norm's statistics are still updated.
        zero_head: whether the classifier starts at zero.
        lora: the rank of the updates that are trained in place of all but the classifier.
        options: further arguments of `timm.create_model`.
    """
    options |= {"in_chans": in_channels, "num_classes": num_classes}
    if weights is not None:
        options |= {
            "pretrained": True,
            "pretrained_cfg_overlay": {"file": str(weights), "custom_load": False},
        }
    model: Any = timm.create_model(backbone, **options)
    if "img_size" in inspect.signature(type(model)).parameters:  # transformers are built for a size
        model = timm.create_model(backbone, **{"img_size": image_size, **options})
    model.requires_grad_(not freeze)
    if lora:
        add_lora(model, lora, backbone)
    if num_classes:
        model.get_classifier().requires_grad_(True)
    if zero_head:
        for parameter in model.get_classifier().parameters():
            nn.init.zeros_(parameter)
    return model
