"""Checkpoints. The one before the last is kept too, in case the last is damaged."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from macso.runs.store import CHECKPOINTS
from macso.system.files import atomic


def save(folder: Path, state: dict[str, Any]) -> None:
    last, previous = (folder / name for name in CHECKPOINTS)
    torch.save(state, content := io.BytesIO())  # torch would hide a full disk's error
    with atomic(last) as stream:
        stream.write(content.getbuffer())
        if last.exists():
            last.replace(previous)


def load(folder: Path) -> dict[str, Any] | None:
    for path in (folder / name for name in CHECKPOINTS):
        if path.exists():
            try:
                with zipfile.ZipFile(path) as archive:
                    if archive.testzip() is None:  # torch does not check the checksums it writes
                        return dict(torch.load(path, map_location="cpu", weights_only=True))
            except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError):
                pass
            print(f"{path} is damaged, so going back an epoch or to the start", flush=True)
            path.unlink()
    return None


def drop(folder: Path) -> None:
    for path in [*(folder / name for name in CHECKPOINTS), *folder.glob("*.partial")]:
        path.unlink(missing_ok=True)
