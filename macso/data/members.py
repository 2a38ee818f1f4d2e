"""The files of a data set, whether in a folder or in an archive. Nothing is ever extracted."""

import gzip
import io
import lzma
import os
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import IO

from macso.data.sources import EVERYTHING, Format
from macso.system.errors import UserError
from macso.system.progress_bars import logged_progress

DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {".gz": gzip.decompress, ".xz": lzma.decompress}
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz")
Member = tuple[str, Callable[[], bytes]]  # a name, and what reads it until the next is taken


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _wanted(name: str, globs: tuple[str, ...]) -> str | None:
    """The end of ``name`` that one of the globs matches, without a suffix of compression."""
    parts = [part for part in name.split("/") if part != "."]
    if not parts or any(map(_hidden, parts)):
        return None
    if globs == EVERYTHING:
        return "/".join(parts)
    parts[-1] = parts[-1].removesuffix(".gz").removesuffix(".xz")
    for glob in globs:
        patterns = glob.split("/")
        tail = parts[-len(patterns) :]
        if len(tail) == len(patterns) and all(map(fnmatchcase, tail, patterns)):
            return "/".join(tail)
    return None


def walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not _hidden(name)]
        yield from (Path(parent, name) for name in names if not _hidden(name))


def locate(source: Path, kind: Format) -> dict[str, Path]:
    """By name, the files to read when a user names an archive, its folder, or one above."""
    if source.is_file():
        return {source.name: source}
    if kind.members == EVERYTHING:
        return dict(sorted((path.relative_to(source).as_posix(), path) for path in walk(source)))

    def matches(base: Path, glob: str) -> Iterator[tuple[str, Path]]:
        named = (
            (path.relative_to(base).as_posix(), path) for path in base.glob(f"{glob.rstrip('*')}*")
        )
        return ((name, path) for name, path in named if _wanted(name, (glob,)) and path.is_file())

    for depth in ("", "*/", "*/*/"):
        for base in sorted(source.glob(depth)) if depth else [source]:
            if any(matches(base, kind.members[0])):
                return dict(sorted(pair for glob in kind.members for pair in matches(base, glob)))
            if kind.downloads and all((base / name).is_file() for name in kind.downloads):
                return {name: base / name for name in kind.downloads}
    expected = " or ".join([*list(kind.downloads)[:1], kind.members[0]])
    raise UserError(f"found no {expected} in {source} or in the two levels of folders below it")


def _unpack(name: str, read: Callable[[], bytes], open_: Callable[[], IO]) -> Iterator[Member]:
    if not name.lower().endswith(ARCHIVES):
        yield name, read
        return
    with open_() as stream:
        for inner, content in _entries(stream):
            if inner.startswith("/") or ".." in inner.replace("\\", "/").split("/"):
                raise UserError(f"the member '{inner}' of {name} lies outside its folder")
            if not _hidden(inner.rpartition("/")[2]):
                yield from _unpack(inner, content, partial(_in_memory, content))


def _in_memory(read: Callable[[], bytes]) -> IO:
    return io.BytesIO(read())


def _entries(stream: IO) -> Iterator[Member]:
    is_zip = stream.read(4) == b"PK\3\4"  # not by its name: one mirror serves a zip for a tar.gz
    stream.seek(0)
    if is_zip:
        with zipfile.ZipFile(stream) as zipped:
            names = sorted(name for name in zipped.namelist() if not name.endswith("/"))
            yield from ((name, partial(zipped.read, name)) for name in names)
    else:
        with tarfile.open(fileobj=stream) as tarred:
            for entry in tarred:
                if entry.isfile() and (content := tarred.extractfile(entry)):
                    yield entry.name, content.read


@dataclass
class Members:
    """Can be walked more than once. Folders and zips come in the order of their names."""

    files: dict[str, Path]
    globs: tuple[str, ...]
    source: Path | None = None  # what the user named
    current: str = ""  # the member being read, for error messages

    def __iter__(self) -> Iterator[Member]:
        total = len(self.files) if len(self.files) > 10 else None  # or else they may be archives
        return iter(logged_progress(self._members(), "decoding", total))

    def _members(self) -> Iterator[Member]:
        seen = set()  # Kaggle's X-ray archive holds its whole tree twice
        for outer, path in self.files.items():
            self.current = outer
            if self.globs == EVERYTHING and len(self.files) > 1:  # a stray zip is not more images
                yield outer, path.read_bytes
                continue
            for full, read in _unpack(outer, path.read_bytes, partial(path.open, "rb")):
                name = _wanted(full, self.globs)
                if name and name not in seen:
                    seen.add(name)
                    self.current = full
                    yield name, partial(_decompressed, full, read)
        self.current = ""

    def folders(self) -> list[str]:
        """Those of a user's folder or zip file, the empty ones too."""
        names: list[str] = []
        if self.source and self.source.is_dir():
            walked = os.walk(self.source, followlinks=True)
            names = [Path(parent).relative_to(self.source).as_posix() for parent, _, _ in walked]
        elif self.source and zipfile.is_zipfile(self.source):
            with zipfile.ZipFile(self.source) as zipped:
                names = [name.rstrip("/") for name in zipped.namelist() if name.endswith("/")]
        return sorted(filter(None, (_wanted(name, EVERYTHING) for name in names)))

    def load(self, *names: str) -> dict[str, bytes]:
        """The contents of members that must all be there."""
        found = {name: read() for name, read in self if name in names}
        if missing := [name for name in names if name not in found]:
            raise UserError(f"{', '.join(missing)} not found")
        return found


def _decompressed(name: str, read: Callable[[], bytes]) -> bytes:
    return DECOMPRESS.get(Path(name).suffix, bytes)(read())
