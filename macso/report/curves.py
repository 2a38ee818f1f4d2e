"""The selected runs' curves, for TensorBoard."""

import shutil

from macso.files import slug
from macso.report.results import Results

FOLDER = "tensorboard"
CURVES = ("loss", "penalty", "val_accuracy", "val_nll", "val_ece", "val_sce")


def write_curves(results: Results) -> None:
    from tensorboard.summary import Writer

    top = results.folder / FOLDER
    shutil.rmtree(top, ignore_errors=True)
    top.mkdir()
    for outcome in (outcome for outcome in results.outcomes.values() if outcome.runs):
        folder = top / slug(outcome.entry.dataset) / slug(outcome.entry.label)
        for seed, history in outcome.history.groupby("seed"):
            writer = Writer(str(folder / f"seed-{seed}"))
            for name in (name for name in CURVES if name in history):
                for epoch, value in zip(history.epoch, history[name], strict=True):
                    writer.add_scalar(name, value, epoch)
            writer.close()
