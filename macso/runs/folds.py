"""Divides a run's rows into folds, and joins the folds' predictions again.

With `folds: 5`, a run trains five networks. Each holds out another fifth of the rows that are not
test rows. The predictions for these held-out rows together are the run's validation predictions.
The run's test logits are the mean of the five networks' logits.
"""

from collections.abc import Sequence

import numpy as np

from macso.data.prepared import Array, Prepared, Rows
from macso.data.splits import Splits, split
from macso.runs.spec import RunSpec


def _rotates(spec: RunSpec, data: Prepared) -> bool:
    """Return whether each fold has other validation rows.

    A validation file, or the latest rows under `time`, must stay the validation rows. The folds'
    networks then differ only in their initial weights and their batches.
    """
    return bool(spec.recipe.folds) and not data.has_fixed_validation


def splits_for(spec: RunSpec, data: Prepared) -> Splits:
    """Return a run's training, validation and test rows, over all of its folds.

    If the folds rotate, every row but the test rows is both a training and a validation row.
    """
    recipe = spec.recipe
    train, val, test = split(data, spec.seed, recipe.train_size, recipe.val_share, recipe.imbalance)
    if _rotates(spec, data):
        train = val = data.rows("train").take(np.sort(np.concatenate([train.places, val.places])))
    return Splits(train, val, test)


def _fold_numbers(rows: Rows, folds: int, seed: int) -> Array:
    """Return each row's fold. Classes are spread evenly, and groups and copies stay together."""
    keys = rows.hashes if rows.groups is None else rows.groups
    _, first_rows, group_of_row = np.unique(keys, return_index=True, return_inverse=True)
    # The shuffle starts from the rows' order, so that it does not depend on the keys' values.
    order = np.random.RandomState([seed, 3]).permutation(np.argsort(first_rows))
    # A group counts by its rarest class, so that the groups with a rare event are spread too.
    counts = np.bincount(rows.labels)
    rarity = np.full(len(first_rows), len(counts))
    np.minimum.at(rarity, group_of_row, counts.argsort(kind="stable").argsort()[rows.labels])
    order = order[np.argsort(rarity[order], kind="stable")]
    return (np.argsort(order) % folds)[group_of_row]


def folds_of(spec: RunSpec, data: Prepared, whole: Splits) -> list[Splits]:
    """Return the rows of each network of a run, whose `splits_for` is ``whole``."""
    count = spec.recipe.networks
    if not _rotates(spec, data):
        return [whole for _ in range(count)]
    numbers = _fold_numbers(whole.train, count, spec.seed)
    # With fewer groups than folds, a group is held out by several of the networks.
    held_out = [numbers == fold % (numbers.max() + 1) for fold in range(count)]
    return [Splits(whole.train.take(~held), whole.val.take(held), whole.test) for held in held_out]


def out_of_fold(val: Rows, folds: Sequence[Rows], logits: Sequence[Array]) -> Array:
    """Return the logits of all validation rows, given each fold's validation rows and logits.

    A row that several folds have held out gets the mean of their logits.
    """
    total = np.zeros((len(val.places), logits[0].shape[1]), np.float32)
    counts = np.zeros((len(total), 1), np.float32)
    for rows, values in zip(folds, logits, strict=True):
        held = np.isin(val.places, rows.places)
        total[held] += values
        counts[held] += 1
    return total / counts
