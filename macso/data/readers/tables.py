"""Reads a user's table, or a folder with a table for each split.

`macso.data.tables` parses and converts the cells. This module adds the labels and groups, finds
copies of rows, and writes the result.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from macso.data import time_order
from macso.data.formats import TABLE_SUFFIXES, Columns
from macso.data.members import Members
from macso.data.prepared import Array, Rows
from macso.data.readers.classes import class_numbers, split_of
from macso.data.splits import latest_as_test
from macso.data.tables import copies, leakage
from macso.data.tables.conversion import Inputs, convert, merged_spellings, read_later_file
from macso.data.tables.inference import infer_schema, read_training_file
from macso.data.tables.schema import Schema
from macso.data.tables.spelling import MISSING, category_key, loose_key, match_categories
from macso.data.tables.table import Table
from macso.data.tables.times import times_in
from macso.data.writer import Writer
from macso.system.errors import UserError
from macso.system.phrases import listed

MAX_CLASSES = 1000
SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test"}
# Within `reading_once`, what has been loaded, by the state of its files and by its settings.
_loaded: ContextVar[dict[object, "Contents"] | None] = ContextVar("loaded", default=None)


@dataclass
class Split:
    """The rows of one file, converted to inputs and labels."""

    table: Table
    inputs: Inputs
    labels: Array  # indices into the `classes` of its Contents
    groups: Array | None  # each row's group, by the `group` column alone
    keys: Array  # equal for copies of a row, even in different files
    times: Array | None = None  # by the `time` column
    left_out: int = 0  # how many of the table's rows were left out of the arrays above

    @property
    def together(self) -> Array:
        """Return a number for each row. Rows with equal numbers must stay in one split."""
        return copies.linked(self.keys, self.groups)

    def without(self, rows: Array) -> "Split":
        """Return the split without the rows that a boolean mask marks."""
        kept = np.flatnonzero(~rows)
        inputs, labels = self.inputs, self.labels[kept]
        inputs = [inputs[row] for row in kept] if isinstance(inputs, list) else inputs[kept]
        groups = None if self.groups is None else self.groups[kept]
        times = None if self.times is None else self.times[kept]
        return Split(self.table, inputs, labels, groups, self.keys[kept], times, int(rows.sum()))

    @property
    def has_copies(self) -> bool:
        return len(pd.unique(self.keys)) < len(self.keys)


@dataclass
class Contents:
    """Everything that was read from the files of a table."""

    schema: Schema
    classes: list[str]  # in the order in which they first occur
    splits: dict[str, Split]
    notes: list[str]

    @property
    def grouped(self) -> bool:
        """Return whether some rows are not independent of each other."""
        return bool(self.schema.group) or any(split.has_copies for split in self.splits.values())


def _files(members: Members) -> dict[str, Path]:
    """Return the file of each split, with the training file first."""
    if members.source and members.source.is_file():
        return {"train": members.source}
    found: dict[str, Path] = {}
    for path in members.files.values():
        split = split_of(path.stem) if path.name.lower().endswith(TABLE_SUFFIXES) else None
        if split and found.setdefault(split, path) != path:
            raise UserError(f"both {found[split].name} and {path.name} are the {split} split")
    if "train" not in found:
        raise UserError("a folder of tables must hold train.csv, and may hold val.csv and test.csv")
    return dict(sorted(found.items(), key=lambda pair: pair[0] != "train"))


@contextmanager
def _reading(path: Path, members: Members, notes: list[str]) -> Iterator[None]:
    """Make errors and notes name the file being read, if the source is a folder of tables."""
    members.current, start = path.name if path != members.source else "", len(notes)
    yield
    if members.current:
        notes[start:] = [f"In {path.name}: {note}" for note in notes[start:]]
    members.current = ""


@contextmanager
def reading_once() -> Iterator[None]:
    """Keep a table in memory from the plan's survey until this process prepares it.

    Without this, the survey's reading is dropped, since a study prepares its data in another job.
    """
    token = _loaded.set({})
    try:
        yield
    finally:
        _loaded.reset(token)


def load(members: Members, asked: Columns, like: Schema | None = None) -> Contents:
    """Read every file of a table.

    The schema is inferred from the training file. A shifted set passes its clean set's schema as
    ``like``.
    """
    files = {"test": _files(members)["train"]} if like else _files(members)
    if like or (loaded := _loaded.get()) is None:
        return _load(files, members, asked, like)
    stats = {path: path.stat() for path in files.values()}
    state = asked, *((path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats.items())
    if state not in loaded:
        loaded[state] = _load(files, members, asked, like)
    return loaded[state]


def _load(
    files: dict[str, Path], members: Members, asked: Columns, like: Schema | None
) -> Contents:
    schema, classes, notes, splits = like, list[str](), list[str](), dict[str, Split]()
    for name, path in files.items():
        with _reading(path, members, notes):
            if schema is None:
                table = read_training_file(path, asked)
                schema, numbers = infer_schema(table, asked, notes)
            else:
                table, numbers = read_later_file(path, schema), None
            labels = _labels(table, schema, classes, notes)
            groups = groups_in(table, schema, notes, required=like is None)
            times = times_in(table, schema, numbers or {}) if schema.time and not like else None
            inputs = convert(table, schema, notes, numbers)
            notes += table.notes + empty_row_notes(table)
            splits[name] = Split(table, inputs, labels, groups, np.empty(0), times)
            if groups is not None:
                _check_groups(splits, name, schema)
    assert schema
    _find_copies(splits, schema, notes)
    return Contents(schema, classes, splits, notes)


def empty_row_notes(table: Table) -> list[str]:
    return [f"Empty rows, which are skipped: {table.empty_rows:,}."] if table.empty_rows else []


def _labels(table: Table, schema: Schema, classes: list[str], notes: list[str]) -> Array:
    """Return each row's index in ``classes``, to which the file's new classes are added."""
    (index,) = table.find([schema.label])
    if index is None or set(table.cells(index).texts) <= set(MISSING):
        raise UserError(
            f"it has no labels in a column '{schema.label}', so it cannot be trained or scored "
            "on. Leave it out of the `source`, and pass it to `macso predict` later."
        )
    codes, texts = table.cells(index)
    if (missing := np.isin(texts, MISSING)[codes]).any():
        cell = texts[codes[missing.argmax()]]
        cause = f"is '{cell}', which marks a missing label" if cell else "is empty"
        raise UserError(
            f"{table.where(missing)}: {schema.label} {cause}. Leave out the rows without a label "
            f"({missing.sum():,}), or give their class another name."
        )
    if len(texts) > MAX_CLASSES or leakage.texts_are_ids(len(texts), len(codes)):
        raise UserError(
            f"{schema.label} has {len(texts):,} values in {len(codes):,} rows, so it holds no "
            f"classes; the limit is {MAX_CLASSES:,}"
        )
    if table.names[index] in texts:
        _refuse_second_header(table, codes == texts.index(table.names[index]))
    new: dict[str, str] = {}
    for text, number in zip(texts, match_categories(texts, classes), strict=True):
        if number < 0:
            new.setdefault(category_key(text), _class_name(text))
    classes += new.values()
    numbers = match_categories(texts, classes)
    notes += merged_spellings(schema.label, texts, numbers)
    return np.array(numbers)[codes]


def _refuse_second_header(table: Table, rows: Array) -> None:
    """Refuse the first marked row if it repeats the header, as in files that were concatenated."""
    if [str(cells[rows.argmax()].as_py()).strip() for cells in table.columns] == table.names:
        raise UserError(f"{table.where(rows)} repeats the header; remove it")


def _class_name(text: str) -> str:
    """Return `3` for `3.0`, and any other class as it is spelt."""
    key = category_key(text)
    return key if text[-1].isdigit() and key.removeprefix("-").isdigit() else text


def groups_in(table: Table, schema: Schema, notes: list[str], required: bool) -> Array | None:
    """Return each row's group as a number, or None if the table has no group column.

    Leading zeros in a group's name are ignored, since merging two groups is safe.
    """
    if not schema.group or not (required or table.find([schema.group]) != [None]):
        return None
    codes, texts = table.cells(table.index(schema.group))
    if "" in texts:
        raise UserError(f"{table.where(codes == texts.index(''))}: {schema.group} is empty")
    numbers = pd.factorize(np.array(list(map(loose_key, texts)), object))[0]
    notes += merged_spellings(schema.group, texts, numbers.tolist())
    return numbers[codes]


def _check_groups(splits: dict[str, Split], name: str, schema: Schema) -> None:
    """Refuse a group that occurs in an earlier file too."""
    table, group = splits[name].table, str(schema.group)
    codes, texts = table.cells(table.index(group))
    for other, earlier in splits.items():
        if other != name:
            known = set(map(loose_key, earlier.table.cells(earlier.table.index(group)).texts))
            if (shared := np.array([loose_key(text) in known for text in texts])[codes]).any():
                raise UserError(
                    f"{table.where(shared)}: its {group} is in {other} too. Keep each in one "
                    "file, or give one file for macso to split."
                )


def _find_copies(splits: dict[str, Split], schema: Schema, notes: list[str]) -> None:
    """Set each split's `keys`, and note its copies. All files are compared with each other."""
    parts = [split.inputs for split in splits.values()]
    inputs = parts[0]
    if len(parts) > 1:
        inputs = list(chain(*parts)) if isinstance(inputs, list) else np.concatenate(parts)
    labels = np.concatenate([split.labels for split in splits.values()])
    keys = copies.copy_keys(inputs, labels, schema.columns)
    ends = np.cumsum([len(split.labels) for split in splits.values()])
    for (name, split), part in zip(splits.items(), np.split(keys, ends[:-1]), strict=True):
        split.keys = part
        if (surplus := copies.surplus_copies(part, split.groups)).any():
            splits[name] = split.without(surplus)
            notes.append(
                "Copies of a row in another group, which are left out because they would join too "
                f"many groups: {surplus.sum():,} (such as {split.table.where(surplus)})."
            )
        elif (repeated := pd.Series(part).duplicated().to_numpy()).any():
            where = f" of the {name} file" if len(splits) > 1 else ""
            notes.append(
                f"Rows{where} that are copies of an earlier row, and stay on its side of every "
                f"split: {repeated.sum():,} (such as {split.table.where(repeated)})."
            )
        is_later = name != "train" and "train" in splits
        if is_later and (seen := np.isin(part, splits["train"].keys)).any():
            notes.append(
                f"Rows of the {name} file that are copies of training rows, which flatters "
                f"the scores: {seen.sum():,} of {len(part):,} (such as "
                f"{split.table.where(seen)}). Remove them from one of the two files."
            )


