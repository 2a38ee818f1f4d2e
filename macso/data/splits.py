"""Divides a prepared data set into training, validation and test rows.

The test rows are the same for every seed. The validation rows depend on the seed, unless the set
comes with its own, or is a table with a `time`. The latest rows of such a table are held out.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from macso.data import time_order
from macso.system.errors import UserError

if TYPE_CHECKING:
    from macso.data.prepared import Prepared, Rows

TEST_SHARE = 0.2  # is held out if a set comes without a test split


class Splits(NamedTuple):
    train: "Rows"
    val: "Rows"
    test: "Rows"


def _hold_out(rows: "Rows", count: int, stratify: bool, seed: list[int]) -> tuple["Rows", "Rows"]:
    """Draw about ``count`` random rows. Return the remaining rows, and the drawn rows.

    With ``stratify``, each class gives its share. A group, or the copies of an input, then stay
    together on one side.
    """
    # RandomState, because NumPy keeps its stream the same in every version.
    order = np.random.RandomState(seed).permutation(len(rows.labels))
    held = np.zeros(len(order), bool)
    if stratify:  # draw one representative of each group, or of each input's copies
        keys = rows.hashes if rows.groups is None else rows.groups
        order = order[np.sort(np.unique(keys[order], return_index=True)[1])]
        for label in np.unique(rows.labels):
            members = order[rows.labels[order] == label]
            share = max(1, round(len(members) * count / len(held)))
            held[members[: min(share, max(len(members) - 1, 0))]] = True
        held = np.isin(keys, keys[held])
    else:
        held[order[:count]] = True
    return rows.take(~held), rows.take(held)


def fixed_split(data: "Prepared") -> tuple["Rows", "Rows"]:
    """Return the rows to learn from, and the test rows. Both are the same for every seed."""
    rows = data.rows("train")
    if "test" in data.blocks:
        return rows, data.rows("test")
    if data.timed:
        return latest_as_test(rows)
    return _hold_out(rows, int(TEST_SHARE * len(rows.labels)), data.stratify, [0, 0])


def latest_as_test(rows: "Rows") -> tuple["Rows", "Rows"]:
    """Return the rows to learn from, and the test rows, of a training file that has times."""
    return time_order.hold_out_latest(rows, int(TEST_SHARE * len(rows.labels)), "test")


def _val_count(rows: "Rows", val_share: float) -> int:
    return max(2, int(val_share * len(rows.labels) + 1e-9))


def _latest_as_val(rows: "Rows", classes: list[str], val_share: float) -> tuple["Rows", "Rows"]:
    """Return the training rows and the validation rows of rows that have times."""
    train, val = time_order.hold_out_latest(rows, _val_count(rows, val_share), "validation")
    time_order.require_classes(train, classes)
    time_order.require_two_classes(val, classes)
    return train, val


def validation_notes(data: "Prepared", val_share: float, imbalance: float | None) -> list[str]:
    """Return notes on where a `time` column divides the training rows from the validation rows.

    That depends on a run's settings, so the notes of the prepared set cannot tell it.
    """
    if not data.timed or "val" in data.blocks:
        return []
    rows = fixed_split(data)[0]
    if imbalance:
        rows = long_tailed(rows, data.classes, imbalance)
    train, val = _latest_as_val(rows, data.classes, val_share)
    left_out = len(rows.labels) - len(train.labels) - len(val.labels)
    return time_order.describe({"training": train, "validation": val}, data.classes, left_out)


def long_tailed(rows: "Rows", classes: list[str], imbalance: float) -> "Rows":
    """Return a subset whose class sizes fall geometrically (Cao et al., 2019).

    The largest class ends up ``imbalance`` times as large as the smallest. The rows are the same
    for every seed. On CIFAR they are drawn as is usual for CIFAR-LT.
    """
    counts, rng = np.bincount(rows.labels, minlength=len(classes)), np.random.RandomState(0)
    kept = np.zeros(len(rows.labels), bool)
    for rank, label in enumerate(np.argsort(-counts, kind="stable")):
        size = int(counts.max() * (1 / imbalance) ** (rank / (len(classes) - 1)) + 1e-9)
        if size < 2:
            raise UserError(f"imbalance {imbalance:g} leaves '{classes[label]}' fewer than 2 rows")
        kept[rng.permutation(np.flatnonzero(rows.labels == label))[:size]] = True
    return rows.take(kept)


def split(
    data: "Prepared",
    seed: int,
    train_size: int | None,
    val_share: float,
    imbalance: float | None = None,
) -> Splits:
    """Return the training, validation and test rows of one seed.

    First the training rows are made long-tailed, if ``imbalance`` is given. Then ``train_size`` of
    them are drawn. Last, ``val_share`` of the drawn rows are held out for validation, unless the
    set has validation rows of its own. With a `time`, the latest rows are held out for validation
    before ``train_size`` are drawn, so that they are the same for every seed.
    """
    train, test = fixed_split(data)
    stratify = data.stratify or bool(imbalance)  # a split could otherwise lack a rare class
    if imbalance:
        train = long_tailed(train, data.classes, imbalance)
    val = data.rows("val") if "val" in data.blocks else None
    if val is None and data.timed:
        train, val = _latest_as_val(train, data.classes, val_share)
    if train_size is not None and train_size != len(train.labels):
        if train_size > len(train.labels):
            raise UserError(f"train_size is {train_size}, but there are {len(train.labels)} rows")
        train = _hold_out(train, train_size, stratify, [seed, 1])[1]
    if val is None:
        train, val = _hold_out(train, _val_count(train, val_share), stratify, [seed, 2])
    splits = Splits(train, val, test)
    if min(sizes := [len(rows.labels) for rows in splits]) < 2:
        raise UserError(f"too few distinct rows: training, validation and test would get {sizes}")
    return splits
