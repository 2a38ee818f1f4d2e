"""Converts the inputs of an exported model into stored rows.

It uses the same readers that prepared the training data. Throughout,
``like`` describes the training data's form, and ``out`` receives the rows.
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
from macso.data.tables.conversion import Inputs, convert, read_later_file
from macso.data.tables.schema import Schema
from macso.data.tables.table import Table, as_frame
from macso.data.writer import Writer
from macso.deploy.ordinary import FEW_ROWS, FewRows
from macso.metrics.inputs import as_array
from macso.system.errors import UserError

TEXT_SCHEMA = Schema("label", [], text="text")  # for a model that was not trained on a table


class RowOrigin(NamedTuple):
    """Where the rows that were read came from.

    Attributes:
        columns: the values that identify each row, by the name of their column.
        positions: each row's index in the input, where the empty rows are counted too.
        table: the table that was read, in which a caller may find the rows' labels.
    """

    columns: dict[str, list[str]]
    positions: Array | None = None
    table: Table | None = None

    def pad(self, values: Array) -> Array:
        """Return values for the rows that were read, with NaN or None for the empty rows."""
        if self.positions is None or self.positions[-1] < len(values):
            return values
        empty = None if values.dtype == object else np.nan
        padded = np.full((self.positions[-1] + 1, *values.shape[1:]), empty, values.dtype)
        padded[self.positions] = values
        return padded


class Converted(NamedTuple):
    """Inputs in the form that the model was trained on.

    Attributes:
        rows: the stored rows.
        data: the prepared set that holds them, which an encoder needs. A table's rows have none.
    """

    rows: Array
    origin: RowOrigin
    notes: list[str]
    data: Prepared | None = None


class Converter:
    """Converts any input of one model. ``keep`` names the columns of a table to pass on."""

    def __init__(self, like: Prepared) -> None:
        self.like = like
        self._few_rows = FewRows(like.table) if like.table else None

    @contextmanager
    def converted(self, inputs: Any, keep: Sequence[str] = ()) -> Iterator[Converted]:
        """Yield the inputs as stored rows. Images and texts lie in a temporary folder meanwhile."""
        if self.like.kind is InputKind.TABLES:
            yield self._table(inputs, keep)
            return
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as closing:
            out = Writer(Path(scratch), None, None, self.like, closing)
            origin = _add(inputs, self.like, out, keep)
            out.finish()
            data = Prepared.open(out.folder)
            assert data
            yield Converted(data.rows(BLOCK).inputs, origin, data.notes, data)

    def _table(self, inputs: Any, keep: Sequence[str]) -> Converted:
        schema, notes = self.like.table, list[str]()
        assert schema and self._few_rows
        if isinstance(inputs, str | PathLike):
            with naming(path := Path(inputs)):
                if not path.is_file():
                    cause = "this is a folder, but the network takes a table"
                    raise UserError(cause if path.exists() else "no such file or folder")
                rows, origin = _read_table(read_later_file(path, schema), schema, keep, notes)
        elif 0 < len(frame := _as_frame(inputs, schema)) <= FEW_ROWS and not keep:
            rows, origin = self._few_rows.convert(frame, notes), RowOrigin({})
        else:
            rows, origin = _read_table(Table.from_memory(frame), schema, keep, notes)
        return Converted(np.asarray(rows), origin, notes)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Make any error name the file that could not be read."""
    try:
        yield
    except Exception as error:  # each decoder has its own errors for damaged input
        raise UserError(f"{path}: {error}") from None


def _as_frame(inputs: Any, schema: Schema) -> pd.DataFrame:
    """Return inputs as a DataFrame. A Series is one row, unless it is the model's only column."""
    if isinstance(inputs, pd.Series) and [inputs.name] == schema.input_names:
        return inputs.to_frame()
    return as_frame(inputs)


def _read_table(
    table: Table, schema: Schema, keep: Sequence[str], notes: list[str]
) -> tuple[Inputs, RowOrigin]:
    """Return a table's rows or texts, converted by the schema of the training table."""
    kept = {table.names[index]: table.texts(index) for index in map(table.index, keep)}
    rows = convert(table, schema, notes)
    notes += table.notes + _empty_row_notes(table.empty_rows)
    return rows, RowOrigin(kept, table.positions, table)


def _add(inputs: Any, like: Prepared, out: Writer, keep: Sequence[str]) -> RowOrigin:
    """Add the images, feature vectors or texts at a path or in memory."""
    if isinstance(inputs, PathLike) or (isinstance(inputs, str) and not like.kind.is_text):
        with naming(Path(inputs)):
            return _add_path(Path(inputs), like, out, keep)
    if like.kind.is_text and isinstance(inputs, pd.DataFrame | dict):
        return _add_table_of_texts(Table.from_memory(inputs), like, out, keep)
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
    """Add the inputs in a file or folder. An error names the member that could not be read."""
    if not path.exists():
        raise UserError("no such file or folder")
    has_lines = like.kind.is_text and path.suffix.lower() == ".txt"
    if like.kind.is_text and path.is_file() and not has_lines:
        table = read_later_file(path, like.table or TEXT_SCHEMA)
        return _add_table_of_texts(table, like, out, keep)
    _refuse_keep(keep)
    if has_lines:
        return _add_lines(path, like, out)
    members = Origin(f"ood-{format_of(path)}", "", "", path).members()
    try:
        unlabelled.READERS[format_of(path)](members, out)
    except Exception as error:
        if members.current and members.current != path.name:
            raise UserError(f"{members.current}: {error}") from None
        raise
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


def _add_table_of_texts(
    table: Table, like: Prepared, out: Writer, keep: Sequence[str]
) -> RowOrigin:
    texts, origin = _read_table(table, like.table or TEXT_SCHEMA, keep, out.notes)
    _add_texts(list(texts), like, out)
    return origin


def _add_lines(path: Path, like: Prepared, out: Writer) -> RowOrigin:
    """Add each line of a `.txt` file as a text. Blank lines are empty rows."""
    lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").split("\n")]
    positions = np.flatnonzero([bool(line) for line in lines])
    _add_texts([lines[position] for position in positions], like, out)
    out.notes += _empty_row_notes(int(positions[-1]) + 1 - len(positions))
    return RowOrigin({}, positions)


def _empty_row_notes(count: int) -> list[str]:
    return (
        [f"Empty rows, which keep their place but get no prediction: {count:,}."] if count else []
    )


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
