"""The rule `evaluate`, which fits calibrators and scores the selected runs on the test set."""

from pathlib import Path

from macso.evaluation.stored import Scoring
from macso.runs import store
from macso.stages.select import RUN_IS_GONE
from macso.study import scores
from macso.study.experiment import Experiment
from macso.study.selection import SELECTION, Selection
from macso.system import typed_json
from macso.system.errors import UserError


def evaluate(experiment: Experiment, scoring: Scoring, code: str, folder: Path) -> None:
    """Write the scores of an experiment's selected runs into the experiment's folder."""
    scores.write_scores(load_selection(folder, scoring, code), experiment, scoring, folder)


def load_selection(folder: Path, scoring: Scoring, code: str) -> Selection:
    """Return an experiment's selection, after checking that nothing changed while the job waited.

    ``code`` is the hash that the scoring code had when the workflow started.
    """
    if scoring.shift_name != code:
        raise UserError("the code that scores runs changed while this job waited; start again")
    selection = typed_json.load(folder / SELECTION, Selection)
    if not all(store.finished(run.folder) for run in selection.runs):
        raise UserError(RUN_IS_GONE)
    return selection
