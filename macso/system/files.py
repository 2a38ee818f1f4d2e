"""Writes files atomically, reads them safely, and makes hashes and file names from content."""

import csv
import errno
import hashlib
import io
import json
import os
import re
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from macso.system.errors import UserError

MAX_ARRAY_BYTES = 2**34
# A name that starts with apostrophes gets one more too, so that two names never become equal.
_FORMULA, _NEGATIVE = re.compile(r"'*\s*[=+\-@]"), re.compile(r"-[\d.e-]+")


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes replace ``path`` only once all of them are on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def unless_read_only() -> Iterator[None]:
    """Skip the writing of a cache where that is not allowed, as in a read-only copy of a study."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EROFS, errno.EACCES, errno.EPERM):
            raise


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value))


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as stream:
        stream.write(content)


def write_arrays(path: Path, **arrays: Any) -> None:
    with atomic(path) as stream:
        np.savez(stream, **arrays)


def safe_cell(value: object) -> object:
    """Return a safe cell: text that a spreadsheet would run gets an apostrophe, and NaN is ""."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE.fullmatch(value):
        return f"'{value}"
    return "" if value != value else value


def write_csv(path: Path, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(safe_cell, header))
    writer.writerows(map(safe_cell, row) for row in rows)
    write_text(path, text.getvalue())


def write_table(path: Path, columns: dict[str, Any]) -> None:
    """Write columns as CSV, quickly even for millions of rows. None and NaN become empty cells."""
    import pyarrow.csv

    names = [str(safe_cell(name)) for name in columns]
    once = cache(safe_cell)
    safe = [
        pyarrow.array(list(map(once, x)) if x.dtype == object else x, from_pandas=True)
        for x in columns.values()
    ]
    with atomic(path) as stream:
        pyarrow.csv.write_csv(pyarrow.table(safe, names), stream)


def read_json(path: Path) -> Any:
    """Return the file's value, or None if it is missing or cut short."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def load_arrays(file: Any) -> dict[str, Any]:
    """Return the arrays of an `.npz` file. Pickled objects are refused, since they can run code."""
    try:
        with np.lib.npyio.NpzFile(file) as arrays:
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if size > MAX_ARRAY_BYTES:
                raise ValueError(f"it unpacks to {size:,} bytes; the limit is {MAX_ARRAY_BYTES:,}")
            return {name: np.asarray(values) for name, values in arrays.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError) as error:
        cause = "it holds Python objects" if "allow_pickle" in str(error) else error
        raise UserError(f"cannot be read as an .npz file of plain arrays: {cause}") from None


def have_sizes(folder: Path, sizes: dict[str, int]) -> bool:
    """Return whether each named file is in ``folder`` and has the size it was written with."""
    return all((folder / n).is_file() and (folder / n).stat().st_size == sizes[n] for n in sizes)


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()


def digest(*values: object) -> str:
    """Return a short hash of JSON-like values.

    The order of keys does not count, nor do keys whose value is None. 1 and 1.0 are the same.
    """
    return hashlib.sha256(json.dumps(_canonical(values), sort_keys=True).encode()).hexdigest()[:12]


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def slug(text: str) -> str:
    """Return the text as a safe file name. Different texts get different names."""
    safe = re.sub(r"[^a-z0-9+._-]+", "_", text.lower()).strip("._-")[:80]
    return safe if safe == text else f"{safe}-{digest(text)[:6]}".lstrip("-")
