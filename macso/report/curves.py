"""The selected runs' curves, for TensorBoard."""

import tempfile
from pathlib import Path

from macso.report import outputs
from macso.summary.results import Results
from macso.system.files import atomic, write_json

CURVES = ("loss", "penalty", "val_accuracy", "val_nll", "val_ece", "val_sce")


def write_curves(results: Results) -> None:
    from tensorboard.summary import Writer

    names = []
    for outcome in (outcome for outcome in results.outcomes.values() if outcome.runs):
        for seed, history in outcome.history.groupby("seed"):
            names.append(outputs.curve_file(outcome.entry, seed))
            # The writer puts the time in its file's name, and macso's files need known names.
            with tempfile.TemporaryDirectory() as scratch:
                writer = Writer(scratch)
                for name in (name for name in CURVES if name in history):
                    for epoch, value in zip(history.epoch, history[name], strict=True):
                        writer.add_scalar(name, value, epoch)
                writer.close()
                with atomic(results.folder / names[-1]) as stream:
                    stream.write(next(Path(scratch).iterdir()).read_bytes())
    write_json(results.folder / outputs.CURVES, names)