def add_rows(block: str, inputs: Inputs, labels: Array, keys: Array, out: Writer) -> None:
    """Add a table's rows of numbers, or its texts, to a block."""
    if isinstance(inputs, list):
        out.add_texts(block, inputs, labels, keys)
    else:
        out.add_block(block, inputs, labels, keys)


def read(members: Members, out: Writer) -> None:
    """Add each file as a split, with the classes in sorted order."""
    found = load(members, out.asked or Columns(), out.table)
    out.table, out.notes = found.schema, out.notes + found.notes
    classes = found.classes
    if out.clean:  # a shifted set takes the clean set's spelling of the classes
        numbers = match_categories(classes, out.classes)
        classes = [out.classes[n] if n >= 0 else x for n, x in zip(numbers, classes, strict=True)]
    grouped = out.clean.grouped if out.clean else found.grouped
    present = {name: np.unique(split.labels) for name, split in found.splits.items()}
    names = {name: [classes[label] for label in labels] for name, labels in present.items()}
    final = class_numbers(names, out, order=lambda name: (loose_key(name), name))
    for name, split in found.splits.items():
        labels = np.array(final[name])[np.searchsorted(present[name], split.labels)]
        add_rows(name, split.inputs, labels, split.keys, out)
        if grouped:
            out.groups[name] = split.together
        if split.times is not None:
            out.times[name] = split.times
        if name == "train":
            out.notes = _leakage_notes(split, found.schema) + out.notes
            out.notes += _rare_class_notes(labels, out)
    if out.times:
        out.notes += _time_notes(out)


