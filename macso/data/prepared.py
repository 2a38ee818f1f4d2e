"""A decoded data set on disk: named blocks of rows, which jobs map into memory."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from macso.data.tables.schema import Schema
from macso.system.files import read_json, whole

Array = np.ndarray[Any, Any]
INDEX = "index.json"


class InputKind(Enum):
    """What the rows of a prepared set are."""

    IMAGES = auto()  # height, width and channels
    FEATURES = auto()
    TABLES = auto()  # a number, or the index of a category, for each column
    TEXTS = auto()  # the index of a text in texts.json
    TOKENS = auto()  # the indices of a text's words in vocabulary.json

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
    """Some rows of a block. ``labels`` and ``hashes`` are theirs; ``inputs`` is the whole block."""

    inputs: Array
    places: Array
    labels: Array
    hashes: Array  # equal for copies of an input
    groups: Array | None = None  # of a table: equal for rows that are not independent

    def take(self, chosen: Array) -> "Rows":
        groups = None if self.groups is None else self.groups[chosen]
        return Rows(
            self.inputs, self.places[chosen], self.labels[chosen], self.hashes[chosen], groups
        )


@dataclass(frozen=True)
class Prepared:
    """Blocks are ``train``, ``val`` and ``test``, or ``corruption/severity`` in a shifted set.

    A row is a uint8 image (height, width, channels), int32 tokens, float32 features or cells
    of a table, or the number of a text.
    """

    folder: Path
    classes: list[str]
    shape: list[int]
    dtype: str
    blocks: list[str]
    official: bool  # the whole published set
    stratify: bool
    notes: list[str]
    sizes: dict[str, int]
    levels: tuple[float, float] | None = None  # the values of deep images that became 0 and 255
    table: Schema | None = None
    framed_for: str | None = None  # the timm network to whose input the images were cut
    weights: str | None = None  # a digest of the encoder that made these features

    @property
    def kind(self) -> InputKind:
        if self.table and not self.table.text:
            return InputKind.TABLES
        return next(kind for kind in InputKind if kind.dtype == self.dtype)

    @property
    def grouped(self) -> bool:
        """Return whether the rows come in groups, as a table's do if it has a `group` or copies."""
        return "0.groups.npy" in self.sizes

    @classmethod
    def open(cls, folder: Path) -> "Prepared | None":
        index = read_json(folder / INDEX)
        if not (index and whole(folder, index["sizes"])):
            return None
        schema = index.pop("table", None)
        return cls(folder, **index, table=Schema.from_json(schema) if schema else None)

    def rows(self, block: str) -> Rows:
        stem = self.folder / str(self.blocks.index(block))
        labels, hashes = np.load(f"{stem}.npy")
        inputs = np.memmap(f"{stem}.bin", self.dtype, "r", shape=(len(labels), *self.shape))
        groups = np.load(f"{stem}.groups.npy") if self.grouped else None
        return Rows(inputs, np.arange(len(labels)), labels, hashes, groups)

    def embeddings(self) -> Array | None:
        return np.load(self.folder / "embeddings.npy") if "embeddings.npy" in self.sizes else None

    def texts(self) -> list[str]:
        return list(read_json(self.folder / "texts.json"))

    def vocabulary(self) -> list[str] | None:
        """The words whose tokens are 1, 2 and so on."""
        return read_json(self.folder / "vocabulary.json")
