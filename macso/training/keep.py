"""Which epoch's network a run keeps."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def _scaled_nll(logits: Tensor, labels: Tensor) -> float:
    """At the best temperature from 0.01 to 100, found on ever finer grids of its logarithm."""
    centre, reach = 0.0, 2.0
    for _ in range(4):
        exponents = torch.linspace(centre - reach, centre + reach, 9).clamp(-2, 2).tolist()
        losses = [cross_entropy(logits / 10**exponent, labels).item() for exponent in exponents]
        centre, reach = exponents[losses.index(min(losses))], reach / 4
    return min(losses)


def merit(keep: str, epoch: int, logits: Tensor, labels: Tensor) -> float:
    """Of an epoch, from its validation logits. The first epoch of the highest merit is kept."""
    if keep == "last":
        return epoch
    if keep == "accuracy":
        return (logits.argmax(1) == labels).double().mean().item()
    if keep == "nll":
        return -cross_entropy(logits.double(), labels).item()
    return -_scaled_nll(logits.double(), labels)
