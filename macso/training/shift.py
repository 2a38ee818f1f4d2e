"""Loads a run's weights, and scores its network on a shifted test set or an OOD set.

A run stores no logits for these sets, so its network is run on them after training. OOD stands for
out-of-distribution: the inputs of such a set belong to none of the classes.
"""

import math
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from macso.data.batches import Batches
from macso.data.prepared import Array, Prepared, Rows
from macso.data.splits import fixed_split
from macso.evaluation.records import Fitted, Scores
from macso.evaluation.scores import NONE, Own, score_ood, score_split
from macso.metrics import log_softmax
from macso.predictions.base import Predictions
from macso.system.errors import UserError
from macso.training.build import Network
from macso.training.frozen import load_state
from macso.training.inference import predict

CHECKED_ROWS = 64
# How far a restored network's log-probabilities may be off, as a share of the largest in size.
# Another processor, or TF32, causes smaller differences than these.
TOLERANCE = {"cpu": 5e-3, "cuda": 2e-2}


def restore(
    network: Network, weights: Path, data: Prepared, test_logits: Array, device: torch.device
) -> Network:
    """Load a run's weights into a network, and check that it gives the stored ``test_logits``."""
    if not weights.exists():
        raise UserError(
            f"shifted sets, predictors and export need {weights}, which is gone. Put it back, "
            "set `shift: false`, or delete the run's folder to train it again."
        )
    changed = UserError(
        f"the network's code has changed since {weights.parent} was trained: its weights no longer "
        "give its stored predictions. Undo the change, or train it again: set `reuse: false`, or "
        "delete that folder."
    )
    try:
        load_state(network.model, safetensors.torch.load_file(weights))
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
    """Several networks as one. The softmax of its logits is the mean of their probabilities."""

    def forward(self, inputs: Tensor) -> Tensor:
        if len(self) == 1:
            return self[0](inputs)
        log_probs = torch.stack([member(inputs).double().log_softmax(1) for member in self])
        return log_probs.logsumexp(0) - math.log(len(self))


def _predictions(network: nn.Module, rows: Rows, device: torch.device) -> Predictions:
    logits = predict(network, Batches(rows, device)).cpu().numpy()
    return Predictions.of_logits(logits, rows.labels, rows.groups)


def score_shifted(
    network: nn.Module,
    shifted: Prepared,
    device: torch.device,
    fitted: Fitted,
    bins: int,
    own: Own = NONE,
) -> list[Scores]:
    """Return the scores of each block of a shifted set, raw and under each fitted calibrator.

    A block is one kind of shift at one severity. The network runs once on each block, and only one
    block's logits are in memory at a time.
    """
    rows = []
    for block in sorted(shifted.blocks):
        predicted = _predictions(network, shifted.rows(block), device)
        rows += [row.of_block(block) for row in score_split("shift", predicted, fitted, bins, own)]
    return rows


def score_ood_set(
    network: nn.Module, ood: Prepared, device: torch.device, fitted: Fitted, test: Predictions
) -> list[Scores]:
    """Return how well the network's confidence tells the test inputs from the OOD inputs."""
    (block,) = ood.blocks
    return score_ood(test, _predictions(network, ood.rows(block), device), fitted)
