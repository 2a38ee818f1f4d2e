"""Any architecture of timm, by name."""

import inspect
from pathlib import Path
from typing import Any

import timm
from torch import nn


def named(
    num_classes: int,
    in_channels: int,
    image_size: tuple[int, int],
    weights: Path | None,
    backbone: str,
    freeze: bool = False,
    zero_head: bool = False,
    **options: Any,
) -> Any:
    """timm's ``backbone``, from the file ``weights`` if there is one, with a new classifier.

    ``freeze`` trains the classifier alone; batch norm still follows the data.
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
    if num_classes:
        model.get_classifier().requires_grad_(True)
    if zero_head:
        for parameter in model.get_classifier().parameters():
            nn.init.zeros_(parameter)
    return model
