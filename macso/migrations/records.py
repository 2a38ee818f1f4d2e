"""Completes the `run.json` of an earlier release, in memory."""

from typing import Any

# The fields of `Cost` that were added later, with the values that they have for an older run.
LATER_COSTS = {"sharing": 1, "channels_last": False, "reason": "", "training_seconds": None}


def with_present_keys(record: dict[str, Any]) -> dict[str, Any]:
    """Return the record with the keys that release 0.1.0 did not write."""
    # That release had no `keep` setting, and always kept the most accurate epoch.
    training = record["training"] | {"recipe": {"keep": "accuracy"} | record["training"]["recipe"]}
    return {"warnings": []} | record | {"training": training, "cost": LATER_COSTS | record["cost"]}
