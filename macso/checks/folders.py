"""The folders for data and results: whether they have room, and hold a lock."""

import shutil
import tempfile
from pathlib import Path

from macso.checks.finding import Finding
from macso.study import space
from macso.study.progress import Progress
from macso.system.locks import excludes
from macso.system.phrases import in_bytes, listed

SETTINGS = ("data_dir", "results_dir")


def _nearest(folder: Path) -> Path:
    """That exists: a check makes nothing that stays."""
    return next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())


def room(progress: Progress) -> list[Finding]:
    """Only the downloads' sizes are certain, so only they can be a problem."""
    downloads = space.downloads(progress)
    needs = {"data_dir": downloads + space.prepared(progress), "results_dir": space.runs(progress)}
    folders = {name: _nearest(getattr(progress.plan.top, name)) for name in SETTINGS}
    disks: dict[int, list[str]] = {}
    for name, folder in folders.items():
        disks.setdefault(folder.stat().st_dev, []).append(name)
    findings = []
    for names in disks.values():
        free, need = shutil.disk_usage(folders[names[0]]).free, sum(needs[name] for name in names)
        text = (
            f"The study needs about {in_bytes(need)} more in {listed(names)}, and "
            f"{folders[names[0]]} has {in_bytes(free)} free."
        )
        remedy = f" Free some space, or set {listed(names)} to another disk."
        if "data_dir" in names and downloads > free:
            findings.append(Finding("problem", text + remedy))
        else:
            findings.append(
                Finding("warning", text + remedy) if need > free else Finding("ok", text)
            )
    return findings


def locks(progress: Progress) -> list[Finding]:
    findings = []
    for name in SETTINGS:
        folder = getattr(progress.plan.top, name)
        if name == "data_dir" and all(source.is_prepared for source in progress.sources):
            continue  # it may then be read-only
        try:
            with tempfile.TemporaryDirectory(dir=_nearest(folder)) as scratch:
                fault = None if excludes(Path(scratch, "lock")) else "two jobs could hold one lock"
        except OSError as error:
            fault = error.strerror
        if fault:
            text = f"{name}, {folder}, cannot be used: {fault}. Set it to another folder."
            findings.append(Finding("problem", text))
        else:
            findings.append(Finding("ok", f"{name}, {folder}, takes files and locks."))
    return findings
