"""A run's folder: its files and its state. docs/stored-results.md has the format."""

import time
from pathlib import Path

from macso.runs.record import RunRecord
from macso.system.errors import UserError
from macso.system.files import file_digest, read_json, whole

FORMAT = 1
RECORD = "run.json"  # written last: a run is finished when this is whole
WEIGHTS = "weights.safetensors"
PREDICTIONS = "predictions.npz"
GROUPS = "groups.npz"  # added to a run of 0.2.0, whose predictions lack `test_groups`
HISTORY = "history.json"
FAILURE = "failure.json"
LOCK = ".lock"  # jobs outlive a killed workflow, and studies share runs, so two may want a folder
CHECKPOINTS = ("checkpoint.pt", "checkpoint-previous.pt")


def finished(folder: Path) -> RunRecord | None:
    """The record of a run that has ended, well or by diverging, and whose files are whole."""
    record = read_json(folder / RECORD)
    if not isinstance(record, dict):
        return None
    if (version := record.pop("format", None)) != FORMAT:
        raise UserError(
            f"{folder} is stored in format {version}, but this macso reads format "
            f"{FORMAT}. Upgrade macso."
        )
    # Weights may be deleted to save space: only shifted test sets need them.
    sizes = {
        n: size for n, size in record["files"].items() if n != WEIGHTS or (folder / n).exists()
    }
    return RunRecord.from_json(record) if whole(folder, sizes) else None


def record_of(folder: Path) -> RunRecord:
    """Return the record of a run that is known to have finished."""
    if record := finished(folder):
        return record
    raise UserError(f"{folder} was deleted or damaged meanwhile; start the study again")


def content(folder: Path) -> str:
    """Tells a finished run from any other, even from the same one trained again."""
    return file_digest(folder / RECORD)[:12]


def epochs_done(folder: Path) -> int:
    return len(read_json(folder / HISTORY) or ())


def state(folder: Path) -> str:
    if record := finished(folder):
        return record.status
    for name, meaning in ((RECORD, "damaged"), (FAILURE, "failed"), (HISTORY, "partial")):
        if (folder / name).exists():
            return meaning
    return "waiting"


def set_aside(folder: Path) -> None:
    """Keep what is left of a damaged run, out of the way of its new training."""
    files = [path for path in folder.iterdir() if path.is_file() and path.name != LOCK]
    (aside := folder / f"damaged-{time.time_ns()}").mkdir()
    for path in sorted(files, key=lambda path: path.name == RECORD):
        path.rename(aside / path.name)
    print(f"A file of {folder} is cut short or missing. Training anew; the rest is in {aside.name}")
