"""A user's table. A row is stored as its numbers, NaN for a gap, and its categories' numbers.

Standardising, filling and one-hot encoding are left to each run, which knows its training rows.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from macso.data.members import Members
from macso.data.precision import require_float32
from macso.data.prepared import Array
from macso.data.readers.own import class_numbers, split_of
from macso.data.sources import TABLE_SUFFIXES, Columns
from macso.data.tables import suspects
from macso.data.tables.csv_file import plain
from macso.data.tables.frame import Frame
from macso.data.tables.numbers import is_numeric, numbers_in
from macso.data.writer import Writer
from macso.errors import UserError
from macso.words import listed

USUAL_LABELS = ("label", "target", "class", "y")
MAX_CLASSES, MAX_CATEGORIES, MAX_IN_ALL = 1000, 1000, 20_000
# `label`, `text`, perhaps `decimal_comma`, and `columns`: by name, the categories or None
TableLayout = dict[str, Any]


def _files(members: Members) -> dict[str, Path]:
    if members.source and members.source.is_file():
        return {"train": members.source}
    found: dict[str, Path] = {}
    for path in members.files.values():
        split = split_of(path.stem) if path.suffix.lower() in TABLE_SUFFIXES else None
        if split and found.setdefault(split, path) != path:
            raise UserError(f"both {found[split].name} and {path.name} are the {split} split")
    if "train" not in found:
        raise UserError("a folder of tables must hold train.csv, and may hold val.csv and test.csv")
    return dict(sorted(found.items(), key=lambda pair: pair[0] != "train"))


def frame_for(path: Path, layout: TableLayout) -> Frame:
    """Of a file that should have the columns of another."""
    texts = [layout["label"], layout["text"], layout.get("group")]
    texts += [name for name, categories in layout["columns"].items() if categories is not None]
    as_text = {plain(name) for name in texts if name}
    return Frame.read(path, {*as_text, *map(plain, layout["columns"])}, as_text)


def _first_frame(path: Path, asked: Columns) -> tuple[Frame, str]:
    """With the name of its label's column."""
    labels = [asked.label] if asked.label else USUAL_LABELS
    as_text = {
        plain(name) for name in (*labels, asked.text, asked.group, *asked.categories) if name
    }
    frame = Frame.read(path, as_text, as_text)
    found = [name for name in labels if asked.label or frame.has(name)]
    if not asked.label and any(
        plain(name) in map(plain, frame.distinct(name)[1]) for name in found
    ):
        # As with the Y in a column of Y and N, a row may have passed for the header.
        raise UserError("say which column is the `label`")
    if len(found) != 1:
        raise UserError(
            f"say which column is the `label`. There are {', '.join(frame.names[:30])}."
        )
    for name in filter(None, (found[0], asked.text, asked.group, *asked.drop, *asked.categories)):
        frame.column(name)
    return frame, found[0]


def _columns(frame: Frame, label: str, asked: Columns, notes: list[str]) -> dict[str, list | None]:
    """In the order of their names, so that their order in the file makes no difference."""
    others = {plain(name) for name in (label, asked.text, asked.group, *asked.drop) if name}
    names = sorted((n for n in frame.names if n and plain(n) not in others), key=plain)
    if any(not name and frame.cells[place].notna().any() for place, name in enumerate(frame.names)):
        notes.append("A column without a name is left out.")
    if asked.text:
        if names:
            notes.append(f"Only the text is used, and not {listed(names)}.")
        return {}
    columns, ids, as_categories = {}, [], set(map(plain, asked.categories))
    for name in names:
        column = frame.column(name)
        if plain(name) not in as_categories and is_numeric(column):
            values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
            categories, is_id = None, suspects.numbers_are_ids(name, values)
        else:
            categories = sorted(set(map(plain, frame.distinct(name)[1])))
            is_id = suspects.texts_are_ids(len(categories), column.count())
        if is_id and plain(name) not in as_categories:
            ids.append(name)
        else:
            columns[name] = categories
    if ids:
        notes.append(
            f"Left out, since nearly every row has its own value, as with an id: {listed(ids)}."
        )
    _check_columns(columns, ids)
    for name in filter(suspects.has_an_ids_name, columns):
        notes.append(f"The column {name} looks like an id, but is used. See `group` and `drop`.")
    return columns


def _check_columns(columns: dict[str, list | None], ids: list[str]) -> None:
    if not columns:
        hint = f" If {ids[0]} is text, name it as `text`, with an `encoder`." if ids else ""
        raise UserError(f"no column is left to learn from.{hint}")
    counts = {name: len(categories or ()) for name, categories in columns.items()}
    most = max(counts, key=counts.__getitem__)
    if counts[most] > MAX_CATEGORIES or sum(counts.values()) > MAX_IN_ALL:
        raise UserError(
            f"{most} has {counts[most]:,} categories; the limit is {MAX_CATEGORIES:,} for a column "
            f"and {MAX_IN_ALL:,} in all. Merge the rare ones, or `drop` it."
        )


def _numbers(block: str, frame: Frame, layout: TableLayout) -> dict[str, Array]:
    names = [name for name, categories in layout["columns"].items() if categories is None]
    found, has_commas = numbers_in(frame, names, layout.get("decimal_comma", False))
    if block == "train":
        for name, values in found.items():
            require_float32(values, name)
        if has_commas:
            layout["decimal_comma"] = True
    return {name: values.astype(np.float32) for name, values in found.items()}


