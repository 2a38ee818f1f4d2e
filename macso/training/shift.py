"""A trained network's scores on a shifted test set."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors.torch
import torch

from macso.data.batches import Batches
from macso.errors import UserError
from macso.posthoc.scoring import Fitted, score_rows
from macso.training.build import Network
from macso.training.inference import predict

if TYPE_CHECKING:
    from macso.data.prepared import Prepared


def restore(network: Network, weights: Path, device: torch.device) -> Network:
    if not weights.exists():
        raise UserError(
            f"shifted test sets need {weights}, which is gone. Put it back, set `shift: false`, or "
            "delete the run's folder to train it anew."
        )
    network.model.load_state_dict(safetensors.torch.load_file(weights))
    return network.to(device)


def score_shifted(
    network: Network, shifted: "Prepared", device: torch.device, fitted: Fitted, bins: int
) -> list[dict[str, Any]]:
    """One pass serves every calibrator, and only one block's logits are in memory at a time."""
    rows = []
    for block in sorted(shifted.blocks):
        batches = Batches(shifted.rows(block), device)
        logits = predict(network, batches).cpu().numpy()
        rows += score_rows(logits, batches.rows.labels, fitted, bins, split="shift", block=block)
    return rows
