"""The rule `tensorboard`, which writes the selected runs' learning curves as event files."""

import tempfile
from pathlib import Path

from macso.report import outputs
from macso.summary.results import Results
from macso.system.files import write_bytes, write_json

COLUMNS = ("loss", "penalty", "val_accuracy", "val_nll", "val_ece", "val_sce")  # of a run's history


def tensorboard(folder: Path) -> None:
    """Write an event file for each seed of each experiment, and then the list of those files."""
    from tensorboard.summary import Writer

    results, files = Results(folder), []
    for outcome in (outcome for outcome in results.outcomes.values() if outcome.runs):
        if outcome.entry.reference:
            continue
        for seed, history in outcome.curves.groupby("seed"):
            files.append(outputs.curve_file(outcome.entry, seed))
            # The writer puts the time in its file's name, but macso must know the name in advance.
            with tempfile.TemporaryDirectory() as scratch:
                writer = Writer(scratch)
                for column in (column for column in COLUMNS if column in history):
                    for epoch, value in zip(history.epoch, history[column], strict=True):
                        writer.add_scalar(column, value, epoch)
                writer.close()
                write_bytes(folder / files[-1], next(Path(scratch).iterdir()).read_bytes())
    write_json(folder / outputs.CURVES, files)
