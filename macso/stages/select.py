"""The rule `select`, which chooses a method's hyperparameters on validation data."""

from pathlib import Path

from macso.study.experiment import Experiment
from macso.study.selection import SELECTION, RunResults, choose
from macso.system import typed_json
from macso.system.errors import UserError
from macso.system.files import read_json

RUN_IS_GONE = "a run was deleted or damaged while this job waited; start the study again"


def select(experiment: Experiment, searches: list[Path], folder: Path) -> None:
    """Rank the candidates by the `train` jobs' summaries in ``searches``, and save the ranking."""
    run_results: RunResults = {}
    for path in searches:
        run_results |= read_json(path) or {}
    selection = choose(experiment, run_results)
    if not selection.search.complete:
        raise UserError(RUN_IS_GONE)
    for rank, (settings, score) in enumerate(selection.search.ranking):
        mark = " (selected)" if rank == 0 else ""
        print(f"{experiment.label}, {settings or 'no grid'}: validation score {score:.4f}{mark}")
    typed_json.save(folder / SELECTION, selection, indent=1)
