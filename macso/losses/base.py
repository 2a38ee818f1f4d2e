"""The few operations that losses share."""

import torch
from torch import Tensor, nn


def constant(value: float) -> Tensor:
    """A setting held as a tensor, so that one compiled step serves every value of a grid."""
    return nn.Buffer(torch.tensor(float(value)), persistent=False)


def precise(logits: Tensor) -> Tensor:
    """``logits`` in float32 or better."""
    return logits.to(torch.promote_types(logits.dtype, torch.float32))


def one_hot(labels: Tensor, like: Tensor, smoothing: Tensor | float = 0.0) -> Tensor:
    """``1 - smoothing`` on the label and ``smoothing / (K - 1)`` elsewhere."""
    classes = like.shape[1]
    hot = (labels[:, None] == torch.arange(classes, device=like.device)).to(like.dtype)
    return hot * (1 - smoothing) + (1 - hot) * smoothing / (classes - 1)


def at_label(values: Tensor, labels: Tensor) -> Tensor:
    """``values[i, labels[i]]`` for each row."""
    return values.gather(1, labels[:, None].long())[:, 0]


def power(base: Tensor, exponent: Tensor) -> Tensor:
    """``base ** exponent`` with a finite gradient at 0, which exponents below 1 otherwise lack."""
    return base.clamp_min(1e-12) ** exponent
