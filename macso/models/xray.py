"""The MACSO paper's network for chest X-rays."""

from pathlib import Path

import torch
from torch import nn

from macso.models.named import named


def xray_resnet50(
    num_classes: int,
    in_channels: int,
    image_size: tuple[int, int],
    weights: Path | None,
    backbone: str = "resnet50.tv_in1k",
    freeze: bool = True,
) -> nn.Module:
    """Return timm's ResNet-50, followed by a 1x1 convolution and three dense layers."""
    # With 0 classes and no pooling, timm's network returns its last feature map.
    trunk = named(0, in_channels, image_size, weights, backbone, freeze, global_pool="")
    reduce = nn.Conv2d(trunk.num_features, 512, 1), nn.BatchNorm2d(512), nn.ReLU(inplace=True)
    model = nn.Sequential(trunk, *reduce, nn.MaxPool2d(2, ceil_mode=True), nn.Flatten())
    with torch.no_grad():
        features = model.eval()(torch.zeros(1, in_channels, *image_size)).shape[1]
    for before, after in ((features, 256), (256, 64)):
        model.extend([nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU(), nn.Dropout(0.5)])
    return model.append(nn.Linear(64, num_classes)).train()
