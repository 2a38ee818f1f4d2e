"""A small multi-layer perceptron."""

from torch import nn


def mlp(
    num_classes: int,
    in_channels: int,
    image_size: tuple[int, int],
    width: int = 256,
    depth: int = 2,
    *,
    dropout: float = 0,
) -> nn.Module:
    """Return a network with ``depth`` hidden layers, each of ``width`` units with ReLU."""
    layers: list[nn.Module] = [nn.Flatten()]
    features = in_channels * image_size[0] * image_size[1]
    for _ in range(depth):
        activation: nn.Module = nn.ReLU(inplace=True)
        if dropout:  # nested, so that the weights have the same names with and without it
            activation = nn.Sequential(activation, nn.Dropout(dropout))
        layers += [nn.Linear(features, width), activation]
        features = width
    return nn.Sequential(*layers, nn.Linear(features, num_classes))
