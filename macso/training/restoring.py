"""Rebuilds the networks of finished runs from their stored weights."""

import numpy as np
import torch

from macso.evaluation import stored
from macso.runs import store
from macso.runs.loading import data_of, import_code
from macso.runs.run import Run
from macso.training.build import Folds, Network, for_folds
from macso.training.predicting import with_predictor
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


def restored_network(run: Run, device: torch.device) -> Network:
    """Return a run's trained network, with all of its folds but without any predictor.

    Raise an error if it no longer gives its stored predictions.
    """
    data, folder = data_of(run), run.trained.folder
    network = Network(run.spec, data, run.weights)
    network.model = for_folds(network.model, run.spec.recipe.folds)
    return restore(
        network, folder / store.WEIGHTS, data, stored.arrays(folder)["test_logits"], device
    )


def restored(runs: list[Run], device: torch.device) -> Ensemble:
    """Return one seed's runs as an ensemble, which may have a single member.

    A predictor is fitted again, with the same seed as before.
    """
    import_code(runs[0])
    if runs[0].spec.is_reference:
        return Ensemble([_Reference(runs[0])])
    members = Ensemble()
    for run in runs:
        network = restored_network(run, device)
        members.append(
            Folds(with_predictor(run.spec, network, data_of(run))) if run.prediction else network
        )
    return members
