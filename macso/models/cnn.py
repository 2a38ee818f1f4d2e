"""A small convolutional network."""

from torch import nn


def cnn(num_classes: int, in_channels: int, width: int = 16) -> nn.Module:
    """Return two convolutions with batch norm and pooling, followed by a hidden layer.

    The network accepts images of any size.
    """
    layers: list[nn.Module] = []
    for before, after in ((in_channels, width), (width, 2 * width)):
        layers += [
            nn.Conv2d(before, after, 3, padding=1, bias=False),
            nn.BatchNorm2d(after),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.ReLU(inplace=True),
        ]
    return nn.Sequential(
        *layers,
        nn.AdaptiveAvgPool2d(7),
        nn.Flatten(),
        nn.Linear(2 * width * 49, 8 * width),
        nn.ReLU(inplace=True),
        nn.Linear(8 * width, num_classes),
    )
