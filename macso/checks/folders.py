"""Checks that the folders for data and results have enough free space, and support locks."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from macso.checks.finding import Finding
from macso.study import space
from macso.study.progress import Progress
from macso.system.locks import excludes
from macso.system.phrases import in_bytes, listed

SETTINGS = ("data_dir", "results_dir")


def _nearest_existing(folder: Path) -> Path:
    """Return the folder, or its nearest existing parent, so that checking creates no folder."""
    return next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())


def free_space(progress: Progress) -> Iterator[Finding]:
    """Yield, for each disk, whether it has room for what the study has yet to write.

    Only the sizes of downloads are certain, so only they can be a problem. The other sizes are
    estimates, which can cause a warning.
    """
    downloads = space.downloads(progress)
    needs = {"data_dir": downloads + space.prepared(progress), "results_dir": space.runs(progress)}
    folders = {name: _nearest_existing(getattr(progress.plan.top, name)) for name in SETTINGS}
    disks: dict[int, list[str]] = {}
    for name, folder in folders.items():
        disks.setdefault(folder.stat().st_dev, []).append(name)
    for names in disks.values():
        free, need = shutil.disk_usage(folders[names[0]]).free, sum(needs[name] for name in names)
        text = (
            f"The study needs about {in_bytes(need)} more in {listed(names)}, and "
            f"{folders[names[0]]} has {in_bytes(free)} free."
        )
        remedy = f" Free some space, or set {listed(names)} to another disk."
        if "data_dir" in names and downloads > free:
            yield Finding("problem", text + remedy)
        else:
            yield Finding("warning", text + remedy) if need > free else Finding("ok", text)


def locks(progress: Progress) -> Iterator[Finding]:
    """Yield, for each folder, whether a file can be written and locked there."""
    for name in SETTINGS:
        folder = getattr(progress.plan.top, name)
        if name == "data_dir" and all(source.is_prepared for source in progress.sources):
            continue  # Nothing more will be written there, so the folder may be read-only.
        try:
            with tempfile.TemporaryDirectory(dir=_nearest_existing(folder)) as scratch:
                fault = None if excludes(Path(scratch, "lock")) else "two jobs could hold one lock"
        except OSError as error:
            fault = error.strerror
        if fault:
            text = f"{name}, {folder}, cannot be used: {fault}. Set it to another folder."
            yield Finding("problem", text)
        else:
            yield Finding("ok", f"{name}, {folder}, is writable and supports locks.")
