"""Names the files in a run's folder, and tells from them how far the run has got.

docs/stored-results.md describes the files.
"""

import shutil
import time
from pathlib import Path

from macso.runs.record import RunRecord
from macso.system.errors import UserError
from macso.system.files import file_digest, have_sizes, read_json

FORMAT = 1
RECORD = "run.json"  # it is written last, so a run that has this file is finished
WEIGHTS = "weights.safetensors"
PREDICTIONS = "predictions.npz"
GROUPS = "groups.npz"  # added to a run of 0.2.0, whose predictions lack `test_groups`
HISTORY = "history.json"
PREDICTOR = "predictor-"  # starts the name of a folder with a predictor's results
FAILURE = "failure.json"
# Two jobs may want one folder, because studies share runs and a job can outlive a killed workflow.
LOCK = ".lock"
CHECKPOINTS = ("checkpoint.pt", "checkpoint-previous.pt")  # the newest comes first


def finished(folder: Path) -> RunRecord | None:
    """Return the record of a run that has finished or diverged and is undamaged, or else None."""
    record = read_json(folder / RECORD)
    if not isinstance(record, dict):
        return None
    if (version := record.pop("format", None)) != FORMAT:
        raise UserError(f"{folder} is stored in format {version}, not {FORMAT}. Upgrade macso.")
    sizes = dict(record["files"])
    # A user may delete the weights to save space. Only shifted sets and export need them.
    if not (folder / WEIGHTS).exists():
        sizes.pop(WEIGHTS, None)
    return RunRecord.from_json(record) if have_sizes(folder, sizes) else None


def record_of(folder: Path) -> RunRecord:
    """Return the record of a run that is known to have finished."""
    if record := finished(folder):
        return record
    raise UserError(f"{folder} was deleted or damaged while the study ran. Start it again.")


def content(folder: Path) -> str:
    """Return a hash of a finished run's record. It changes even if the run is trained again."""
    return file_digest(folder / RECORD)[:12]


def epochs_done(folder: Path) -> int:
    """Return the number of epochs in a run's history."""
    return len(read_json(folder / HISTORY) or ())


def state(folder: Path) -> str:
    """Return "finished", "diverged", "damaged", "failed", "partial" or "waiting"."""
    if record := finished(folder):
        return record.status
    for name, meaning in ((RECORD, "damaged"), (FAILURE, "failed"), (HISTORY, "partial")):
        if (folder / name).exists():
            return meaning
    return "waiting"


def delete_predictors(folder: Path) -> None:
    """Delete the results of a run's predictors, which would not match newly trained weights."""
    for results in folder.glob(f"{PREDICTOR}*"):
        shutil.rmtree(results)


def set_aside(folder: Path) -> None:
    """Move a damaged run's files to a subfolder, so that the run can be trained again."""
    files = [path for path in folder.iterdir() if path.is_file() and path.name != LOCK]
    (aside := folder / f"damaged-{time.time_ns()}").mkdir()
    # The record moves last, so that the run still counts as damaged if this is interrupted.
    for path in sorted(files, key=lambda path: path.name == RECORD):
        path.rename(aside / path.name)
    print(f"{folder} has a damaged or missing file, so it trains again. Old files: {aside.name}")
