"""Raw inputs as stored rows, by the very code that prepared the training data."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from macso.data.identity import Origin
from macso.data.images import SUFFIXES
from macso.data.prepared import Array, InputKind, Prepared
from macso.data.readers import newsgroups, unlabelled
from macso.data.readers.unlabelled import BLOCK
from macso.data.sources import format_of
from macso.data.tables.conversion import convert, read_later_file
from macso.data.tables.schema import Schema
from macso.data.tables.table import Table
from macso.data.writer import Writer
from macso.metrics.inputs import as_array
from macso.system.errors import UserError

OF_PLAIN_TEXTS = Schema("label", [], text="text")  # for a model that was not trained on a table


class RowOrigin(NamedTuple):
    """Where the rows that were read came from."""

    columns: dict[str, list[str]]  # that identify them
    positions: Array | None = None  # each one's index among all rows, the empty ones included


def add(inputs: Any, like: Prepared, out: Writer, keep: Sequence[str] = ()) -> RowOrigin:
    if isinstance(inputs, PathLike) or (isinstance(inputs, str) and not like.kind.is_text):
        return _add_path(Path(inputs), like, out, keep)
    if like.kind is InputKind.TABLES or (
        like.kind.is_text and isinstance(inputs, pd.DataFrame | dict)
    ):
        return _add_table(Table.from_memory(_as_rows(inputs, like)), like, out, keep)
    _refuse_keep(keep)
    if isinstance(inputs, Image.Image):
        inputs = [inputs]
    if like.kind.is_text:
        _add_texts(_as_texts(inputs, like), like, out)
    elif (
        isinstance(inputs, list | tuple)
        and inputs
        and isinstance(inputs[0], str | PathLike | Image.Image)
    ):
        for image in inputs:
            _add_image(image, out)
    else:
        _add_array(as_array(inputs), like, out)
    return RowOrigin({})


def _as_rows(inputs: Any, like: Prepared) -> Any:
    """A Series is one row, unless it is named as the model's only column."""
    names = like.table.input_names if like.table else []
    is_a_column = isinstance(inputs, pd.Series) and [inputs.name] == names
    return inputs.to_frame() if is_a_column else inputs


def _refuse_keep(keep: Sequence[str]) -> None:
    if keep:
        raise UserError("only the columns of a table can be kept, and this is no table")


def _add_array(inputs: Array, like: Prepared, out: Writer) -> None:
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
    members = None
    try:
        if not path.exists():
            raise UserError("no such file or folder")
        has_lines = like.kind.is_text and path.suffix.lower() == ".txt"
        if (
            (like.kind is InputKind.TABLES or like.kind.is_text)
            and path.is_file()
            and not has_lines
        ):
            return _add_table(read_later_file(path, like.table or OF_PLAIN_TEXTS), like, out, keep)
        _refuse_keep(keep)
        if has_lines:
            return _add_lines(path, like, out)
        members = Origin(f"ood-{format_of(path)}", "", "", path).members()
        unlabelled.READERS[format_of(path)](members, out)
    except Exception as error:  # each decoder has its own errors for damaged input
        place = [path, members.current if members and members.current != path.name else ""]
        raise UserError(": ".join([*map(str, filter(None, place)), str(error)])) from None
    names = [name for name, _ in members if name.lower().endswith(SUFFIXES)]
    return RowOrigin({"file": names} if names else {})


def _add_image(image: Any, out: Writer) -> None:
    unlabelled.require_kind(InputKind.IMAGES, out)
    if isinstance(image, Image.Image):
        out.add_image(BLOCK, image, 0)
    else:
        out.add_file(BLOCK, Path(image).read_bytes(), 0)


def _add_table(table: Table, like: Prepared, out: Writer, keep: Sequence[str]) -> RowOrigin:
    kept = {table.names[index]: table.texts(index) for index in map(table.index, keep)}
    rows = convert(table, like.table or OF_PLAIN_TEXTS, out.notes)
    if isinstance(rows, list):
        _add_texts(rows, like, out)
    else:
        out.add_block(BLOCK, rows, np.zeros(len(rows), int), np.zeros(len(rows), np.int64))
    out.notes += table.notes + _empty_row_notes(table.empty_rows)
    return RowOrigin(kept, table.positions)


def _add_lines(path: Path, like: Prepared, out: Writer) -> RowOrigin:
    """Each line of a `.txt` file is a text."""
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
    column = (like.table or OF_PLAIN_TEXTS).text
    if isinstance(inputs, pd.Series) and column in inputs.index:  # one row of a table
        inputs = [inputs[column]]
    if isinstance(inputs, str) or not all(isinstance(text, str) for text in inputs):
        raise UserError("give a list of texts, a table, or a file's pathlib.Path")
    return [text.strip() for text in inputs]


def _add_texts(texts: list[str], like: Prepared, out: Writer) -> None:
    labels = np.zeros(len(texts), int)
    if not texts:
        raise UserError("there are no texts")
    if like.kind is InputKind.TEXTS:
        out.add_texts(BLOCK, texts, labels)
    else:
        vocabulary = {word: n for n, word in enumerate(like.vocabulary() or (), start=1)}
        out.add(
            BLOCK, newsgroups.tokens_of(list(map(newsgroups.words_of, texts)), vocabulary), labels
        )
