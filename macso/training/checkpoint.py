"""Saves an unfinished run between epochs, and loads it to resume.

The previous checkpoint is kept too, in case the newest is damaged.
"""

import io
import pickle
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from macso.migrations.checkpoints import upgraded_checkpoint
from macso.runs.store import CHECKPOINTS
from macso.system.files import atomic


def folder_of_fold(folder: Path, fold: int) -> Path:
    """Return the folder for the checkpoints of one fold of a run. ``fold`` counts from 0."""
    return folder / f"fold-{fold + 1}"


def save(folder: Path, state: dict[str, Any]) -> None:
    """Write a new checkpoint, and keep the newest one so far as the previous checkpoint."""
    newest, previous = (folder / name for name in CHECKPOINTS)
    # Save to memory first: writing to a file, torch would hide the error of a full disk.
    torch.save(state, content := io.BytesIO())
    with atomic(newest) as stream:
        stream.write(content.getbuffer())
        if newest.exists():
            newest.replace(previous)


def load(folder: Path) -> dict[str, Any] | None:
    """Return the newest undamaged checkpoint in today's format, or None. Delete damaged ones."""
    for path in filter(Path.exists, (folder / name for name in CHECKPOINTS)):
        unreadable = zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError
        with suppress(*unreadable), zipfile.ZipFile(path) as archive:
            if archive.testzip() is None:  # torch writes checksums, but does not check them
                return upgraded_checkpoint(torch.load(path, map_location="cpu", weights_only=True))
        print(f"{path} is damaged, so training goes back an epoch, or to the start.", flush=True)
        path.unlink()
    return None


def delete(folder: Path) -> None:
    """Delete a finished run's checkpoints, and any file that a killed job left half written."""
    for path in [*(folder / name for name in CHECKPOINTS), *folder.glob("*.partial")]:
        path.unlink(missing_ok=True)
    for of_fold in folder.glob("fold-*"):
        shutil.rmtree(of_fold)
