"""The folder that `macso export` writes: it must be new, empty, or an earlier export."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from macso.deploy.manifest import NAME, Manifest
from macso.errors import UserError
from macso.ownership import Checksums, Outputs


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
    outputs.refuse_foreign(names, "Name another folder as --out.")
    if edited := outputs.edited():
        raise UserError(
            f"{out / edited[0]} was changed after macso wrote it. Delete it, or name another "
            "folder as --out."
        )


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yield a new folder, which then takes the place of ``out`` whole, or not at all."""
    target = out.resolve()  # a symbolic link stays, and its target is replaced
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".macso-", dir=target.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        yield new
        check_target(out)
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