def _time_notes(out: Writer) -> list[str]:
    """Return notes on the splits' spans of time. Refuse a table that its times cannot split."""
    blocks = {}
    for name, times in out.times.items():
        labels, places = np.array(out.labels[name]), np.arange(len(times))
        blocks[name] = Rows(places, places, labels, out.hashes(name), out.groups.get(name), times)
    left_out = 0
    if "test" not in blocks:
        blocks["train"], blocks["test"] = latest_as_test(blocks["train"])
        left_out = (
            len(out.times["train"]) - len(blocks["train"].labels) - len(blocks["test"].labels)
        )
        time_order.require_classes(blocks["train"], out.classes)
    names = SPLIT_NAMES if "val" in blocks else {"train": "training and validation", "test": "test"}
    splits = {word: blocks[name] for name, word in names.items()}
    notes = time_order.describe(splits, out.classes, left_out)
    for earlier, later in pairwise(splits):
        before, after = splits[earlier].times, splits[later].times
        assert before is not None and after is not None
        if count := np.count_nonzero(after <= before.max()):
            notes.append(
                f"Of the {later} rows, {count:,} are not later than the last of the {earlier} "
                "rows, so the scores may flatter a model that is used on future data."
            )
    return notes


def _leakage_notes(split: Split, schema: Schema) -> list[str]:
    """Return a note for each column that predicts the label almost perfectly by itself."""
    inputs = split.inputs
    names = [
        column.name
        for index, column in enumerate(schema.columns)
        if leakage.gives_away(np.asarray(inputs)[:, index], column.kind == "category", split.labels)
    ]
    return [
        f"The column {name} alone gives the label away. If it will not be known when you "
        "predict, `drop` it."
        for name in dict.fromkeys(names)
    ]


def _rare_class_notes(labels: Array, out: Writer) -> list[str]:
    """Return a note if some classes have so few rows that they may be misspelt labels."""
    rare = [f"'{out.classes[n]}'" for n in np.flatnonzero(np.bincount(labels) < 3)]
    if rare and len(labels) >= leakage.FEWEST_ROWS:
        return [f"Classes of one or two rows, which may be typing errors: {listed(rare[:10])}."]
    return []
