"""Reads what earlier releases remembered of a user's files, under `results/runs/sources/`."""

from typing import Any


def with_present_names(entry: dict[str, Any]) -> dict[str, Any]:
    """Return the entry with its `peculiarity` under today's name."""
    return {"decoding_variant" if key == "peculiarity" else key: x for key, x in entry.items()}
