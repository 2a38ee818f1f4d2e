"""Finds the users' data sets that release 0.2.0 read wrongly.

A stored run still counts if its data is read today as it was then. Otherwise the data gets a
decoding variant, which is part of a run's name, and so its runs are trained anew.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from macso.data.formats import Columns
from macso.data.prepared import Array
from macso.data.readers.arrays import kind_of
from macso.data.readers.classes import split_of
from macso.data.readers.tables import Contents, Split
from macso.data.tables import copies
from macso.data.tables.conversion import category_numbers
from macso.data.tables.inference import AN_ID
from macso.data.tables.numbers import readings_of_texts
from macso.data.tables.records import is_text
from macso.data.tables.schema import Column
from macso.data.tables.spelling import loose_key
from macso.data.tables.table import Table

# If no more rows than this differ from a column's usual value, a run's training rows may lack them.
FEW_ROWS = 4
SAMPLED = 1000


def variant_of_table(found: Contents, asked: Columns) -> str | None:
    """Return a table's decoding variant, which is None if release 0.2.0 read it as today."""
    if any(column.part for column in found.schema.columns):
        return "dates"  # earlier releases read them as categories, or left them out as ids
    return "strict" if _is_read_differently(found, asked) else None


def _is_read_differently(found: Contents, asked: Columns) -> bool:
    """Return whether release 0.2.0 would have read or split this table in another way."""
    schema, train = found.schema, found.splits["train"]
    if any(name.startswith("#") or "\n" in name for name in train.table.names):
        return True  # 0.2.0 took # for a comment sign, and read a header from a single line
    if any(re.fullmatch(r"-?0\d+|\d+\.000", name) for name in found.classes):
        return True  # 0.2.0 took these classes for numbers
    declared = {train.table.names[train.table.index(name)] for name in asked.categories}
    categories = [column for column in schema.columns if column.kind == "category"]
    ids = [name for name, reason in schema.left_out.items() if reason == AN_ID]
    return (
        any(_has_new_spellings(train.table, c.name) for c in schema.columns if c not in categories)
        or any(_was_numbers(train.table, c.name) for c in categories if c.name not in declared)
        or any(_was_numbers(train.table, name, is_id=True) for name in ids)
        or any(_had_other_indices(s.table, c) for s in found.splits.values() for c in categories)
        or _table_may_be_constant(found)
        or any(split.left_out for split in found.splits.values())
        or _was_split_differently(train)
    )


def _has_new_spellings(table: Table, name: str) -> bool:
    """Return whether a column of numbers has a gap or a zero that 0.2.0 did not read as such."""
    cells = table.columns[table.index(name)]
    # A column of digits alone has no such cell, and that is much quicker to find out.
    if not is_text(cells) or pc.all(pc.ascii_is_decimal(cells)).as_py():
        return False
    spellings = pa.array([".", "\\N", "\\n", "#NULL!", "#null!", "-"])
    bare = pc.utf8_trim(cells, " \t$€£¥")
    plain_dash = pc.equal(pc.ascii_trim_whitespace(cells), "-")
    return bool(pc.any(pc.and_not(pc.is_in(bare, spellings), plain_dash)).as_py())


def _was_numbers(table: Table, name: str, is_id: bool = False) -> bool:
    """Return whether 0.2.0 read as numbers a column that today holds categories or ids.

    That release ignored a column's type, and dropped spaces and apostrophes wherever they stood.
    """
    cells = table.columns[table.index(name)]
    texts = [str(cell).strip() for cell in pc.unique(cells)[:SAMPLED].drop_null().to_pylist()]
    bare = [re.sub("[$€£¥'\u2019 \u00a0\u202f]", "", text) for text in texts]
    if readings_of_texts(bare).words.any():
        return False
    # Plain whole numbers were left out as ids then too, unless they were typed as text.
    return not is_id or bare != texts or (table.typed and is_text(cells))


def _had_other_indices(table: Table, column: Column) -> bool:
    """Return whether 0.2.0, which matched by `loose_key` alone, numbered any category otherwise."""
    then = sorted(set(map(loose_key, column.categories)))
    index_then = {key: index for index, key in enumerate(then)}
    texts = table.cells(table.index(column.name)).texts
    return [index_then.get(loose_key(x), -1) for x in texts] != category_numbers(texts, column)


def _table_may_be_constant(found: Contents) -> bool:
    """Return whether any column of a table may be constant in training but vary elsewhere."""
    train, *later = found.splits.values()
    for place, column in enumerate(found.schema.columns):
        values = [np.asarray(split.inputs)[:, place] for split in (train, *later)]
        if column.kind == "empty":
            filled = (
                split.table.cells(index).texts
                for split in later
                if (index := split.table.find([column.name])[0]) is not None
            )
            if not all(readings_of_texts(texts).gap.all() for texts in filled):
                return True
        elif _may_be_constant(values[0], values[1:], train.groups):
            return True
    return False


def features_may_be_constant(arrays: dict[str, Array]) -> bool:
    """Return whether a feature in an `.npz` file may be constant in training but vary elsewhere."""
    inputs = {split_of(key) or "train": x for key, x in arrays.items() if kind_of(key) == "inputs"}
    train = inputs.pop("train")
    return any(
        _may_be_constant(values, [other[:, place].astype(np.float32) for other in inputs.values()])
        for place, values in enumerate(train.T.astype(np.float32, order="C"))
    )


def _may_be_constant(train: Array, later: list[Array], groups: Array | None = None) -> bool:
    """Return whether a column may be constant or empty in a run's training rows, but not elsewhere.

    The other values then reached weights that had never been trained.
    """
    filled = ~np.isnan(train)
    if not filled.any():
        return False
    usual = pd.Series(train[filled][:SAMPLED]).mode()[0]

    def are_few(rows: Array) -> bool:
        if groups is None:
            return int(np.count_nonzero(rows)) <= FEW_ROWS
        parts = np.s_[:SAMPLED, :]  # the first rows usually settle it, and quickly
        return all(len(pd.unique(groups[part][rows[part]])) <= FEW_ROWS for part in parts)

    unusual = filled & (train != usual)
    varies = unusual.any() or any((np.abs(values - usual) > 0).any() for values in later)
    return bool(varies and are_few(unusual)) or (not filled.all() and are_few(filled))


def _was_split_differently(train: Split) -> bool:
    """Return whether 0.2.0 kept other rows together in a split than macso does today.

    It kept groups together. Without groups it kept all equal rows together, unless fewer than half
    of the rows were distinct.
    """
    then = train.groups
    if then is None:
        then, distinct = pd.factorize(copies.input_hashes(train.inputs))
        if len(distinct) < len(then) / 2:
            then = np.arange(len(then))
    return not np.array_equal(then, train.together)  # both are numbered in row order
