"""Train-time calibration of classifiers: losses, metrics, calibrators and a benchmark."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

__version__ = "0.3.0.dev0"


def load(folder: str | PathLike[str], trust_code: bool = False, device: str = "cpu") -> Any:
    """A model that `macso export` wrote, with `classes` and `predict_proba(inputs)`.

    A network of a user's own is imported only with ``trust_code``.
    """
    # By its name, so that importing macso loads no torch, and a run's name holds none of this.
    return import_module("macso.deploy.model").Model(Path(folder), trust_code, device)
