"""Runs a network on all the rows of a split, in batches that suit the device."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from macso.data.batches import Batches

# The number of input values in a batch: few enough for a CPU's cache, and enough to fill a GPU.
CPU_VALUES, GPU_VALUES = 2**16, 2**20


def in_batches(batches: Batches) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the row indices and the inputs of each batch, in order."""
    values = CPU_VALUES if batches.device.type == "cpu" else GPU_VALUES
    size = max(1, values // batches.rows.inputs[0].size)
    order = torch.arange(len(batches))
    for on_host, on_device in zip(
        order.split(size), order.to(batches.device).split(size), strict=True
    ):
        yield on_device, batches.inputs(on_host, on_device)


@torch.no_grad()
def predict(network: nn.Module, batches: Batches) -> Tensor:
    """Return the logits of all rows, in order. They are float32, even if training is not."""
    network.eval()
    return torch.cat([network(inputs) for _, inputs in in_batches(batches)])
