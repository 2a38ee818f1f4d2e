"""Writes predictions to a file that `macso score` and `macso compare` can read again."""

from pathlib import Path
from typing import Any

import numpy as np

from macso.predictions.base import Predictions
from macso.system.files import write_arrays, write_table


def save_predictions(path: Path, predictions: Predictions) -> None:
    """Write the probabilities, labels, ids and groups, as `.npz` or CSV by the path's suffix."""
    named = {"id": predictions.ids, "group": predictions.groups}
    optional: dict[str, Any] = {name: x for name, x in named.items() if x is not None}
    if path.suffix.lower() == ".npz":
        write_arrays(path, probs=predictions.probs, labels=predictions.labels, **optional)
        return
    columns = {name: values.astype(str).astype(object) for name, values in optional.items()}
    columns["label"] = np.array(predictions.classes, object)[predictions.labels]
    names = (f"prob_{name}" for name in predictions.classes)
    write_table(path, columns | dict(zip(names, predictions.probs.T, strict=True)))
