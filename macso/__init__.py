"""Train-time calibration of classifiers: losses, metrics, calibrators and a benchmark."""

from collections.abc import Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

__version__ = "0.3.0.dev0"


def fit(
    frame: Any,
    label: str,
    *,
    group: str | None = None,
    time: str | None = None,
    positive: object = None,
    text: str | None = None,
    drop: Sequence[str] = (),
    categories: Sequence[str] = (),
    subgroups: Sequence[str] = (),
    threshold: float | None = None,
    coverage: float | None = None,
    score: str | None = None,
    by_class: bool = False,
    anyway: bool = False,
) -> Any:
    """Train a calibrated model of a DataFrame, as `macso fit` does of a file.

    A fifth of the rows is held out to judge the model, and the judgement is printed.

    Args:
        frame: a pandas DataFrame, with a row for each sample.
        label: the column of classes.
        group: a column, such as the patient, whose equal values stay in one split.
        time: a column of dates or numbers. The validation and test rows are then the latest.
        positive: with two classes, the event. The default is the rarer class.
        text: a column of texts to learn from, in place of the other columns.
        drop: columns to leave out.
        categories: columns whose numbers are codes.
        subgroups: columns whose groups are also judged by themselves.
        threshold: with two classes, the risk from which `predict` gives the event.
        coverage: if given, `predict_sets` gives conformal sets that hold the true class this often.
        score: the score of those sets: "lac", which is the default, "aps" or "raps".
        by_class: whether those sets have their coverage within every class.
        anyway: whether to return a model that has learnt nothing. Otherwise that is an error.

    Returns:
        A model as `load` returns it. Its `save` method writes its folder, with the model card.

    Example:
        >>> import macso, pandas
        >>> ages = [20 + n % 61 + n / 1000 for n in range(300)]
        >>> frame = pandas.DataFrame({"age": ages, "ill": [age > 60 for age in ages]})
        >>> model = macso.fit(frame, label="ill")  # doctest: +ELLIPSIS
        Can I ship this? ...
        >>> model.predict({"age": 75})
        [True]
    """
    return import_module("macso.deploy.frames").fit_frame(**locals())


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
