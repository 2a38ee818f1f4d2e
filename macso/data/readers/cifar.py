"""Reads CIFAR-10 and CIFAR-100 from the pickles of their Python archives."""

import codecs
import io
import pickle
from typing import Any

import numpy as np

from macso.data.members import Members
from macso.data.writer import Writer
from macso.system.errors import UserError

# Each file's split, its number of rows, and the start of its MD5 checksum.
CIFAR10 = {
    "data_batch_1": ("train", 10_000, "c99cafc152244af7"),
    "data_batch_2": ("train", 10_000, "d4bba439e000b95f"),
    "data_batch_3": ("train", 10_000, "54ebc095f3ab1f03"),
    "data_batch_4": ("train", 10_000, "634d18415352ddfa"),
    "data_batch_5": ("train", 10_000, "482c414d41f54cd1"),
    "test_batch": ("test", 10_000, "40351d587109b951"),
}
CIFAR100 = {
    "train": ("train", 50_000, "16019d7e3df5f242"),
    "test": ("test", 10_000, "f0ef6b0ae62326f3"),
}
# All that a pickle needs in order to rebuild a NumPy array.
_ARRAY_PARTS = {
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy.core.numeric", "_frombuffer"): np.empty(0).__reduce_ex__(5)[0],
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("_codecs", "encode"): codecs.encode,
}


class _ArraysOnly(pickle.Unpickler):
    """An unpickler that builds NumPy arrays and plain values only, so that a file runs no code."""

    def find_class(self, module: str, name: str) -> Any:
        if found := _ARRAY_PARTS.get((module.replace("._core", ".core"), name)):
            return found
        raise UserError(f"a CIFAR file holds only arrays, but this file asks for {module}.{name}")


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def _read(members: Members, out: Writer, files: dict, meta: str, prefix: str) -> None:
    """Add the batches in ``files``. ``meta`` lists the classes. ``prefix`` selects the labels."""
    contents = members.load(meta, *files)

    def load(name: str) -> dict[str, Any]:
        members.current = name
        found = _ArraysOnly(io.BytesIO(contents[name]), encoding="latin1").load()
        return {_text(key): value for key, value in found.items()}

    out.classes = [_text(name) for name in load(meta)[f"{prefix}label_names"]]
    for name, (split, rows, md5) in files.items():
        batch = load(name)
        out.check_official(name, contents[name], md5, len(batch["data"]) == rows)
        planes = batch["data"].reshape(-1, 3, 32, 32)  # red, then green, then blue
        out.add(split, planes.transpose(0, 2, 3, 1), batch[f"{prefix}labels"])


def read_10(members: Members, out: Writer) -> None:
    _read(members, out, CIFAR10, "batches.meta", "")


def read_100(members: Members, out: Writer) -> None:
    _read(members, out, CIFAR100, "meta", "fine_")
