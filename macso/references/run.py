"""Fits a reference model on each fold of a run, and stores the run's predictions."""

import math
import time
import warnings
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from macso.data.prepared import Array, Prepared, Rows
from macso.references import models
from macso.references.models import Predictor, Task
from macso.runs.description import Outcome, name_of_cpu, peak_memory, write_record
from macso.runs.folds import folds_of, splits_for
from macso.runs.logits import store_predictions
from macso.runs.record import Cost, RunRecord
from macso.runs.spec import RunSpec


class FoldResult(NamedTuple):
    """What one fold's model predicts, and the seconds that this took."""

    val_logits: Array
    test_logits: Array
    seconds: float


def _inputs(rows: Rows) -> Array:
    return np.asarray(rows.inputs[rows.places])


def fitted(spec: RunSpec, data: Prepared, train: Rows, val: Rows) -> Predictor:
    """Return a function from stored rows to the logits of all classes, fitted on one fold."""
    inputs, seen = _inputs(train), np.unique(train.labels)
    varies = np.fmin.reduce(inputs) < np.fmax.reduce(inputs)
    varies |= np.isnan(inputs).any(0) & ~np.isnan(inputs).all(0)
    is_category = np.zeros(len(varies), bool)
    if data.table and not data.table.text:
        is_category = np.array([column.kind == "category" for column in data.table.columns])
    val = val.take(np.isin(val.labels, seen))
    can_learn = varies.any() and len(seen) > 1 and len(val.labels)
    task = Task(
        *(inputs[:, varies], train.labels, _inputs(val)[:, varies], val.labels),
        is_category=is_category[varies],
        encoded=bool(data.weights),
        seed=spec.seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        predict = (resolve_name(spec.model.target) if can_learn else models.constant)(task)

    def logits_of_all_classes(rows: Array) -> Array:
        found = predict(rows[:, varies])
        # A class that these training rows lack counts as half a row.
        logits = np.full((len(rows), len(data.classes)), -math.log(2 * len(inputs)), np.float32)
        logits[:, seen] = found - np.logaddexp.reduce(found, axis=1, keepdims=True)
        return logits

    return logits_of_all_classes


def fold_numbers(spec: RunSpec, data: Prepared) -> range:
    """Return the folds to fit. If all folds have the same rows, the first stands for them all."""
    return range(1 if data.has_fixed_validation else spec.recipe.networks)


def predictors(spec: RunSpec, data: Prepared) -> list[Predictor]:
    """Return the fitted model of each of a run's folds."""
    folds = folds_of(spec, data, splits_for(spec, data))
    return [fitted(spec, data, folds[n].train, folds[n].val) for n in fold_numbers(spec, data)]


def predict_fold(spec: RunSpec, data: Prepared, fold: int, threads: int = 1) -> FoldResult:
    """Fit one fold's model, and predict its validation and test rows."""
    start = time.perf_counter()
    train, val, test = folds_of(spec, data, splits_for(spec, data))[fold]
    with threadpool_limits(threads):
        predict = fitted(spec, data, train, val)
        val_logits, test_logits = predict(_inputs(val)), predict(_inputs(test))
    return FoldResult(val_logits, test_logits, time.perf_counter() - start)


def train(spec: RunSpec, data: Prepared, folder: Path, threads: int = 1) -> RunRecord:
    """Fit a reference, store its predictions in the run's folder, and return its record."""
    results = [predict_fold(spec, data, fold, threads) for fold in fold_numbers(spec, data)]
    return store(spec, data, folder, results, threads)


def store(
    spec: RunSpec, data: Prepared, folder: Path, results: list[FoldResult], threads: int = 1
) -> RunRecord:
    """Store the predictions of a reference's folds in the run's folder, and return its record."""
    of_val, of_test, seconds = zip(*results, strict=True)
    cost = Cost(
        device=name_of_cpu(),
        threads=threads,
        sharing=1,
        compiled=False,
        channels_last=False,
        reason="",
        epoch_seconds=None,
        training_seconds=sum(seconds),
        memory_bytes=peak_memory(),
        gpu_memory_bytes=None,
    )
    outcome = Outcome("finished", val_nll=store_predictions(spec, data, folder, of_val, of_test))
    return write_record(outcome, spec, data, folder, cost, warnings=[])
