"""Sharpness-aware minimisation (Foret et al., 2021)."""

import torch
from torch import Tensor, nn

from macso.losses.base import in_range
from macso.training.step import Step


class SAM(nn.Module):
    """The loss at the weights ``w + rho g / |g|``, where g is its gradient at w.

    Only the first pass moves batch norm and the losses' state. Both passes drop the same units.
    """

    compiles = False  # torch.compile takes no backward pass within a graph

    def __init__(self, rho: float = 0.05) -> None:
        super().__init__()
        self.rho = in_range("rho", rho)

    def forward(self, step: Step) -> Tensor:
        network, device = step.network, step.inputs.device
        weights = {name: w for name, w in network.named_parameters() if w.requires_grad}
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            here = step.loss(network(step.inputs), step.labels)
        gradients = torch.autograd.grad(here, list(weights.values()), materialize_grads=True)
        scale = self.rho / (nn.utils.get_total_norm(gradients) + 1e-12)
        moved = {
            name: w + scale * g for (name, w), g in zip(weights.items(), gradients, strict=True)
        }
        spare = {name: buffer.clone() for name, buffer in network.named_buffers()}
        logits = torch.func.functional_call(network, moved | spare, step.inputs)
        return step.loss(logits, step.labels, remember=False)
