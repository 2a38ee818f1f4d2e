"""Lists and reads the files of a data set, whether they lie in a folder or in archives.

Such a file is called a member, as in `tarfile`. Nothing is ever extracted to disk.
"""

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

from macso.data.formats import EVERYTHING, Format
from macso.system.errors import UserError
from macso.system.progress_bars import logged_progress

DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {".gz": gzip.decompress, ".xz": lzma.decompress}
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz")
Member = tuple[str, Callable[[], bytes]]  # a name, and a function that returns the content


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _matched_name(name: str, globs: tuple[str, ...]) -> str | None:
    """Return the end of the path ``name`` that a glob matches, or None if no glob matches.

    A suffix `.gz` or `.xz` is removed first, unless the globs are `EVERYTHING`. Hidden files never
    match.
    """
    parts = [part for part in name.split("/") if part != "."]
    if not parts or any(map(_is_hidden, parts)):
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
    """Yield every file below a folder, following links and skipping hidden files and folders."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        yield from (Path(parent, name) for name in names if not _is_hidden(name))


def locate(source: Path, kind: Format) -> dict[str, Path]:
    """Return the files to read, by their names within the data set.

    ``source`` may be an archive, the data set's folder, or a folder up to two levels above it.
    """
    if source.is_file():
        return {source.name: source}
    if kind.members == EVERYTHING:
        return dict(sorted((path.relative_to(source).as_posix(), path) for path in walk(source)))

    def matches(base: Path, glob: str) -> Iterator[tuple[str, Path]]:
        for path in base.glob(f"{glob.rstrip('*')}*"):  # the star admits a suffix such as .gz
            name = path.relative_to(base).as_posix()
            if _matched_name(name, (glob,)) and path.is_file():
                yield name, path

    for depth in ("", "*/", "*/*/"):
        for base in sorted(source.glob(depth)) if depth else [source]:
            if any(matches(base, kind.members[0])):
                return dict(sorted(pair for glob in kind.members for pair in matches(base, glob)))
            if kind.downloads and all((base / name).is_file() for name in kind.downloads):
                return {name: base / name for name in kind.downloads}
    expected = " or ".join([*list(kind.downloads)[:1], kind.members[0]])
    raise UserError(f"found no {expected} in {source} or in the two levels of folders below it")


def _unpack(name: str, read: Callable[[], bytes], open_: Callable[[], IO]) -> Iterator[Member]:
    """Yield a file itself, or its members if it is an archive. Nested archives are opened too."""
    if not name.lower().endswith(ARCHIVES):
        yield name, read
        return
    with open_() as stream:
        for inner, content in _entries(stream):
            if inner.startswith("/") or ".." in inner.replace("\\", "/").split("/"):
                raise UserError(f"the member '{inner}' of {name} lies outside its folder")
            if not _is_hidden(inner.rpartition("/")[2]):
                yield from _unpack(inner, content, partial(_in_memory, content))


def _in_memory(read: Callable[[], bytes]) -> IO:
    return io.BytesIO(read())


def _entries(stream: IO) -> Iterator[Member]:
    """Yield the files of a zip or tar archive."""
    # The name cannot tell the type, since one mirror serves a zip file in place of a tar.gz.
    is_zip = stream.read(4) == b"PK\3\4"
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
    """The files of a data set, as pairs of a name and a function that returns the content.

    Call that function before taking the next pair, since a tar archive is read as a stream. The
    pairs can be iterated more than once. The files of folders and zip archives come in the order
    of their names.
    """

    files: dict[str, Path]
    globs: tuple[str, ...]
    source: Path | None = None  # the file or folder that the user named
    current: str = ""  # the member being read, for error messages

    def __iter__(self) -> Iterator[Member]:
        # Ten files or fewer are probably archives, whose number of members is not yet known.
        total = len(self.files) if len(self.files) > 10 else None
        return iter(logged_progress(self._members(), "decoding", total))

    def _members(self) -> Iterator[Member]:
        seen = set()  # Kaggle's X-ray archive holds its whole tree twice
        for outer, path in self.files.items():
            self.current = outer
            # An archive that lies in a user's folder of images is not opened.
            if self.globs == EVERYTHING and len(self.files) > 1:
                yield outer, path.read_bytes
                continue
            for full, read in _unpack(outer, path.read_bytes, partial(path.open, "rb")):
                name = _matched_name(full, self.globs)
                if name and name not in seen:
                    seen.add(name)
                    self.current = full
                    yield name, partial(_decompressed, full, read)
        self.current = ""

    def folders(self) -> list[str]:
        """Return the subfolders of a user's folder or zip file, including empty folders."""
        names: list[str] = []
        if self.source and self.source.is_dir():
            walked = os.walk(self.source, followlinks=True)
            names = [Path(parent).relative_to(self.source).as_posix() for parent, _, _ in walked]
        elif self.source and zipfile.is_zipfile(self.source):
            with zipfile.ZipFile(self.source) as zipped:
                names = [name.rstrip("/") for name in zipped.namelist() if name.endswith("/")]
        return sorted(filter(None, (_matched_name(name, EVERYTHING) for name in names)))

    def load(self, *names: str) -> dict[str, bytes]:
        """Return the content of each named member, and refuse the set if any is missing."""
        found = {name: read() for name, read in self if name in names}
        if missing := [name for name in names if name not in found]:
            raise UserError(f"{', '.join(missing)} not found")
        return found


def _decompressed(name: str, read: Callable[[], bytes]) -> bytes:
    return DECOMPRESS.get(Path(name).suffix, bytes)(read())
