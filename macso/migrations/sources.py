"""Converts what earlier releases noted about a user's data files in `results/runs/sources/`."""

from typing import Any


def with_present_names(entry: dict[str, Any]) -> dict[str, Any]:
    """Return the entry with the key `peculiarity` renamed to `decoding_variant`."""
    return {"decoding_variant" if key == "peculiarity" else key: x for key, x in entry.items()}
