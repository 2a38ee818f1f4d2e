"""The one guard of all outputs: macso replaces or deletes a file only if it wrote that file.

Beside its outputs, in a folder `.macso`, it records their names and checksums. A command checks
its outputs against that record before it does any work.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from macso.system.errors import UserError
from macso.system.files import file_digest, read_json, write_json
from macso.system.phrases import listed

RECORDS, EDITED = ".macso", "edited"
Checksums = dict[str, str | None]  # by a file's name; None while the file is being written


@dataclass(frozen=True)
class Outputs:
    """The files that macso has written in a folder, by their paths within it."""

    folder: Path
    written: Checksums
    record: Path | None = None  # None where the outputs list themselves, as a model's do

    @classmethod
    def recorded(cls, folder: Path, name: str, unrecorded: Callable[[], Iterable[str]]) -> Self:
        """Read the record of this ``name``. Without one, ``unrecorded`` names macso's files."""
        record = folder / RECORDS / f"{name}.json"
        found = read_json(record) if folder.is_dir() else None
        written = found if isinstance(found, dict) else dict.fromkeys(unrecorded())
        return cls(folder, {key: x for key, x in written.items() if is_within(key)}, record)

    def foreign(self, names: Iterable[str]) -> list[str]:
        """Return those of the files that exist, and that macso did not write."""
        return [x for x in names if x not in self.written and os.path.lexists(self.folder / x)]

    def edited(self) -> list[str]:
        """Return the files that have changed since macso wrote them."""
        paths = {name: self.folder / name for name, checksum in self.written.items() if checksum}
        return [
            name
            for name, path in paths.items()
            if path.is_file() and file_digest(path) != self.written[name]
        ]

    def refuse_foreign(self, names: Iterable[str], remedy: str) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise UserError(f"{self.folder} is a file, not a folder. {remedy}")
        if found := self.foreign(names):
            shown = listed([*found[:5], "more"] if len(found) > 5 else found)
            raise UserError(
                f"{self.folder.absolute()} holds {shown}, which macso did not write and will not "
                f"replace. {remedy}"
            )

    def keep_edits(self) -> list[str]:
        """Copy each edited file to where nothing replaces it. Return a note for each new copy."""
        notes = []
        for name in self.edited():
            path = self.folder / name
            copy = self.folder / EDITED / f"{path.stem}-{file_digest(path)[:8]}{path.suffix}"
            if not copy.exists():
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(path, copy)
                notes.append(f"{path} was changed, and may be written anew. A copy is in {copy}.")
        return notes

    def remove(self, names: Iterable[str]) -> None:
        """Delete those of the files that macso wrote."""
        for name in self.written.keys() & set(names):
            (self.folder / name).unlink(missing_ok=True)

    def claim(self, names: Iterable[str]) -> None:
        """Record that macso is about to write these files. They must have been checked."""
        present = {name: x for name, x in self.written.items() if (self.folder / name).exists()}
        self._save(present | dict.fromkeys(names))

    def seal(self, names: Iterable[str]) -> None:
        """Record the checksums of these files, which macso has just written."""
        paths = {name: self.folder / name for name in names}
        self._save(self.written | {n: file_digest(p) for n, p in paths.items() if p.is_file()})

    def _save(self, written: Checksums) -> None:
        assert self.record
        write_json(self.record, written)


def is_within(name: str) -> bool:
    """Return whether a recorded path stays inside its folder."""
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts


@contextmanager
def own_file(
    path: Path,
    inputs: Iterable[Path | None],
    force: bool,
    is_unrecorded_output: Callable[[Path], bool] = lambda _: False,
) -> Iterator[Path]:
    """Check a file that the user has named as an output, yield where to write it, and record it.

    ``force`` allows any file but an input to be replaced. A symbolic link is followed.
    """
    target = path.resolve()
    if target.is_dir():
        raise UserError(f"{path} is a folder; name a file")
    if target.exists() and any(x and x.exists() and target.samefile(x) for x in inputs):
        raise UserError(f"{path} is an input, and writing to it would overwrite that; name another")

    def unrecorded() -> list[str]:
        return [target.name] if target.exists() and is_unrecorded_output(target) else []

    outputs = Outputs.recorded(target.parent, f"{target.name[:200]}.file", unrecorded)
    if not force and (outputs.foreign([target.name]) or outputs.edited()):
        cause = (
            "was changed after macso wrote it" if outputs.written else "was not written by macso"
        )
        raise UserError(f"{path} exists, and {cause}. Name another file, or add --force.")
    yield target
    outputs.seal([target.name])


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