def _rows(block: str, frame: Frame, layout: TableLayout, notes: list[str]) -> Array:
    columns = layout["columns"]
    if missing := [name for name in columns if not frame.has(name)]:
        raise UserError(f"it lacks the {'columns' if missing[1:] else 'column'} {listed(missing)}")
    found = _numbers(block, frame, layout)
    if gaps := [name for name, values in found.items() if np.isnan(values).any()]:
        notes.append(f"Empty cells count as the training rows' mean in {listed(gaps[:10])}.")
    for name, categories in columns.items():
        if categories is not None:
            codes, texts = frame.distinct(name)
            number = {category: n for n, category in enumerate(categories)}
            numbers = np.array([number.get(plain(text), -1) for text in texts], np.float32)
            found[name] = numbers[codes]
            if (unseen := found[name] < 0).any():
                notes.append(
                    f"Rows whose {name} was not seen in training, and counts as no category: "
                    f"{unseen.sum():,} (such as '{texts[codes[unseen.argmax()]]}')."
                )
    return np.column_stack([found[name] for name in columns])


def _labels(frame: Frame, column: str, spelling: dict[str, str]) -> tuple[Array, list[str]]:
    """Each row's number among some names. A class keeps the spelling in which it was first seen."""
    codes, texts = frame.distinct(column)
    if "" in texts:
        raise UserError(f"{frame.where(codes == texts.index(''))}: {column} is empty")
    if len(texts) > MAX_CLASSES or suspects.texts_are_ids(len(texts), len(codes)):
        raise UserError(
            f"{column} has {len(texts):,} values in {len(codes):,} rows, so it holds no classes; "
            f"the limit is {MAX_CLASSES:,}"
        )
    return codes, [spelling.setdefault(plain(text), _class_name(text)) for text in texts]


def _class_name(text: str) -> str:
    """`3.0` is `3`, but `true` stays a word."""
    is_whole = text[-1].isdigit() and plain(text).removeprefix("-").isdigit()
    return plain(text) if is_whole else text


def _keys(frame: Frame, inputs: Array | list[str], group: str | None, salt: str) -> Array:
    """Rows of one key stay on one side of a split."""
    if group:
        codes, texts = frame.distinct(group)
        if "" in texts:
            raise UserError(f"{frame.where(codes == texts.index(''))}: {group} is empty")
        return pd.util.hash_array(np.array(list(map(plain, texts)), object))[codes]
    keys = pd.util.hash_pandas_object(pd.DataFrame(inputs), index=False).to_numpy()
    # With few columns, equal rows are no copies. Keeping them together would test on the unseen.
    if len(pd.unique(keys)) < len(keys) / 2:
        return pd.util.hash_array(np.arange(len(keys))) ^ pd.util.hash_array(
            np.array([salt], object)
        )
    return keys


def add_rows(
    block: str, frame: Frame, labels: Array, out: Writer, group: str | None = None
) -> None:
    assert out.table
    if name := out.table["text"]:
        texts = frame.texts(name)
        out.add_texts(block, texts, labels, _keys(frame, texts, group, block))
        return
    rows = _rows(block, frame, out.table, out.notes)
    out.add_block(block, rows, labels, _keys(frame, rows, group, block))
    for place, (name, categories) in enumerate(out.table["columns"].items()):
        if block == "train" and suspects.gives_away(rows[:, place], categories is not None, labels):
            out.notes.insert(
                0,
                f"The column {name} alone gives the label away. If it will not be known when you "
                "predict, `drop` it.",
            )


def peculiarity(_members: Members, _shifted: bool) -> None:
    return None


def count_classes(members: Members, asked: Columns) -> int:
    frame, label = _first_frame(_files(members)["train"], asked)
    return len(set(map(plain, frame.distinct(label)[1])))


def read(members: Members, out: Writer) -> None:
    asked, frames = out.asked or Columns(), {}
    files = {"test": _files(members)["train"]} if out.clean else _files(members)
    for split, path in files.items():
        members.current = path.name if path != members.source else ""
        if out.table:
            frames[split] = frame_for(path, out.table | {"group": asked.group})
        else:
            frames[split], label = _first_frame(path, asked)
            columns = _columns(frames[split], label, asked, out.notes)
            out.table = {"label": label, "text": asked.text, "columns": columns}
    assert out.table
    spelling, labels = {plain(name): name for name in out.classes}, {}
    for split, frame in frames.items():
        members.current = files[split].name if files[split] != members.source else ""
        labels[split] = _labels(frame, out.table["label"], spelling)
    numbers = class_numbers({split: names for split, (_, names) in labels.items()}, out, plain)
    for split, frame in frames.items():
        members.current = files[split].name if files[split] != members.source else ""
        add_rows(split, frame, np.array(numbers[split])[labels[split][0]], out, asked.group)
        _check_groups(split, frame, asked.group, out)
    members.current, out.notes = "", list(dict.fromkeys(out.notes))
    if not out.clean:
        _note_rare_classes(np.array(numbers["train"])[labels["train"][0]], out)


def _note_rare_classes(labels: Array, out: Writer) -> None:
    rare = [f"'{out.classes[n]}'" for n in np.flatnonzero(np.bincount(labels) < 3)]
    if rare and len(labels) >= suspects.FEWEST_ROWS:
        out.notes.append(f"Classes of one or two rows, which may be slips: {listed(rare[:10])}.")


def _check_groups(split: str, frame: Frame, group: str | None, out: Writer) -> None:
    if not group:
        return
    for other in (block for block in out.labels if block != split):
        if (shared := np.isin(out.hashes(split), out.hashes(other))).any():
            raise UserError(
                f"{frame.where(shared)}: its {group} is in {other} too. Keep each in one file, or "
                "give one file for macso to split."
            )
