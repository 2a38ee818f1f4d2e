"""Gives the value that each test row of a table has in the columns that `subgroups` names.

A prepared set holds only the network's inputs, so these values come from the table itself. They are
kept in a cache beside the runs. The table is then read once, and is not needed again.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from macso.data.formats import Columns
from macso.data.prepare import prepare
from macso.data.prepared import Array
from macso.data.source import Source, content_digest
from macso.data.splits import fixed_split
from macso.data.tables.spelling import MISSING, category_key
from macso.system.errors import UserError
from macso.system.files import digest, load_arrays, unless_read_only, write_arrays

if TYPE_CHECKING:  # The readers import pandas, which a cached column does not need.
    from macso.data.readers.tables import Contents, Split
    from macso.data.tables.table import Table

MOST_VALUES = 30
NO_VALUE = "(missing)"
Arrays = dict[str, Array]


def values_in(table: "Table", column: str) -> tuple[Array, Array]:
    """Return the names of a column's subgroups, and each row's index among those names.

    Two spellings of one category are one subgroup, and so are all missing cells.
    """
    codes, texts = table.cells(table.index(column))
    names: dict[str, str] = {}
    keys = ["" if text in MISSING else category_key(text) for text in texts]
    for key, text in zip(keys, texts, strict=True):
        is_whole = text[-1:].isdigit() and key.removeprefix("-").isdigit()  # such as `3.0`
        names.setdefault(key, (key if is_whole else text) if key else NO_VALUE)
    if len(names.keys() - {""}) > MOST_VALUES:
        raise UserError(
            f"the column '{column}' has {len(names):,} values, and the limit is {MOST_VALUES}. Add "
            "a column with fewer values, such as bands of age, and name that. Put it under `drop` "
            "if it is no input."
        )
    numbers = np.array([list(names).index(key) for key in keys], np.uint8)
    return np.array(list(names.values())), numbers[codes]


def _kept_rows(split: "Split", contents: "Contents") -> Array:
    """Return a mask of the table's rows that were not left out as copies.

    Rows with the same inputs, group and label are all kept or all left out.
    """
    import pandas as pd

    from macso.data.readers.tables import groups_in
    from macso.data.tables.conversion import Inputs, convert
    from macso.data.tables.spelling import match_categories

    table, schema = split.table, contents.schema
    if not split.left_out:
        return np.ones(len(table), bool)

    def hashes(inputs: Inputs, groups: Array | None, labels: Array) -> pd.Series:
        rows = pd.DataFrame(inputs).assign(group=groups, label=labels)
        return pd.util.hash_pandas_object(rows, index=False)

    codes, texts = table.cells(table.index(schema.label))
    labels = np.array(match_categories(texts, contents.classes))[codes]
    every = hashes(convert(table, schema, []), groups_in(table, schema, [], True), labels)
    kept = every.isin(hashes(split.inputs, split.groups, split.labels)).to_numpy()
    assert kept.sum() == len(split.labels)
    return kept


@dataclass(frozen=True)
class TableCache:
    """What is kept of a table's classes, subgroups and test rows.

    Attributes:
        source: the table, before any encoder.
        runs: the folder that holds all runs.
    """

    source: Source
    runs: Path

    def _path(self, *key: str) -> Path:
        return self.runs / "sources" / f"subgroups-{digest(self.source.folder.name, *key)}.npz"

    def _load(self, *key: str) -> Arrays | None:
        """Return the arrays that are kept under a key, or None if they are missing or damaged."""
        try:
            return load_arrays(self._path(*key))
        except (FileNotFoundError, UserError):
            return None

    def _save(self, arrays: Arrays, *key: str) -> Arrays:
        with unless_read_only():
            write_arrays(self._path(*key), **arrays)
        return arrays

    def _read(self, columns: Sequence[str]) -> tuple[list[str], dict[str, Arrays]]:
        """Read the table. Keep and return its classes, and the columns of its test rows' file."""
        from macso.data.readers import tables

        origin = self.source.origins[0]
        if not (origin.path and origin.path.exists()):
            raise UserError(
                f"{origin.path} is needed once more to read this, but it does not exist"
            )
        contents = tables.load(origin.members(), self.source.table or Columns())
        if content_digest(origin.files()) != origin.content:
            raise UserError(f"{origin.path} changed after the study was started; start it again")
        self._save({"names": np.array(contents.classes)}, "classes")
        split = contents.splits.get("test") or contents.splits["train"]
        kept, found = _kept_rows(split, contents), {}
        for column in columns:
            names, codes = values_in(split.table, column)
            found[column] = self._save({"names": names, "codes": codes[kept]}, "column", column)
        return contents.classes, found

    def classes(self) -> list[str]:
        """Return the names of the classes, in no particular order."""
        stored = self._load("classes")
        return stored["names"].tolist() if stored else self._read([])[0]

    def columns(self, columns: Sequence[str]) -> dict[str, Arrays]:
        """Return each column's `names` and `codes`, for the block that has the test rows."""
        stored = {column: found for column in columns if (found := self._load("column", column))}
        if lacking := [column for column in columns if column not in stored]:
            stored |= self._read(lacking)[1]
        return {column: stored[column] for column in columns}

    def _test_places(self, labels: Array) -> Array | None:
        """Return where the test rows lie in their block, or None if that cannot be known."""
        key = "test rows", hashlib.sha256(np.asarray(labels, np.int64).tobytes()).hexdigest()
        if stored := self._load(*key):
            return stored["places"]
        if not self.source.is_available:
            return None
        test = fixed_split(prepare(self.source))[1]
        # Under `reuse`, a run may have been trained when the table was read differently.
        if not np.array_equal(test.labels, labels):
            return None
        return self._save({"places": test.places}, *key)["places"]

    def test_values(self, columns: Sequence[str], labels: Array) -> dict[str, Array] | None:
        """Return each test row's value in each column, or None if the rows cannot be identified.

        ``labels`` are the test labels that a run has stored.
        """
        places = self._test_places(labels)
        if places is None:
            return None
        found = self.columns(columns)
        return {name: x["names"][x["codes"][places]] for name, x in found.items()}
