"""Writes a prepared data set, in the format that `macso.data.prepared` opens.

Rows go straight to disk, so a set may be larger than memory.
"""

import hashlib
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from macso.data.formats import Columns
from macso.data.images import Size, as_image, flattened, open_image, pixels
from macso.data.intensity import Range, Scaler
from macso.data.prepared import INDEX, Array, InputKind, Prepared
from macso.data.tables.schema import Schema
from macso.system.errors import UserError
from macso.system.files import write_json

DARK, BLACK = 64, 8  # pixel values, out of 255


def _is_image(row: Array) -> bool:
    return bool(row.dtype == InputKind.IMAGES.dtype)


@dataclass
class Writer:
    """Collects the rows that a reader decodes, and checks that they fit together.

    A reader sets ``classes``, and then calls one of the `add` methods for each block. The caller of
    the reader ends with `finish`. Fields without a comment mean the same as in `Prepared`.
    """

    folder: Path
    size: Size | None  # of the stored images; None takes the size of the first image
    channels: int | None
    clean: Prepared | None  # the set that a shifted or OOD set is compared with
    closing: ExitStack  # closes the open files
    classes: list[str] = field(default_factory=list)
    official: bool = True
    stratify: bool = False
    notes: list[str] = field(default_factory=list)
    levels: Range | None = None
    asked: Columns | None = None  # the roles that the config gives to a table's columns
    table: Schema | None = None
    groups: dict[str, Array] = field(default_factory=dict)  # for every block, or for none
    times: dict[str, Array] = field(default_factory=dict)  # likewise
    framed_for: str | None = None
    weights: str | None = None
    trains: bool = True  # whether it must have training rows, unless it has a clean set
    _texts: list[str] = field(default_factory=list)
    labels: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    _hashes: dict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    _streams: dict[str, BinaryIO] = field(default_factory=dict)
    _first: Array | None = None  # every row must have the shape and dtype of this row
    _scalers: dict[str, Scaler] = field(default_factory=dict)
    _brightest: int = 0  # the highest training pixel, which is tracked only until it reaches DARK
    _changes: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        if clean := self.clean:
            self.classes, self.levels = clean.classes, clean.levels
            self.table, self.framed_for = clean.table, clean.framed_for
            if clean.kind is InputKind.IMAGES:
                self.size, self.channels = (clean.shape[0], clean.shape[1]), clean.shape[2]

    def to_8_bits(self, block: str, image: Array, usual: Range | None = None) -> Array:
        """Return an image scaled to 8 bits by the range of the training images.

        If the training images have 8 bits themselves, the ``usual`` range is used.
        """
        if not (levels := self.levels or usual):
            raise UserError("it has more than 8 bits, but no training image has; save them alike")
        return self._scalers.setdefault(block, Scaler(*levels)).to_8_bits(image)

    def _pixels(self, block: str, image: Image.Image, size: Size, channels: int) -> Array:
        """Return an image as a stored row, resized either for the encoder or to ``size``."""
        to_8_bits = partial(self.to_8_bits, block)
        if self.framed_for:
            from macso.data.encoders.images import framing

            return framing(self.framed_for)(flattened(image, to_8_bits, self._changes))
        return pixels(image, size, channels, to_8_bits, self._changes)

    def add_file(self, block: str, content: bytes, label: int) -> None:
        """Add an image, given the content of its file."""
        self.add_image(block, open_image(content), label)

    def add_image(self, block: str, image: Image.Image, label: int) -> None:
        self.size = self.size or (image.height, image.width)
        self._add_row(block, self._pixels(block, image, self.size, self.channels or 3), label)

    def add(self, block: str, inputs: Array, labels: ArrayLike, framed: bool = False) -> None:
        """Add an array of rows with their labels. Images are resized where necessary.

        ``framed`` says that the images have already been resized and cropped for the encoder.
        """
        targets = np.asarray(labels).astype(np.int64).tolist()
        if len(inputs) != len(targets):
            raise UserError(f"{block} has {len(inputs)} inputs but {len(targets)} labels")
        for row, label in zip(inputs, targets, strict=True):
            if _is_image(row):
                size, channels = self.size or row.shape[:2], self.channels or row.shape[2]
                if row.shape != (*size, channels) or (self.framed_for and not framed):
                    row = self._pixels(block, as_image(row), size, channels)
            self._add_row(block, row, label)

    def add_block(self, block: str, rows: Array, labels: Array, hashes: Array) -> None:
        """Add many rows at once, without checking their labels or resizing them."""
        self._stream(block, rows[0]).write(np.ascontiguousarray(rows).data)
        self._hashes[block].append(hashes.tobytes())
        self.labels[block] += labels.tolist()

    def add_texts(
        self, block: str, texts: list[str], labels: Array, hashes: Array | None = None
    ) -> None:
        """Add texts. Each stored row is the index of its text in `texts.json`."""
        if hashes is None:
            digests = (hashlib.sha256(text.encode(errors="replace")).digest()[:8] for text in texts)
            hashes = np.frombuffer(b"".join(digests), np.int64)
        numbers = len(self._texts) + np.arange(len(texts), dtype=InputKind.TEXTS.dtype)
        self.add_block(block, numbers[:, None], labels, hashes)
        self._texts += texts

    def _stream(self, block: str, row: Array) -> BinaryIO:
        """Return the block's open file, after checking that ``row`` is like all other rows."""
        self._first = row if self._first is None else self._first
        shape = tuple(self.clean.shape) if self.clean else self._first.shape
        if (row.shape, row.dtype) != (shape, self._first.dtype):
            raise UserError(f"{block} has rows of shape {row.shape}, where {shape} is expected")
        if block not in self._streams:
            path = self.folder / f"{len(self._streams)}.bin"
            self._streams[block] = self.closing.enter_context(path.open("wb"))
        return self._streams[block]

    def _add_row(self, block: str, row: Array, label: int) -> None:
        stream = self._stream(block, row)
        if not 0 <= label < len(self.classes):
            raise UserError(f"{block} has the label {label}, but {len(self.classes)} classes")
        if block == "train" and self._brightest < DARK and _is_image(row):
            self._brightest = max(self._brightest, int(row.max()))
        content = row.tobytes()
        stream.write(content)
        self._hashes[block].append(hashlib.sha256(content).digest()[:8])
        self.labels[block].append(label)

    def check_official(self, name: str, content: bytes, md5: str, full_size: bool) -> None:
        """Compare a file with the start of the official file's MD5 checksum.

        A file of the official size that differs is refused. A shortened file is accepted, and marks
        the set as not official.
        """
        same = hashlib.md5(content, usedforsecurity=False).hexdigest().startswith(md5)
        if full_size and not same:
            raise UserError(f"{name} differs from the official file: it is damaged, or another set")
        self.official &= same

    def hashes(self, block: str) -> Array:
        """Return a hash of each input that the block has so far."""
        return np.frombuffer(b"".join(self._hashes[block]), np.int64)

    def _check_brightness(self) -> None:
        """Refuse training images that are all but black, and note dark ones."""
        dark = f"No training image is brighter than {self._brightest} of 255"
        if self._brightest < BLACK:
            raise UserError(f"{dark}, so all are black to a network. Scale them up to 255.")
        if self._brightest < DARK:
            self.notes.append(f"{dark}. Scale them up to 255, or set `mean` and `std`.")

    def _check_scaling(self) -> None:
        """Refuse a block whose bit depth or scale differs from training, and note any scaling."""
        if self.levels:
            if unscaled := [block for block in self._streams if block not in self._scalers]:
                raise UserError(
                    f"the {unscaled[0]} images have 8 bits, and the training images more; "
                    "save them alike, with one bit depth"
                )
            scaled = sum(scaler.images for scaler in self._scalers.values())
            if mixed := sum(map(len, self.labels.values())) - scaled:
                self.notes.append(f"Images of 8 bits, which are not scaled: {mixed:,}.")
            self.notes.append(
                f"Images of more than 8 bits are scaled by the training images' range, so that "
                f"{self.levels[0]:g} is black and {self.levels[1]:g} is white."
            )
        for block, scaler in self._scalers.items():
            scaler.check(block)
            if scaler.clipped:
                self.notes.append(
                    f"Values beyond {scaler.low:g} to {scaler.high:g} were clipped: "
                    f"{scaler.clipped:,} of {scaler.values:,} in {block}."
                )

    def finish(self) -> None:
        """Check the whole set, and write its labels. The index comes last and marks it complete."""
        if self._first is None or (self.trains and not self.clean and "train" not in self._streams):
            raise UserError("found nothing to read" if self.clean else "found no training data")
        if len(self.classes) < 2:
            raise UserError(f"there must be at least two classes, but found {self.classes}")
        if not self.clean and _is_image(self._first):
            self._check_brightness()
        elif not self.clean and (self.size or self.channels):
            raise UserError("image_size and channels do not apply, since these are not images")
        self._check_scaling()
        self.notes += [f"{change}: {count:,}." for change, count in self._changes.items()]
        self.closing.close()
        for number, block in enumerate(self._streams):
            labels_and_hashes = np.vstack([self.labels[block], self.hashes(block)])
            np.save(self.folder / f"{number}.npy", labels_and_hashes)
            if self.groups:
                np.save(self.folder / f"{number}.groups.npy", self.groups[block])
            if self.times:
                np.save(self.folder / f"{number}.times.npy", self.times[block])
        if self._texts:
            write_json(self.folder / "texts.json", self._texts)
        prepared = Prepared(
            self.folder,
            self.classes,
            list(self._first.shape),
            self._first.dtype.name,
            blocks=list(self._streams),
            official=self.official,
            stratify=self.stratify,
            notes=self.notes,
            sizes={path.name: path.stat().st_size for path in self.folder.iterdir()},
            levels=self.levels,
            table=self.table,
            framed_for=self.framed_for,
            weights=self.weights,
        )
        index = {name: value for name, value in asdict(prepared).items() if name != "folder"}
        write_json(self.folder / INDEX, index)
