"""What a reader writes to. Rows go straight to disk, so a set may be larger than memory."""

import hashlib
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from macso.data.images import open_image, pixels
from macso.data.prepared import INDEX, Array, Prepared
from macso.errors import UserError
from macso.files import write_json


@dataclass
class Writer:
    folder: Path
    size: tuple[int, int] | None  # of the images; if None, that of the first
    channels: int | None
    clean: Prepared | None  # what a shifted set belongs to
    closing: ExitStack
    classes: list[str] = field(default_factory=list)
    official: bool = True
    stratify: bool = False
    notes: list[str] = field(default_factory=list)
    labels: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    _hashes: dict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    _streams: dict[str, BinaryIO] = field(default_factory=dict)
    _first: Array | None = None

    def add_file(self, block: str, content: bytes, label: int) -> None:
        image = open_image(content)
        self.size = self.size or (image.height, image.width)
        self._add(block, pixels(image, self.size, self.channels or 3), label)

    def add(self, block: str, inputs: Array, labels: ArrayLike) -> None:
        targets = np.asarray(labels).astype(np.int64).tolist()
        if len(inputs) != len(targets):
            raise UserError(f"{block} has {len(inputs)} inputs but {len(targets)} labels")
        for row, label in zip(inputs, targets, strict=True):
            if row.dtype == np.uint8:
                size, channels = self.size or row.shape[:2], self.channels or row.shape[2]
                if row.shape != (*size, channels):
                    image = Image.fromarray(row[..., 0] if row.shape[2] == 1 else row)
                    row = pixels(image, size, channels)
            self._add(block, row, label)

    def _add(self, block: str, row: Array, label: int) -> None:
        self._first = row if self._first is None else self._first
        shape = tuple(self.clean.shape) if self.clean else self._first.shape
        if (row.shape, row.dtype) != (shape, self._first.dtype):
            raise UserError(f"{block} has rows of shape {row.shape}, where {shape} is expected")
        if not 0 <= label < len(self.classes):
            raise UserError(f"{block} has the label {label}, but {len(self.classes)} classes")
        if block not in self._streams:
            path = self.folder / f"{len(self._streams)}.bin"
            self._streams[block] = self.closing.enter_context(path.open("wb"))
        content = row.tobytes()
        self._streams[block].write(content)
        self._hashes[block].append(hashlib.sha256(content).digest()[:8])
        self.labels[block].append(label)

    def check_official(self, name: str, content: bytes, md5: str, full_size: bool) -> None:
        """A file of the official size must be the official file. A cut-down one is labelled."""
        same = hashlib.md5(content, usedforsecurity=False).hexdigest().startswith(md5)
        if full_size and not same:
            raise UserError(f"{name} differs from the official file: it is damaged, or another set")
        self.official &= same

    def hashes(self, block: str) -> Array:
        return np.frombuffer(b"".join(self._hashes[block]), np.int64)

    def finish(self) -> None:
        if self._first is None or not (self.clean or "train" in self._streams):
            raise UserError("found nothing to read" if self.clean else "found no training data")
        if len(self.classes) < 2:
            raise UserError(f"there must be at least two classes, but found {self.classes}")
        self.closing.close()
        for number, block in enumerate(self._streams):
            np.save(
                self.folder / f"{number}.npy", np.vstack([self.labels[block], self.hashes(block)])
            )
        index = {
            "classes": self.classes,
            "shape": self._first.shape,
            "dtype": self._first.dtype.name,
            "blocks": list(self._streams),
            "official": self.official,
            "stratify": self.stratify,
            "notes": self.notes,
            "sizes": {path.name: path.stat().st_size for path in self.folder.iterdir()},
        }
        write_json(self.folder / INDEX, index)
