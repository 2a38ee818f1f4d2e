"""Converts the checkpoint of a run that release 0.1.0 left unfinished, in memory."""

from typing import Any


def upgraded_checkpoint(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Give a checkpoint today's keys in place, if it lacks them, and return it."""
    kept = checkpoint["trainer"]["best"]
    if "accuracy" in kept:  # validation accuracy was the only way to choose an epoch
        kept["merit"] = kept.pop("accuracy")
    add_missing_buffers(checkpoint["trainer"]["objective"])
    return checkpoint


def add_missing_buffers(state_dict: dict[str, Any]) -> None:
    """Add the buffers `earlier` and `epoch`, which `GradualTargets` did not have, in place."""
    for key, table in list(state_dict.items()):
        if key.endswith("gradual.table"):
            prefix = key.removesuffix("table")
            state_dict.setdefault(f"{prefix}earlier", table)
            state_dict.setdefault(f"{prefix}epoch", table.new_tensor(-1).long())  # none has begun
