"""The default recipe of a table, which differs from the default recipe of images and texts.

`benchmarks/tables.py` measures it against scikit-learn, and docs/performance.md has the figures.
"""

import math
from typing import Any

MODEL = "table-mlp"
OPTIMIZER = {"optimizer": "adamw", "lr": 0.02, "weight_decay": 0.2}
EPOCHS, WARMUP, PATIENCE, DROPOUT, FOLDS = 60, 2, 20, 0.25, 5
OTHERS = {"batch_size": "auto", "keep": "scaled-nll", "scaling": "robust", "ramps": 8}
MANY_ROWS, FEWEST_EPOCHS = 25_000, 10  # A larger table needs fewer epochs, and larger batches.


def default_folds(given: dict[str, Any]) -> dict[str, int]:
    """Return the default of `folds`, for a table and for a frozen encoder's features alike."""
    return {"folds": FOLDS} if "val_share" not in given or given.get("time") else {}


def with_table_recipe(given: dict[str, Any]) -> dict[str, Any]:
    """Return a table's settings with the defaults added, except where they would not apply.

    For example, `momentum` is a setting of SGD. An entry that has it gets no default of AdamW.
    """
    defaults: dict[str, Any] = OTHERS | default_folds(given)
    is_for_sgd = given.keys() & {"momentum", "nesterov"}
    if given.get("optimizer", "sgd" if is_for_sgd else "adamw") == "adamw":
        defaults |= OPTIMIZER
    if not given.keys() & {"milestones", "decay"}:
        defaults["schedule"] = "cosine"
    defaults["epochs"] = EPOCHS if given.keys() & {"milestones", "warmup"} else "auto"
    if not (isinstance(epochs := given.get("epochs"), int | float) and epochs <= 2 * WARMUP):
        defaults["warmup"] = WARMUP
    if given.get("keep") != "last":
        defaults["patience"] = PATIENCE
    model = given.get("model", {})
    if isinstance(model, dict):
        model = {"name": MODEL} | model
        if model["name"] in (MODEL, "mlp"):
            defaults["dropout"] = DROPOUT
    return defaults | given | {"model": model}


def epochs_for(rows: int) -> int:
    """Return the epochs that `epochs: auto` stands for, given a table's number of rows."""
    return max(FEWEST_EPOCHS, round(EPOCHS * math.sqrt(MANY_ROWS / max(rows, MANY_ROWS))))


def batch_size_for(rows: int) -> int:
    """Return the batch size that `batch_size: auto` stands for, which is a power of two."""
    size = min(max(rows / 20, 32), 256) if rows <= MANY_ROWS else min(rows / 100, 1024)
    return int(2 ** round(math.log2(size)))
