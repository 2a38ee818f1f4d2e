"""Raw inputs as stored rows, by the very code that prepared the training data."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from macso.data.identity import Origin
from macso.data.images import SUFFIXES
from macso.data.prepared import TEXTS, Array, Prepared
from macso.data.readers import newsgroups, tables, unlabelled
from macso.data.readers.unlabelled import BLOCK
from macso.data.sources import format_of
from macso.data.tables.frame import Frame
from macso.data.writer import Writer
from macso.errors import UserError
from macso.metrics.inputs import as_array


def add(inputs: Any, like: Prepared, out: Writer) -> list[str]:
    """Returns the rows' names, where they are the files of a folder."""
    if isinstance(inputs, PathLike) or (isinstance(inputs, str) and like.kind != "texts"):
        return _add_path(Path(inputs), like, out)
    if isinstance(inputs, Image.Image):
        inputs = [inputs]
    if like.kind == "texts":
        _add_texts(_as_texts(inputs, like), like, out)
    elif like.kind == "tables":
        frame = Frame.of(pd.DataFrame(inputs))
        tables.add_rows(BLOCK, frame, np.zeros(len(frame), int), out)
    elif (
        isinstance(inputs, list | tuple)
        and inputs
        and isinstance(inputs[0], str | PathLike | Image.Image)
    ):
        for image in inputs:
            _add_image(image, out)
    else:
        _add_array(as_array(inputs), like, out)
    return []


def _add_array(inputs: Array, like: Prepared, out: Writer) -> None:
    if like.kind == "images" and inputs.ndim == 3:
        channels_first = inputs.shape[0] == like.shape[-1] == 3
        if channels_first or inputs.shape[-1] in (1, 3):
            raise UserError(
                f"an array of shape {inputs.shape} may be one image or several; give it an axis "
                "for the images and one for the channels"
            )
    unlabelled.add_array(inputs, out)


def _add_path(path: Path, like: Prepared, out: Writer) -> list[str]:
    members = None
    try:
        if not path.exists():
            raise UserError("no such file or folder")
        if like.kind == "texts" and path.is_file():
            _add_texts(_texts_in(path, like, out), like, out)
            return []
        members = Origin(f"ood-{format_of(path)}", "", "", path).members()
        unlabelled.READERS[format_of(path)](members, out)
    except Exception as error:  # each decoder has its own errors for damaged input
        place = [path, members.current if members and members.current != path.name else ""]
        raise UserError(": ".join([*map(str, filter(None, place)), str(error)])) from None
    return [name for name, _ in members if name.lower().endswith(SUFFIXES)]


def _add_image(image: Any, out: Writer) -> None:
    unlabelled.require_kind("images", out)
    if isinstance(image, Image.Image):
        out.add_image(BLOCK, image, 0)
    else:
        out.add_file(BLOCK, Path(image).read_bytes(), 0)


def _column_of(like: Prepared) -> str:
    return str(like.table["text"]) if like.table else "text"


def _texts_in(path: Path, like: Prepared, out: Writer) -> list[str]:
    """A table's column of texts, or each line of a `.txt` file."""
    if path.suffix.lower() == ".txt":
        lines = enumerate(path.read_text(encoding="utf-8-sig").split("\n"), start=1)
        texts = {number: line.strip() for number, line in lines if line.strip()}
        unlabelled.note_blanks(list(texts), out)
        return list(texts.values())
    frame = tables.frame_for(path, {"label": None, "text": _column_of(like), "columns": {}})
    unlabelled.note_blanks(frame.cells.index, out)
    return frame.texts(_column_of(like))


def _as_texts(inputs: Any, like: Prepared) -> list[str]:
    if isinstance(inputs, pd.DataFrame | dict):
        return Frame.of(pd.DataFrame(inputs)).texts(_column_of(like))
    if isinstance(inputs, str) or not all(isinstance(text, str) for text in inputs):
        raise UserError("give a list of texts, a table, or a file's pathlib.Path")
    return [text.strip() for text in inputs]


def _add_texts(texts: list[str], like: Prepared, out: Writer) -> None:
    labels = np.zeros(len(texts), int)
    if not texts:
        raise UserError("there are no texts")
    if like.dtype == TEXTS:
        out.add_texts(BLOCK, texts, labels)
    else:
        vocabulary = {word: n for n, word in enumerate(like.vocabulary() or (), start=1)}
        out.add(
            BLOCK, newsgroups.tokens_of(list(map(newsgroups.words_of, texts)), vocabulary), labels
        )
