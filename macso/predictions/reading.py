"""Reads a user's file of predictions, and checks it.

The names of its columns say whether the numbers are logits or probabilities. Nothing is guessed
from the numbers, but numbers that contradict the names are refused.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from macso.metrics import accuracy, softmax
from macso.metrics.inputs import Array, TopLabel, look_like_probabilities
from macso.predictions.base import Predictions
from macso.predictions.columns import UNASKED, Asked, Contents
from macso.predictions.npz_files import from_npz
from macso.system.errors import UserError

MAX_BYTES = 2**32
ROUNDING = 1e-3  # by which a saved probability may lie outside 0 to 1
FEW_ROWS, MANY_ROWS = 10, 30
LOADERS = {".npy": "np.load({!r})", ".pt": "torch.load({!r})", ".pth": "torch.load({!r})"}
TOP_ONLY = "If it is the top class's probability, name it `confidence`"


def notes(predictions: Predictions, name: Path) -> Iterator[str]:
    """Yield what the user should know about a file that was accepted."""
    labels, logits = predictions.labels, predictions.stored_logits
    rows = np.arange(len(labels))
    if logits is None:
        zeros = (predictions.probs[rows, labels] == 0).sum()
    else:
        zeros = np.isneginf(logits[rows, labels]).sum()
    if zeros:
        yield (
            f"In {zeros:,} rows of {name} the label's probability is 0, perhaps from rounding. "
            "That inflates NLL and blurs calibrators; save more digits, or logits."
        )
    classes = predictions.classes
    if unseen := [classes[k] for k in np.setdiff1d(range(len(classes)), labels)]:
        yield f"These count as classes, but label no row of {name}: {', '.join(unseen[:10])}."


def read_whole(path: Path, split: str) -> Predictions:
    """Read a file that must have the probability of every class."""
    return require_whole(read(path, split), path)


def require_whole(found: Predictions | TopLabel, path: Path) -> Predictions:
    """Return what a file holds, and refuse it if that is only the top confidence."""
    if isinstance(found, TopLabel):
        raise UserError(f"{path}: this needs every class's probability, not the top one alone")
    return found


def read_val(path: Path, test: Predictions, test_path: Path) -> Predictions:
    """Read validation predictions, and check that they go with the test predictions."""
    val = read_whole(path, "val")
    check_val(val, path, test, test_path)
    return val


def check_val(val: Predictions, path: Path, test: Predictions, test_path: Path) -> None:
    """Refuse validation predictions that no calibrator of the test predictions can be fitted on."""
    if val.classes != test.classes:
        raise UserError(f"{path} and {test_path} do not have the same classes")
    if np.array_equal(val.probs, test.probs):
        raise UserError(f"{path} holds the test predictions; calibrators need other rows")
    if len(val.labels) < 2:
        raise UserError(f"{path}: calibrators need at least 2 rows")


def read_ood(path: Path, test: Predictions, test_path: Path) -> Predictions:
    """Read predictions on an OOD set. They need no labels, and any labels are ignored."""
    found = read_whole(path, "ood")
    check_ood(found, path, test, test_path)
    return found


def check_ood(found: Predictions, path: Path, test: Predictions, test_path: Path) -> None:
    """Refuse OOD predictions that have other classes than the test predictions."""
    one_column = len(found.classes) == 1 and found.classes == test.classes[1:]
    if found.classes != test.classes and not one_column:
        raise UserError(f"{path} and {test_path} do not have the same classes")


def read(path: Path, split: str = "test", asked: Asked = UNASKED) -> Predictions | TopLabel:
    """Read a file. ``split`` chooses between the two splits that a run's own file holds."""
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    try:
        contents = _contents(path, split, asked)
        if contents.values.dtype.kind not in "fiub" or not contents.values.size:
            raise UserError("the predictions must be numbers, and not empty")
        return _top_label(contents) if contents.kind == "confidence" else _whole(contents)
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None


