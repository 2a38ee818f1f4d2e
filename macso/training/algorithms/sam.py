"""Sharpness-aware minimisation (Foret et al., 2021)."""

import torch
from torch import Tensor, nn

from macso.losses.base import NonNegative, in_range
from macso.training.step import Step


class SAM(nn.Module):
    """Trains on the loss at the weights ``w + rho g / |g|``, where g is the gradient at w.

    A step takes two passes. Only the first pass updates batch norm's statistics, and what a loss
    remembers of each sample, such as MACSO's targets. Dropout drops the same units in both passes.
    """

    compiles = False  # torch.compile cannot take a backward pass inside a graph

    def __init__(self, rho: NonNegative = 0.05) -> None:
        super().__init__()
        self.rho = in_range("rho", rho)

    def forward(self, step: Step) -> Tensor:
        network, device = step.network, step.inputs.device
        weights = {name: w for name, w in network.named_parameters() if w.requires_grad}
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            loss = step.loss(network(step.inputs), step.labels)
        gradients = torch.autograd.grad(loss, list(weights.values()), materialize_grads=True)
        scale = self.rho / (nn.utils.get_total_norm(gradients) + 1e-12)
        moved = {
            name: w + scale * g for (name, w), g in zip(weights.items(), gradients, strict=True)
        }
        buffer_copies = {name: buffer.clone() for name, buffer in network.named_buffers()}
        logits = torch.func.functional_call(network, moved | buffer_copies, step.inputs)
        return step.loss(logits, step.labels, remember=False)
