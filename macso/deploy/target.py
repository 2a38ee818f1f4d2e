"""Checks and replaces the folder that `macso export` writes, so that no file of a user is lost.

The folder must be new, empty, or an earlier export.
"""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from macso.deploy.manifest import NAME, Manifest
from macso.system.errors import UserError
from macso.system.ownership import RECORDS, Checksums, Outputs

FINDER_FILE = ".DS_Store"  # macOS leaves this file in any folder that it has shown
# `macso predict` leaves such a record of ownership if it writes its output into the model's folder.
RECORD = re.compile(rf"{re.escape(RECORDS)}/[^/]+\.file\.json")


def check_target(out: Path) -> None:
    """Refuse a folder that holds anything but the unchanged files of an exported model."""
    folder = out.resolve()
    if Path.cwd().is_relative_to(folder):
        raise UserError(f"{out} would be replaced as a whole, and you are in it; name a new folder")
    try:
        written: Checksums = {NAME: None, **Manifest.read(folder).files}
    except UserError:
        written = {}
    outputs = Outputs(folder, written)
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    names = sorted(path.relative_to(folder).as_posix() for path in paths)
    names = [name for name in names if name != FINDER_FILE and not RECORD.fullmatch(name)]
    for name in outputs.foreign(names):
        if (folder / RECORDS / f"{name}.file.json").exists():
            raise UserError(f"{out / name} is no part of the model, and would be lost. Move it.")
    outputs.refuse_foreign(names, "Name another folder as --out.")
    edited = [NAME] if written and Manifest.was_edited(folder) else outputs.edited()
    if edited:
        raise UserError(
            f"{out / edited[0]} was changed after macso wrote it. Delete it, or name another "
            "folder as --out."
        )


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yield a new folder to fill. It replaces ``out`` as a whole, or on an error not at all."""
    target = out.resolve()  # a symbolic link stays, and its target is replaced
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".macso-", dir=target.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        yield new
        check_target(out)
        if (target / FINDER_FILE).is_file():
            shutil.copy(target / FINDER_FILE, new)
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