def _contents(path: Path, split: str, asked: Asked) -> Contents:
    suffix = path.suffix.lower()
    if suffix in LOADERS:
        loaded = LOADERS[suffix].format(str(path))
        raise UserError(
            "this kind of file does not say what its numbers are. Save them by name, with the "
            f"labels: np.savez('test.npz', logits={loaded}, labels=labels)"
        )
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"a file may have at most {MAX_BYTES:,} bytes")
    if suffix == ".npz":
        if asked != UNASKED:
            raise UserError("--label and --subgroups name columns, so they need a CSV file")
        return from_npz(path, split, labelled=split != "ood")
    from macso.predictions.csv_files import from_csv  # pandas is slow to import

    return from_csv(path, labelled=split != "ood", asked=asked)


def _within_range(probs: Array) -> Array:
    """Clip the probabilities that rounding has put just outside 0 to 1."""
    rounded_out = ((probs < 0) & (probs >= -ROUNDING)) | ((probs > 1) & (probs <= 1 + ROUNDING))
    return np.where(rounded_out, probs.clip(0, 1), probs) if rounded_out.any() else probs


def _whole(contents: Contents) -> Predictions:
    """Check a file that has a number for every class, and return its predictions."""
    values = contents.values
    labels = np.zeros(len(values), np.intp) if contents.labels is None else contents.labels
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2:
        raise UserError(f"expected a row per sample and a column per class, not {values.shape}")
    if contents.kind == "prob":
        values = _within_range(values)
    elif look_like_probabilities(values):
        raise UserError(
            "the logits look like probabilities. Rename them to `probs`, or to `prob_CLASS` in a "
            "CSV file, as fractions of 1."
        )
    if values.shape[1] == 1:  # the column is for class 1 of a binary task
        one = values.ravel().astype(np.float64)
        if contents.kind == "prob" and one.max() > 1:
            raise UserError(f"a probability is {one.max():g}; are they percentages, or logits?")
        values = np.column_stack([1 - one if contents.kind == "prob" else np.zeros_like(one), one])
    logits = values if contents.kind == "logit" else None
    probs = values if logits is None else softmax(logits)
    accuracy(probs, labels)  # this checks the probabilities and the labels
    labels = labels.astype(np.intp)
    if contents.labels is not None:
        _check_agreement(contents, probs, labels)
    classes = contents.classes or map(str, range(probs.shape[1]))
    if contents.groups is not None and contents.groups.shape != labels.shape:
        raise UserError(
            f"there are {len(labels):,} rows, but the groups have the shape {contents.groups.shape}"
        )
    ids, groups = contents.ids, contents.groups
    return Predictions(probs, labels, logits, tuple(classes), ids, groups, contents.subgroups)


def _check_agreement(contents: Contents, probs: Array, labels: Array) -> None:
    """Refuse a file whose other columns contradict the way in which it was read."""
    hint = f" {TOP_ONLY}." if contents.bare else ""
    binary, rows = probs.shape[1] == 2, np.arange(len(probs))
    _check_strays(contents.classes, probs, labels)
    predicted = contents.predicted
    if predicted is None and contents.correct is not None and binary:
        predicted = np.where(contents.correct, labels, 1 - labels)
    if predicted is not None:
        if predicted.shape != labels.shape or not np.isin(predicted, range(probs.shape[1])).all():
            raise UserError(f"the predicted classes are not one of the classes for each row.{hint}")
        predicted = predicted.astype(np.intp)
        differs = probs[rows, predicted] < probs.max(1) - ROUNDING
        # A lone column that never falls below 0.5 may hold the top class's probability.
        is_risk = contents.values.size == probs.size or probs[:, 1].min() < 0.5
        if differs.any() and not (
            binary and is_risk and _follow_a_threshold(probs[:, 1], predicted)
        ):
            raise UserError(
                f"in {differs.sum():,} rows, the first being row {differs.argmax()}, the file's "
                f"predicted class is not the most probable one.{hint}"
            )
    unnamed = contents.bare and contents.kind == "prob"
    if unnamed and len(probs) >= MANY_ROWS and probs[:, 1].min() >= 0.5 and (labels == 0).any():
        raise UserError(
            f"no probability is below 0.5. {TOP_ONLY}, beside the predicted class. If it is "
            "class 1's, save one for each class."
        )


