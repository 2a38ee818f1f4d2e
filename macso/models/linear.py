"""Logistic regression: the usual probe of a frozen encoder's features."""

from torch import nn


def linear(num_classes: int, in_channels: int, image_size: tuple[int, int]) -> nn.Module:
    features = in_channels * image_size[0] * image_size[1]
    return nn.Sequential(nn.Flatten(), nn.Linear(features, num_classes))
