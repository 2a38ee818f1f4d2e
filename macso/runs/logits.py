"""Stores the predictions of a run that has ended, for networks and reference models alike."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from macso.data.prepared import Array, Prepared
from macso.runs import store
from macso.runs.description import example_images
from macso.runs.folds import folds_of, out_of_fold, splits_for
from macso.runs.spec import RunSpec
from macso.system.files import write_arrays


def store_predictions(
    spec: RunSpec, data: Prepared, folder: Path, of_val: Sequence[Array], of_test: Sequence[Array]
) -> float:
    """Join and write the folds' validation and test logits. Return the validation NLL."""
    _, val, test = whole = splits_for(spec, data)
    held_out = [fold.val for fold in folds_of(spec, data, whole)]
    val_logits = out_of_fold(val, held_out[: len(of_val)], of_val)
    test_logits = np.mean(of_test, axis=0)
    arrays = {"val_logits": val_logits, "val_labels": val.labels}
    arrays |= {"test_logits": test_logits, "test_labels": test.labels}
    if val.groups is not None and test.groups is not None:
        arrays |= {"val_groups": val.groups, "test_groups": test.groups}
    write_arrays(folder / store.PREDICTIONS, **arrays, **example_images(test, test_logits))
    # Hyperparameters are selected by this number. It does not come from `macso.metrics`, so that
    # editing a metric retrains nothing.
    z = val_logits.astype(np.float64)
    return float(np.mean(np.logaddexp.reduce(z, axis=1) - z[np.arange(len(z)), val.labels]))