def _check_strays(classes: list[str], probs: Array, labels: Array) -> None:
    """Refuse a column such as `logit_norm`, which would pass for a class that no row has."""
    if len(classes) <= 2:
        return
    for k in np.setdiff1d(range(len(classes)), labels):
        others = [name for name in classes if name != classes[k]]
        odd = all(map(str.isdecimal, others)) and not classes[k].isdecimal()
        if odd or (len(labels) >= FEW_ROWS and (probs.argmax(1) == k).mean() > 0.5):
            raise UserError(
                f"'{classes[k]}' labels no row, and seems to be no class; rename its column"
            )


def _agree(labels: Array, predicted: Array) -> Array:
    """Mark the rows whose predicted class has the same name as their label."""
    true, said = (
        np.char.lower(np.char.strip((x if x.dtype.kind in "US" else x.astype(float)).astype(str)))
        for x in (labels, predicted)
    )
    true_set, said_set = set(true.tolist()), set(said.tolist())
    for name in true_set - said_set:
        if re.fullmatch(r"-\d+(\.0)?|nan?|n/a|none|null|", name) and len(true_set) > 2:
            raise UserError(f"the label '{name}' marks rows without a label; leave those out")
    if len(true) >= FEW_ROWS and not true_set & said_set:
        raise UserError("no predicted class is among the labels; are they spelt in two ways?")
    if len(true) >= MANY_ROWS and all(re.fullmatch(r"\d+(\.0)?", x) for x in true_set | said_set):
        gap = true.astype(float) - said.astype(float)
        if max((gap == 1).mean(), (gap == -1).mean()) > 0.5 and len(true_set | said_set) > 2:
            raise UserError("the labels and the predicted classes seem to count from 0 and from 1")
    return np.asarray(true == said)


def _follow_a_threshold(p: Array, predicted: Array) -> bool:
    """Return whether some threshold on ``p`` gives these binary decisions. It need not be 0.5."""
    return p[predicted == 0].max(initial=0) <= p[predicted == 1].min(initial=1)


def _top_label(contents: Contents) -> TopLabel:
    """Check a file that has only the top confidence, and return that with the rows' outcomes."""
    confidence, right = _within_range(contents.values.astype(np.float64)), contents.correct
    given = [x for x in (contents.labels, contents.predicted, right) if x is not None]
    if confidence.ndim != 1 or any(column.shape != confidence.shape for column in given):
        raise UserError("the confidences, and what goes with them, must be one value for each row")
    if contents.labels is not None and contents.predicted is not None:
        agree = _agree(contents.labels, contents.predicted)
        if right is not None and (agree != right).any():
            raise UserError("`correct` contradicts the labels and the predicted classes")
        right = agree
    if right is None or not np.isin(right, (0, 1)).all():
        raise UserError(
            "confidences need the labels and the predicted classes beside them, or `correct` as 0 "
            "or 1. If they are class 1's probabilities, name them `prob`."
        )
    wrong = ~((confidence > 0) & (confidence <= 1))
    if wrong.any():
        raise UserError(f"a confidence is {confidence[wrong][0]:g}, not above 0 and at most 1")
    binary = contents.labels is not None and len(np.unique(contents.labels)) <= 2
    if binary and len(confidence) >= FEW_ROWS and confidence.min() < 0.5 - ROUNDING:
        raise UserError(
            "with two classes the top confidence is at least 0.5, so these look like class 1's "
            "probabilities; name them `prob`"
        )
    return TopLabel(confidence, right.astype(bool))
