"""Opens a prepared data set: a folder of decoded arrays, which jobs map into memory.

`index.json` describes the set. Block number N has its inputs in `N.bin`, its labels and hashes in
`N.npy`, any groups in `N.groups.npy`, and any times in `N.times.npy`. `macso.data.writer` writes
these files.
"""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from macso.data.tables.schema import Schema
from macso.system.files import have_sizes, read_json

Array = np.ndarray[Any, Any]
INDEX = "index.json"


class InputKind(Enum):
    """The kind of input that the rows of a prepared set hold."""

    IMAGES = auto()  # height, width and channels
    FEATURES = auto()
    TABLES = auto()  # a number, or the index of a category, for each column
    TEXTS = auto()  # the index of a text in texts.json
    TOKENS = auto()  # the indices of a text's words in vocabulary.json, or a tokenizer's ids

    @property
    def dtype(self) -> str:
        """Return the type in which such rows are stored."""
        return {"IMAGES": "uint8", "TEXTS": "int64", "TOKENS": "int32"}.get(self.name, "float32")

    @property
    def noun(self) -> str:
        """Return what users call such inputs."""
        return {"FEATURES": "feature vectors", "TOKENS": "texts"}.get(self.name, self.name.lower())

    @property
    def is_text(self) -> bool:
        return self in (InputKind.TEXTS, InputKind.TOKENS)


class Rows(NamedTuple):
    """A selection of a block's rows, which copies none of their inputs.

    The fields other than ``inputs`` have one entry for each selected row. The inputs of the
    selected rows are ``inputs[places]``.
    """

    inputs: Array  # the whole block, mapped from disk
    places: Array  # the indices of the selected rows in `inputs`
    labels: Array
    hashes: Array  # equal for copies of an input
    groups: Array | None = None  # equal for rows of a table that are not independent
    times: Array | None = None  # the dates or numbers of a table's `time` column

    def take(self, chosen: Array) -> "Rows":
        """Return the rows that a boolean mask or an array of indices selects."""
        groups = None if self.groups is None else self.groups[chosen]
        times = None if self.times is None else self.times[chosen]
        places, labels = self.places[chosen], self.labels[chosen]
        return Rows(self.inputs, places, labels, self.hashes[chosen], groups, times)


@dataclass(frozen=True)
class Prepared:
    """A decoded data set on disk, made of named blocks of rows.

    The blocks are ``train``, ``val`` and ``test``, or ``corruption/severity`` in a shifted set.
    `kind` says what a row holds, and ``shape`` and ``dtype`` say how it is stored.
    """

    folder: Path
    classes: list[str]
    shape: list[int]
    dtype: str
    blocks: list[str]
    official: bool  # whether this is the whole published set
    stratify: bool  # whether a split keeps the classes' shares, and keeps copies together
    notes: list[str]  # what the reader changed or noticed, for the report
    sizes: dict[str, int]  # each file's size in bytes, which reveals a truncated file
    levels: tuple[float, float] | None = None  # above 8 bits: the values that became 0 and 255
    table: Schema | None = None
    framed_for: str | None = None  # the timm network for which the images were resized and cropped
    weights: str | None = None  # a digest of the encoder that made these features or tokens

    @property
    def kind(self) -> InputKind:
        if self.table and not self.table.text:
            return InputKind.TABLES
        return next(kind for kind in InputKind if kind.dtype == self.dtype)

    @property
    def grouped(self) -> bool:
        """Return whether the rows come in groups, as a table's do if it has a `group` or copies."""
        return "0.groups.npy" in self.sizes

    @property
    def timed(self) -> bool:
        """Return whether the rows are split in the order of a `time` column."""
        return "0.times.npy" in self.sizes

    @property
    def has_fixed_validation(self) -> bool:
        """Return whether certain rows must be the validation rows, so that folds cannot rotate."""
        return "val" in self.blocks or self.timed

    @classmethod
    def open(cls, folder: Path) -> "Prepared | None":
        """Return the set in ``folder``, or None if any of its files is missing or truncated."""
        index = read_json(folder / INDEX)
        if not (index and have_sizes(folder, index["sizes"])):
            return None
        schema = index.pop("table", None)
        return cls(folder, **index, table=Schema.from_json(schema) if schema else None)

    def rows(self, block: str) -> Rows:
        """Return all rows of a block."""
        stem = self.folder / str(self.blocks.index(block))
        labels, hashes = np.load(f"{stem}.npy")
        inputs = np.memmap(f"{stem}.bin", self.dtype, "r", shape=(len(labels), *self.shape))
        groups = np.load(f"{stem}.groups.npy") if self.grouped else None
        times = np.load(f"{stem}.times.npy") if self.timed else None
        return Rows(inputs, np.arange(len(labels)), labels, hashes, groups, times)

    def embeddings(self) -> Array | None:
        """Return the pretrained vector of each token, or None if the set has no tokens."""
        return np.load(self.folder / "embeddings.npy") if "embeddings.npy" in self.sizes else None

    def texts(self) -> list[str]:
        """Return the texts of all blocks. A stored row is an index into this list."""
        return list(read_json(self.folder / "texts.json"))

    def vocabulary(self) -> list[str] | None:
        """Return the words whose tokens are 1, 2 and so on. The token 0 is padding."""
        return read_json(self.folder / "vocabulary.json")
