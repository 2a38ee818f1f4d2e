"""Fits a predictor to a finished run's networks, and stores its predictions as a run of their own.

That run's folder lies inside the trained run's folder. Selection, scoring and reports treat it like
any other run.
"""

import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from macso.data.batches import Batches
from macso.data.prepared import Prepared
from macso.data.splits import Splits
from macso.runs import store
from macso.runs.description import Outcome, write_record
from macso.runs.folds import folds_of, splits_for
from macso.runs.logits import store_predictions
from macso.runs.record import RunRecord
from macso.runs.spec import RunSpec
from macso.system.errors import UserError
from macso.training.build import Network, instantiate
from macso.training.inference import predict
from macso.training.predictors.base import Predicting, Rows, Trained


class _Prepare(nn.Module):
    """A network's preprocessing, as a module of its own."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network.prepare(inputs)


def context_of(spec: RunSpec, fold: int) -> dict[str, int]:
    """Return what a predictor's constructor is offered, besides the number of classes."""
    seed = np.random.SeedSequence([spec.seed, spec.member or 0, fold]).generate_state(1)[0]
    recipe = spec.recipe
    return {"seed": int(seed), "crop": recipe.crop, "flip": recipe.flip, "turn": recipe.turn}


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def fit_one(
    spec: RunSpec, network: Network, model: nn.Module, fold: int, rows: Splits, classes: int
) -> Predicting:
    """Return one fold's model with the run's predictor, which is fitted to that fold's rows."""
    assert spec.predictor
    context, device = context_of(spec, fold), next(model.parameters()).device
    _seed(context["seed"])
    trained = Trained(_Prepare(network), model).eval()
    predictor = instantiate(spec.predictor, num_classes=classes, **context)
    if isinstance(predictor, nn.Module):
        predictor.to(device).eval()
    if hasattr(predictor, "fit"):
        with torch.no_grad():
            predictor.fit(
                trained, *(Rows(Batches(part, device)) for part in (rows.train, rows.val))
            )
    return Predicting(trained, predictor)


def with_predictor(spec: RunSpec, network: Network, data: Prepared) -> list[Predicting]:
    """Return each fold of a restored network, with the run's predictor fitted to it."""
    models = list(network.model) if spec.recipe.folds else [network.model]
    folds = zip(models, folds_of(spec, data, splits_for(spec, data)), strict=True)
    return [
        fit_one(spec, network, model, fold, rows, len(data.classes))
        for fold, (model, rows) in enumerate(folds)
    ]


def checked_logits(module: Predicting, rows: Batches, classes: int) -> tuple[np.ndarray, float]:
    """Return a predictor's logits, and the forward passes of the model that one row took."""
    seen: list[int] = []
    counter = module.network.model.register_forward_pre_hook(lambda _, x: seen.append(len(x[0])))
    with counter:
        logits = predict(module, rows).float().cpu()
    if logits.shape != (expected := (len(rows), classes)):
        raise UserError(f"the predictor gave logits of shape {tuple(logits.shape)}, not {expected}")
    if not logits.isfinite().all():
        raise UserError("the predictor gave logits that are not finite")
    if logits.min() >= 0 and torch.allclose(logits.sum(1), torch.ones(len(rows)), atol=1e-4):
        raise UserError("the predictor gave probabilities. Return their logarithms instead.")
    return logits.numpy(), sum(seen) / len(rows)


def predict_run(
    spec: RunSpec, data: Prepared, folder: Path, network: Network | None, device: torch.device
) -> RunRecord:
    """Store a predictor's validation and test logits in its folder, and return its record.

    ``network`` is the restored network of the trained run, or None if that run diverged.
    """
    trained = store.record_of(folder.parent)
    outcome, cost = Outcome("diverged", cause=trained.cause), trained.cost
    if network:
        of_val, of_test, passes = [], [], 0.0
        folds = folds_of(spec, data, splits_for(spec, data))
        for fold, (module, rows) in enumerate(
            zip(with_predictor(spec, network, data), folds, strict=True)
        ):
            _seed(context_of(spec, fold)["seed"])
            of_val.append(checked_logits(module, Batches(rows.val, device), len(data.classes))[0])
            logits, count = checked_logits(module, Batches(rows.test, device), len(data.classes))
            of_test.append(logits)
            passes += count
        val_nll = store_predictions(spec, data, folder, of_val, of_test)
        outcome, cost = Outcome("finished", trained.epoch, val_nll), replace(cost, passes=passes)
    shutil.copyfile(folder.parent / store.HISTORY, folder / store.HISTORY)
    return write_record(outcome, spec, data, folder, cost, trained.warnings)
