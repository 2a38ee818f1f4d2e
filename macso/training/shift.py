"""A trained network's scores on a shifted test set, or on an OOD set."""

import math
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from macso.data.batches import Batches
from macso.data.prepared import Array, Prepared
from macso.data.splits import fixed_split
from macso.evaluation.records import Fitted, Scores
from macso.evaluation.scores import NONE, Own, score_ood, score_split
from macso.metrics import log_softmax
from macso.predictions.base import Predictions
from macso.system.errors import UserError
from macso.training.build import Network
from macso.training.inference import predict

CHECKED_ROWS = 64
# Of the largest log-probability's size. Other processors and TF32 differ by less.
TOLERANCE = {"cpu": 5e-3, "cuda": 2e-2}


def restore(
    network: Network, weights: Path, data: Prepared, test_logits: Array, device: torch.device
) -> Network:
    """Load a run's weights, and make sure that they still give its stored ``test_logits``."""
    if not weights.exists():
        raise UserError(
            f"shifted test sets and export need {weights}, which is gone. Put it back, set "
            "`shift: false`, or delete the run's folder to train it anew."
        )
    changed = UserError(
        f"the network's code has changed since {weights.parent} was trained: its weights no longer "
        "give its stored predictions. Undo the change, or train it anew: set `reuse: false`, or "
        "delete that folder."
    )
    try:
        network.model.load_state_dict(safetensors.torch.load_file(weights))
    except RuntimeError:
        raise changed from None
    rows = np.arange(0, len(test_logits), max(1, len(test_logits) // CHECKED_ROWS))
    found = predict(network.to(device), Batches(fixed_split(data)[1].take(rows), device))
    expected = log_softmax(test_logits[rows])
    error = np.abs(found.double().log_softmax(1).cpu().numpy() - expected).max()
    if not error <= TOLERANCE[device.type] * np.abs(expected).max():
        raise changed
    return network


class Ensemble(nn.ModuleList):
    """Its logits' softmax is the mean of its members' probabilities."""

    def forward(self, inputs: Tensor) -> Tensor:
        if len(self) == 1:
            return self[0](inputs)
        each = torch.stack([member(inputs).double().log_softmax(1) for member in self])
        return each.logsumexp(0) - math.log(len(self))


def _predictions(
    network: nn.Module, data: Prepared, block: str, device: torch.device
) -> Predictions:
    batches = Batches(data.rows(block), device)
    logits, rows = predict(network, batches).cpu().numpy(), batches.rows
    return Predictions.of_logits(logits, rows.labels, rows.groups)


def score_shifted(
    network: nn.Module,
    shifted: Prepared,
    device: torch.device,
    fitted: Fitted,
    bins: int,
    own: Own = NONE,
) -> list[Scores]:
    """One pass serves every calibrator, and only one block's logits are in memory at a time."""
    rows = []
    for block in sorted(shifted.blocks):
        found = score_split(
            "shift", _predictions(network, shifted, block, device), fitted, bins, own
        )
        rows += [scores.of_block(block) for scores in found]
    return rows


def score_ood_set(
    network: nn.Module, ood: Prepared, device: torch.device, fitted: Fitted, test: Predictions
) -> list[Scores]:
    (block,) = ood.blocks
    return score_ood(test, _predictions(network, ood, block, device), fitted)
