"""Tries one step of a training, to find mistakes in a user's code before a study starts."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from macso.data.batches import Batches
from macso.data.prepared import Prepared
from macso.data.splits import Splits
from macso.runs.folds import splits_for
from macso.runs.spec import RunSpec
from macso.system.errors import UserError
from macso.training.build import Network
from macso.training.loop import Trainer
from macso.training.predicting import checked_logits, fit_one

TRIED_ROWS = 16


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Turn any error into a `UserError` that names the last line reached in the user's files."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        libraries = ("site-packages", "<frozen", "/lib/python", str(Path(__file__).parents[1]))
        own = [frame for frame in frames if not any(part in frame.filename for part in libraries)]
        where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        raise UserError(f"{type(error).__name__}: {error}{where}") from None


def try_out(spec: RunSpec, data: Prepared, weights: Path | None) -> None:
    """Build a run's network, losses and optimizer, and take one small step on the CPU."""
    recipe = replace(spec.recipe, batch_size=min(spec.recipe.batch_size, 4))
    trainer = Trainer(replace(spec, recipe=recipe), data, torch.device("cpu"), weights)
    inputs, labels, indices, draws, *_ = batch = next(trainer.start_epoch())
    logits, extras = trainer.objective.predictions(inputs, indices, draws)
    if logits.shape != (expected := (len(labels), len(data.classes))):
        raise UserError(f"the network gave logits of shape {tuple(logits.shape)}, not {expected}")
    for loss, extra in zip(trainer.objective.losses, extras, strict=True):
        value = loss(logits, labels, **extra)
        if not isinstance(value, torch.Tensor) or value.ndim or not value.requires_grad:
            raise UserError(
                f"{type(loss).__name__} must return one number with a gradient, such as a mean "
                "over the batch"
            )
    trainer.step(*batch)
    trainer.objective.call_hooks("observe_validation", logits.detach(), labels)
    if spec.predictor:
        _try_predictor(spec, data, weights)


def _try_predictor(spec: RunSpec, data: Prepared, weights: Path | None) -> None:
    """Fit a run's predictor to an untrained network and a few rows, and predict those rows."""
    network, classes = Network(spec, data, weights), len(data.classes)
    few = Splits(
        *(rows.take(np.arange(len(rows.labels))[:TRIED_ROWS]) for rows in splits_for(spec, data))
    )
    module = fit_one(spec, network, network.model, 0, few, classes)
    checked_logits(module, Batches(few.val, torch.device("cpu")), classes)
