"""Converts the inputs of an exported model into stored rows.

It uses the same readers and the same `Writer` that prepared the training data. Throughout,
``like`` describes the training data's form, and ``out`` receives the rows.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from macso.data.formats import format_of
from macso.data.images import SUFFIXES
from macso.data.prepared import Array, InputKind, Prepared
from macso.data.readers import newsgroups, unlabelled
from macso.data.readers.unlabelled import BLOCK
from macso.data.source import Origin
from macso.data.tables.conversion import convert, read_later_file
from macso.data.tables.schema import Schema
from macso.data.tables.table import Table
from macso.data.writer import Writer
from macso.metrics.inputs import as_array
from macso.system.errors import UserError

TEXT_SCHEMA = Schema("label", [], text="text")  # for a model that was not trained on a table


class RowOrigin(NamedTuple):
    """Where the rows that were read came from.

    Attributes:
        columns: the values that identify each row, by the name of their column.
        positions: each row's index in the input, where the empty rows are counted too.
    """

    columns: dict[str, list[str]]
    positions: Array | None = None

    def pad(self, values: Array) -> Array:
        """Return values for the rows that were read, with NaN or None for the empty rows."""
        if self.positions is None or self.positions[-1] < len(values):
            return values
        empty = None if values.dtype == object else np.nan
        padded = np.full((self.positions[-1] + 1, *values.shape[1:]), empty, values.dtype)
        padded[self.positions] = values
        return padded


def add(inputs: Any, like: Prepared, out: Writer, keep: Sequence[str] = ()) -> RowOrigin:
    """Convert a path or inputs in memory, and add the rows. ``keep`` names columns to pass on."""
    if isinstance(inputs, PathLike) or (isinstance(inputs, str) and not like.kind.is_text):
        return _add_path(Path(inputs), like, out, keep)
    is_table_of_texts = like.kind.is_text and isinstance(inputs, pd.DataFrame | dict)
    if like.kind is InputKind.TABLES or is_table_of_texts:
        # A Series is one row, unless it has the name of the model's only column.
        if isinstance(inputs, pd.Series) and like.table and [inputs.name] == like.table.input_names:
            inputs = inputs.to_frame()
        return _add_table(Table.from_memory(inputs), like, out, keep)
    _refuse_keep(keep)
    if isinstance(inputs, Image.Image):
        inputs = [inputs]
    first = inputs[0] if isinstance(inputs, list | tuple) and inputs else None
    if like.kind.is_text:
        _add_texts(_as_texts(inputs, like), like, out)
    elif isinstance(first, str | PathLike | Image.Image):
        _add_images(inputs, out)
    else:
        _add_array(as_array(inputs), like, out)
    return RowOrigin({})


def _refuse_keep(keep: Sequence[str]) -> None:
    if keep:
        raise UserError("only the columns of a table can be kept, and this input is not a table")


def _add_array(inputs: Array, like: Prepared, out: Writer) -> None:
    """Add an array of feature vectors or images. Refuse a shape that could be read in two ways."""
    if like.kind is InputKind.FEATURES and inputs.ndim == 1:
        inputs = inputs[None]
    if like.kind is InputKind.IMAGES and inputs.ndim == 3:
        channels_first = inputs.shape[0] == like.shape[-1] == 3
        if channels_first or inputs.shape[-1] in (1, 3):
            raise UserError(
                f"an array of shape {inputs.shape} may be one image or several; give it an axis "
                "for the images and one for the channels"
            )
    unlabelled.add_array(inputs, out)


def _add_path(path: Path, like: Prepared, out: Writer, keep: Sequence[str]) -> RowOrigin:
    """Add the inputs in a file or folder. Any error names the file that could not be read."""
    members = None
    try:
        if not path.exists():
            raise UserError("no such file or folder")
        has_lines = like.kind.is_text and path.suffix.lower() == ".txt"
        takes_tables = like.kind is InputKind.TABLES or like.kind.is_text
        if takes_tables and path.is_file() and not has_lines:
            return _add_table(read_later_file(path, like.table or TEXT_SCHEMA), like, out, keep)
        _refuse_keep(keep)
        if has_lines:
            return _add_lines(path, like, out)
        members = Origin(f"ood-{format_of(path)}", "", "", path).members()
        unlabelled.READERS[format_of(path)](members, out)
    except Exception as error:  # each decoder has its own errors for damaged input
        member = members.current if members and members.current != path.name else ""
        raise UserError(f"{path}: {member}: {error}" if member else f"{path}: {error}") from None
    names = [name for name, _ in members if name.lower().endswith(SUFFIXES)]
    return RowOrigin({"file": names} if names else {})


def _add_images(images: Sequence[Any], out: Writer) -> None:
    """Add PIL images, or the image files at some paths."""
    unlabelled.require_kind(InputKind.IMAGES, out)
    for image in images:
        if isinstance(image, Image.Image):
            out.add_image(BLOCK, image, 0)
        else:
            out.add_file(BLOCK, Path(image).read_bytes(), 0)


def _add_table(table: Table, like: Prepared, out: Writer, keep: Sequence[str]) -> RowOrigin:
    """Add a table's rows, converted by the schema of the training table."""
    kept = {table.names[index]: table.texts(index) for index in map(table.index, keep)}
    rows = convert(table, like.table or TEXT_SCHEMA, out.notes)
    if isinstance(rows, list):
        _add_texts(rows, like, out)
    else:
        out.add_block(BLOCK, rows, np.zeros(len(rows), int), np.zeros(len(rows), np.int64))
    out.notes += table.notes
    _note_empty_rows(table.empty_rows, out)
    return RowOrigin(kept, table.positions)


def _add_lines(path: Path, like: Prepared, out: Writer) -> RowOrigin:
    """Add each line of a `.txt` file as a text. Blank lines are empty rows."""
    lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").split("\n")]
    positions = np.flatnonzero([bool(line) for line in lines])
    _add_texts([lines[position] for position in positions], like, out)
    _note_empty_rows(int(positions[-1]) + 1 - len(positions), out)
    return RowOrigin({}, positions)


def _note_empty_rows(count: int, out: Writer) -> None:
    if count:
        out.notes.append(f"Empty rows, which keep their place but get no prediction: {count:,}.")


def _as_texts(inputs: Any, like: Prepared) -> list[str]:
    """Return inputs in memory as a list of texts, without surrounding white space."""
    column = (like.table or TEXT_SCHEMA).text
    if isinstance(inputs, pd.Series) and column in inputs.index:  # one row of a table
        inputs = [inputs[column]]
    if isinstance(inputs, str) or not all(isinstance(text, str) for text in inputs):
        raise UserError("give a list of texts, a table, or a file's pathlib.Path")
    return [text.strip() for text in inputs]


def _add_texts(texts: list[str], like: Prepared, out: Writer) -> None:
    """Add texts as they are for an encoder, or as tokens for a network with word vectors."""
    labels = np.zeros(len(texts), int)
    if not texts:
        raise UserError("there are no texts")
    if like.kind is InputKind.TEXTS:
        out.add_texts(BLOCK, texts, labels)
    else:
        vocabulary = {word: n for n, word in enumerate(like.vocabulary() or (), start=1)}
        words = [newsgroups.words_of(text) for text in texts]
        out.add(BLOCK, newsgroups.tokens_of(words, vocabulary), labels)
