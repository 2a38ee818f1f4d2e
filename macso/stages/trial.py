"""The rule `trial`, which finds faults in networks and in users' code before any training."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from macso.evaluation.stored import Scoring
from macso.launch import gpus
from macso.predictions.base import Predictions
from macso.runs.loading import data_of, import_code
from macso.runs.run import Run
from macso.system.errors import UserError
from macso.system.files import write_json
from macso.training.trial import explaining_faults, try_out


def trial(dataset: str, runs: list[tuple[str, Run]], scoring: Scoring, output: Path) -> None:
    """Take one training step of each run, and try the user's metrics and calibrators.

    Each run comes with the name of its method, for the error message.
    """
    gpus.show_only([])  # The steps run on the CPU, and this job holds no slot on a GPU.
    for method, run in runs:
        try:
            with explaining_faults():
                import_code(run)
                try_out(run.spec, data_of(run), run.weights)
        except UserError as error:
            raise UserError(f"method '{method}' on data set '{dataset}': {error}") from None
    if scoring.own:
        classes, rng = len(data_of(run).classes), np.random.default_rng(0)
        labels = np.arange(max(100, 2 * classes)) % classes
        logits = rng.normal(size=(len(labels), classes)) + np.eye(classes)[labels]
        made_up = Predictions.of_logits(logits, labels)
        own = tuple(name for name in scoring.calibrators if name in scoring.own)
        replace(scoring, calibrators=own).evaluate(made_up, made_up)
    write_json(output, {"tried": [str(run.folder) for _, run in runs]})
