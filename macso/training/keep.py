"""Scores each epoch by the recipe's `keep` setting, to choose whose weights a run keeps."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def merit(keep: str, epoch: int, logits: Tensor, labels: Tensor) -> float:
    """Return an epoch's score from its validation logits. A run keeps the first highest score."""
    if keep == "last":
        return epoch
    if keep == "accuracy":
        return (logits.argmax(1) == labels).double().mean().item()
    if keep == "nll":
        return -cross_entropy(logits.double(), labels).item()
    return -_scaled_nll(logits.double(), labels)


def _scaled_nll(logits: Tensor, labels: Tensor) -> float:
    """Return the NLL at the best temperature from 0.01 to 100.

    The temperature's logarithm is searched on four grids, each finer than the last.
    """
    # `macso.posthoc.temperature` fits a temperature too, but cannot be used here:
    # - It finds the exact minimum, and it holds the temperature near 1 if fewer than four
    #   validation rows are wrong. Its NLL differs, so some runs would keep another epoch.
    # - Importing it would put its behaviour version in the name of every run. All stored runs would
    #   be trained again, and again after each later change to that calibrator.
    centre, radius = 0.0, 2.0
    for _ in range(4):
        exponents = torch.linspace(centre - radius, centre + radius, 9).clamp(-2, 2).tolist()
        losses = [cross_entropy(logits / 10**exponent, labels).item() for exponent in exponents]
        centre, radius = exponents[losses.index(min(losses))], radius / 4
    return min(losses)
