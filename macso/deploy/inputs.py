"""Raw inputs as stored rows, by the very code that prepared the training data."""

import io
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from macso.data.identity import Origin
from macso.data.images import SUFFIXES
from macso.data.prepared import TEXTS, Prepared
from macso.data.readers import newsgroups, ood, tables
from macso.data.readers.ood import BLOCK
from macso.data.sources import TABLE_SUFFIXES
from macso.data.tables.frame import Frame
from macso.data.writer import Writer
from macso.errors import UserError
from macso.metrics.inputs import as_array


def add(inputs: Any, like: Prepared, out: Writer) -> list[str]:
    """Returns the rows' names, where they are the files of a folder."""
    if isinstance(inputs, PathLike) or (isinstance(inputs, str) and like.kind != "texts"):
        return _add_path(Path(inputs), like, out)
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
        ood.add_array(as_array(inputs), out)
    return []


def _add_path(path: Path, like: Prepared, out: Writer) -> list[str]:
    suffix, members = path.suffix.lower(), None
    try:
        if not path.exists():
            raise UserError("no such file or folder")
        if like.kind == "texts" and path.is_file():
            _add_texts(_texts_in(path, like), like, out)
            return []
        kind = "table" if suffix in TABLE_SUFFIXES else "arrays" if suffix == ".npz" else "images"
        members = Origin(f"ood-{kind}", "", "", path).members()
        {"table": ood.read_table, "arrays": ood.read_arrays, "images": ood.read_images}[kind](
            members, out
        )
    except (ValueError, OSError) as error:
        place = [path, members.current if members and members.current != path.name else ""]
        raise UserError(": ".join([*map(str, filter(None, place)), str(error)])) from None
    return [name for name, _ in members if name.lower().endswith(SUFFIXES)]


def _add_image(image: Any, out: Writer) -> None:
    ood.require("images", out)
    if isinstance(image, Image.Image):
        out.add_image(BLOCK, image, 0)
    else:
        out.add_file(BLOCK, Path(image).read_bytes(), 0)


def _column_of(like: Prepared) -> str:
    return str(like.table["text"]) if like.table else "text"


def _texts_of(frame: Frame, column: str) -> list[str]:
    codes, texts = frame.distinct(column)
    return [texts[code] for code in codes]


def _texts_in(path: Path, like: Prepared) -> list[str]:
    """A table's column of texts, or each line of a `.txt` file."""
    if path.suffix.lower() == ".txt":
        lines = io.StringIO(path.read_text(encoding="utf-8-sig"))
        return [line.strip() for line in lines if line.strip()]
    column = _column_of(like)
    return _texts_of(tables.frame_for(path, {"label": None, "text": column, "columns": {}}), column)


def _as_texts(inputs: Any, like: Prepared) -> list[str]:
    if isinstance(inputs, pd.DataFrame | dict):
        return _texts_of(Frame.of(pd.DataFrame(inputs)), _column_of(like))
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
