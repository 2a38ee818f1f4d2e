"""Rebuilds the networks of finished runs from their stored weights."""

import torch

from macso.evaluation import stored
from macso.runs import store
from macso.runs.loading import data_of, import_code
from macso.runs.run import Run
from macso.training.build import Network
from macso.training.shift import Ensemble, restore


def restored(runs: list[Run], device: torch.device) -> Ensemble:
    """Return the networks of one seed's runs as an ensemble, which may have a single member.

    Raise an error if a network no longer gives its stored predictions.
    """
    import_code(runs[0])
    data, members = data_of(runs[0]), Ensemble()
    for run in runs:
        network = Network(run.spec, data, run.weights)
        logits = stored.arrays(run.folder)["test_logits"]
        members.append(restore(network, run.folder / store.WEIGHTS, data, logits, device))
    return members
