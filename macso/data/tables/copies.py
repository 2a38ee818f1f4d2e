"""Tells copies of a row from rows that are equal by chance.

Copies must stay on one side of a split, or the test would reward memory. Rows that are equal only
because the columns have few values must not, or the test would hold only unseen combinations.
The two are told apart by how probable a row is if each of its columns is drawn independently.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from macso.data.prepared import Array
from macso.data.tables.leakage import FEWEST_ROWS, texts_are_ids
from macso.data.tables.schema import Column

SURPRISE = 0.1  # equal rows are copies if chance predicts fewer duplicates of a row than this
FEWEST_SINGLES = 10  # chance must predict this many unique rows before their absence counts
FEWEST_TO_DEPEND = 10  # this many rows must agree before one column counts as determining another
MOST_DETERMINING = 100  # at most this many columns are tested for determining others
COMMON = 10  # this many equal rows with different labels are a common case, and not copies
MOST_LINKED = 0.1  # the share of the rows that copies may join into one group
OVERSAMPLED = 2.5  # chance must predict this many times the distinct rows that a class has
FEWEST_TEXTS = 20  # with fewer distinct texts than this, the texts are categories


def input_hashes(inputs: Array | list[str]) -> Array:
    """Return a number for each row that is equal for equal inputs."""
    if isinstance(inputs, list):
        return pd.util.hash_array(np.array(inputs, object))
    hashes = np.zeros(len(inputs), np.uint64)
    for column in inputs.T:
        hashes ^= (column + np.float32(0)).view(np.uint32)  # adding 0 turns -0 into 0
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _first_rows(codes: Array) -> Array:
    """Return the row in which each code first occurs. Codes must be numbered in that order."""
    highest = np.maximum.accumulate(codes)
    return np.searchsorted(highest, np.arange(highest[-1] + 1))


def copy_keys(inputs: Array | list[str], labels: Array, columns: Sequence[Column] = ()) -> Array:
    """Return a number for each row that is equal for copies, and for no other rows.

    ``columns`` tell which inputs are dates. A date counts once, and not once for each of its parts.
    A date that most rows have to themselves may only say when a copy was saved, so rows are
    compared both with it and without it.
    """
    if isinstance(inputs, list):
        return _keys(inputs, input_hashes(inputs), labels)
    if not any(column.part for column in columns):
        inputs = _without_record_numbers(inputs)
        return _keys(inputs, input_hashes(inputs), labels)
    dates: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        if column.part:
            dates.setdefault(column.name, []).append(index)
    plain = [n for n, c in enumerate(columns) if not (c.part or _is_record_number(inputs[:, n]))]
    codes = {name: _date_codes(inputs[:, parts]) for name, parts in dates.items()}

    def keys_with(names: list[str]) -> Array:
        compared = np.array([*inputs.T[plain], *(codes[name] for name in names)]).T
        stored = sorted([*plain, *(index for name in names for index in dates[name])])
        return _keys(compared, input_hashes(inputs[:, stored]), labels)

    keys = keys_with(list(dates))
    shared = [
        name for name, x in codes.items() if not texts_are_ids(int(x.max()), int((x > 0).sum()))
    ]
    if len(shared) == len(dates) or not (plain or shared):
        return keys
    undated = keys_with(shared)
    return np.where(pd.Series(undated).duplicated(keep=False), undated, keys)


def _date_codes(parts: Array) -> Array:
    """Return a number from 1 for each distinct date, given its parts, and 0 for a missing date."""
    codes, filled = np.zeros(len(parts), np.float32), ~np.isnan(parts[:, 0])
    codes[filled] = pd.factorize(input_hashes(parts)[filled])[0] + 1
    return codes


def _keys(inputs: Array | list[str], hashes: Array, labels: Array) -> Array:
    """Return the hash of each row that is a copy, and a number of its own for any other row."""
    pattern, distinct = pd.factorize(hashes)
    if len(distinct) == len(hashes):
        return hashes
    counts, first = np.bincount(pattern), _first_rows(pattern)
    if isinstance(inputs, list):
        are_copies = np.full(len(distinct), len(distinct) >= FEWEST_TEXTS)
    else:
        chance = _probabilities([column[first] for column in inputs.T])
        are_copies = (len(distinct) * chance < SURPRISE) | _is_replicated(counts, chance)
    mixed = np.bincount(pattern, labels != labels[first][pattern]) > 0
    are_copies &= ~(mixed & (counts >= COMMON))
    copied = are_copies[pattern]
    # A quick first check: in an oversampled class, a row occurs more than twice on average.
    repeats = np.bincount(labels) > 2 * np.bincount(labels, 1 / counts[pattern])
    if not isinstance(inputs, list) and repeats.any() and not copied.all():
        copied |= _in_oversampled_classes(inputs, pattern, labels)
    return np.where(copied, hashes, pd.util.hash_array(np.arange(len(hashes))))


def _without_record_numbers(inputs: Array) -> Array:
    """Return the inputs without columns of unique whole numbers, which would hide copies."""
    kept = [not _is_record_number(column) for column in inputs.T]
    return inputs[:, kept] if any(kept) and not all(kept) else inputs


def _is_record_number(column: Array) -> bool:
    parts = column[:1000], column  # the first rows usually settle it, and quickly
    are_unique = ((x % 1 == 0).all() and len(pd.unique(x)) == len(x) for x in parts)
    return len(column) >= FEWEST_ROWS and all(are_unique)


def _in_oversampled_classes(inputs: Array, pattern: Array, labels: Array) -> Array:
    """Return a mask of the rows whose class was oversampled.

    Such a class repeats a few distinct rows many times, where chance would give many distinct rows.
    """
    pairs = pd.factorize(pattern * (labels.max() + 1) + labels)[0]
    counts, first = np.bincount(pairs), _first_rows(pairs)
    oversampled = []
    for label, own in pd.Series(first).groupby(labels[first]).indices.items():
        if counts[own].sum() < OVERSAMPLED * len(own):
            continue
        chance = _probabilities(list(inputs[first[own]].T))
        twins = np.maximum(counts[own].sum() * chance, 1e-9)
        expected_distinct = (counts[own] * -np.expm1(-twins) / twins).sum()
        if expected_distinct >= OVERSAMPLED * len(own) and _is_replicated(counts[own], chance):
            oversampled.append(label)
    return np.isin(labels, oversampled)


def _is_replicated(counts: Array, chance: Array) -> bool:
    """Return whether far fewer rows are unique than chance predicts, as in a repeated table."""
    expected = (counts * np.exp(-counts.sum() * chance)).sum()
    return bool(expected >= FEWEST_SINGLES and (counts == 1).sum() < expected / 4)


def _probabilities(columns: list[Array]) -> Array:
    """Return the probability of each distinct row, if its columns are drawn independently.

    A column that another column determines, as a town determines its country, is left out.
    """
    codes = [pc.dictionary_encode(column).indices.to_numpy() for column in columns]
    size, chance = len(codes[0]), np.ones(len(codes[0]))
    waiting = sorted(range(len(codes)), key=lambda column: -codes[column].max())
    for step in range(len(codes)):
        if not waiting or size * chance.max() < SURPRISE:
            break
        values = codes[waiting.pop(0)]
        chance *= (np.bincount(values) / size)[values]
        if step < MOST_DETERMINING and size - values.max() > FEWEST_TO_DEPEND:
            first = _first_rows(values)
            waiting = [x for x in waiting if not _is_determined(codes[x], values, first)]
    return chance


def _is_determined(values: Array, by: Array, first: Array) -> bool:
    """Return whether rows that agree in ``by`` also agree in ``values``.

    The last 100 rows are tested first, since they usually settle it.
    """
    return all((values[rows] == values[first[by[rows]]]).all() for rows in np.s_[-100:, :])


def linked(keys: Array, groups: Array | None) -> Array:
    """Return a number for each row, which is equal for rows that must stay in one split.

    Those are copies, rows of one group, and rows of groups that share a copy.
    """
    copies, distinct = pd.factorize(keys)
    if groups is None or len(distinct) == len(keys):
        return copies if groups is None else groups
    from scipy.sparse import coo_array, csgraph

    size = len(distinct) + groups.max() + 1
    links = coo_array((np.ones(len(keys), bool), (copies, len(distinct) + groups)), (size, size))
    return pd.factorize(csgraph.connected_components(links, directed=False)[1][copies])[0]


def surplus_copies(keys: Array, groups: Array | None) -> Array:
    """Return a mask of the copies to leave out. Usually no row is marked.

    Copies may link so many groups that no split is possible. Each copy that lies in another group
    than its original is then left out.
    """
    if groups is not None:
        largest = np.bincount(linked(keys, groups)).max()
        if largest > max(np.bincount(groups).max(), MOST_LINKED * len(keys)):
            pattern = pd.factorize(keys)[0]
            return np.asarray(groups != groups[_first_rows(pattern)][pattern])
    return np.zeros(len(keys), bool)
