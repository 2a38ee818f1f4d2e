"""Logistic regression, which is the usual classifier on a frozen encoder's features."""

from torch import nn


def linear(num_classes: int, in_channels: int, image_size: tuple[int, int]) -> nn.Module:
    """Return a single linear layer on the flattened input."""
    features = in_channels * image_size[0] * image_size[1]
    return nn.Sequential(nn.Flatten(), nn.Linear(features, num_classes))
