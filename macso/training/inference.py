"""Runs a network on all the rows of a split, in batches that suit the device."""

import torch
from torch import Tensor, nn

from macso.data.batches import Batches

# The number of input values in a batch: few enough for a CPU's cache, and enough to fill a GPU.
CPU_VALUES, GPU_VALUES = 2**16, 2**20


@torch.no_grad()
def predict(network: nn.Module, batches: Batches) -> Tensor:
    """Return the logits of all rows, in order. They are float32, even if training is not."""
    network.eval()
    values = CPU_VALUES if batches.device.type == "cpu" else GPU_VALUES
    size = max(1, values // batches.rows.inputs[0].size)
    order = torch.arange(len(batches))
    # Each batch's row indices, once on the CPU and once on the device.
    pairs = zip(order.split(size), order.to(batches.device).split(size), strict=True)
    return torch.cat([network(batches.inputs(*indices)) for indices in pairs])
