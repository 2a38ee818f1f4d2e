"""A small multi-layer perceptron."""

from torch import nn


def mlp(
    num_classes: int,
    in_channels: int,
    image_size: tuple[int, int],
    width: int = 256,
    depth: int = 2,
) -> nn.Module:
    """Return a network with ``depth`` hidden layers, each of ``width`` units with ReLU."""
    layers: list[nn.Module] = [nn.Flatten()]
    features = in_channels * image_size[0] * image_size[1]
    for _ in range(depth):
        layers += [nn.Linear(features, width), nn.ReLU(inplace=True)]
        features = width
    return nn.Sequential(*layers, nn.Linear(features, num_classes))
