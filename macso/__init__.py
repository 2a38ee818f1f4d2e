"""Train-time calibration of classifiers: losses, metrics, calibrators and a benchmark."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

__version__ = "0.3.0.dev0"


def load(folder: str | PathLike[str], trust_code: bool = False, device: str = "cpu") -> Any:
    """Load a model from the folder that `macso export` wrote.

    Every file is checked against its checksum. No code from the folder runs without ``trust_code``.

    Args:
        folder: the exported model's folder.
        trust_code: whether to import the folder's code, which a user's own network needs.
        device: the torch device on which to predict, such as "cuda".

    Returns:
        A `macso.deploy.model.Model`, with `classes`, `predict_proba` and `predict`.

    Example:
        The folder "model" holds a classifier that was trained on a table of patients:

        >>> import macso
        >>> model = macso.load("model")
        >>> model.classes
        ['ill', 'well']
        >>> model.predict({"age": 42, "weight": 52, "town": "Oslo"})
        ['well']
    """
    # The module is imported by name. So `import macso` does not load torch, and the code that
    # serves exported models does not count towards the identity of a run.
    return import_module("macso.deploy.model").Model(Path(folder), trust_code, device)
