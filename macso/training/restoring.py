"""Rebuilds the networks of finished runs from their stored weights."""

import numpy as np
import torch

from macso.evaluation import stored
from macso.runs import store
from macso.runs.loading import data_of, import_code
from macso.runs.run import Run
from macso.training.build import Network, for_folds
from macso.training.shift import Ensemble, restore


class _Reference(torch.nn.Module):
    """A reference model, called like a network. It is fitted again, since it is not stored."""

    def __init__(self, run: Run) -> None:
        from macso.references.run import predictors

        super().__init__()
        self.predictors = predictors(run.spec, data_of(run))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        logits = [predict(inputs.numpy()) for predict in self.predictors]
        return torch.from_numpy(np.mean(logits, axis=0))


def restored(runs: list[Run], device: torch.device) -> Ensemble:
    """Return the networks of one seed's runs as an ensemble, which may have a single member.

    Raise an error if a network no longer gives its stored predictions.
    """
    import_code(runs[0])
    if runs[0].spec.is_reference:
        return Ensemble([_Reference(runs[0])])
    data, members = data_of(runs[0]), Ensemble()
    for run in runs:
        network = Network(run.spec, data, run.weights)
        network.model = for_folds(network.model, run.spec.recipe.folds)
        logits = stored.arrays(run.folder)["test_logits"]
        members.append(restore(network, run.folder / store.WEIGHTS, data, logits, device))
    return members
