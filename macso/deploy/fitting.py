"""Writes and trains the small study behind `macso fit`.

Its runs are ordinary runs, which `macso run` finds finished. They are trained without Snakemake,
whose start would take as long as a small table's training, and their folds share all cores.
"""

import gc
import os
from contextlib import ExitStack, redirect_stdout, suppress
from functools import partial
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import Any

import yaml

from macso.config.layers import HOME, Layer, from_file
from macso.config.merge import Config
from macso.data.obtain import obtain
from macso.launch import gpus
from macso.runs import store
from macso.runs.loading import data_of, import_code
from macso.runs.run import Run
from macso.study.plan import Plan
from macso.study.progress import Progress
from macso.system.errors import UserError
from macso.system.files import write_text
from macso.system.locks import locked
from macso.system.ownership import own_file
from macso.system.progress_bars import progress
from macso.system.subprocesses import started

HEADING = """\
# `macso fit` wrote this study. To grow it, add methods such as ls, fl or fl+macso, and use 3 or
# more seeds. `macso run` then trains what is new, and `macso export` ships the result.
"""


def planned(table: Path, settings: dict[str, Any], out: Path) -> tuple[Plan, Path]:
    """Plan a study of one table, and write its config beside the model's folder ``out``.

    Return the plan and the config's path. ``settings`` are those of the data set, or None.
    """
    if not table.exists():
        raise UserError(f"{table} does not exist")
    config = out.absolute().with_name(f"{out.name}-study.yaml")
    if table.resolve().is_relative_to(out.resolve()):
        raise UserError(f"{table} lies in {out}, which would be replaced; name another --out")
    source = os.path.relpath(table.resolve(), config.parent.resolve())
    dataset = {"source": source, "format": "table"} | {k: x for k, x in settings.items() if x}
    name = table.resolve().name.partition(".")[0].strip() or "table"
    catalogue = from_file(HOME / "config.yaml")
    # An entry with a name of the catalogue would inherit that entry's settings.
    if name in (*catalogue.values["datasets"], *catalogue.values["studies"], "runs"):
        name = f"my-{name}"
    study = {"datasets": [name], "methods": ["nll"], "seeds": 1}
    values = {"study": name, "datasets": {name: dataset}, "studies": {name: study}}
    try:
        with own_file(config, [table], force=False) as target:
            plan = Plan(
                Config([catalogue, Layer(str(table), str(config.parent.resolve()), values)])
            )
            text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
            write_text(target, HEADING + text)
    except UserError as error:
        raise UserError(_as_options(str(error), name)) from None
    return plan, config


def _as_options(message: str, name: str) -> str:
    """Return a message about a setting of the study as a message about the command's options."""
    message = message.replace(f"datasets.{name}.source: ", "").replace(f"datasets.{name}: ", "")
    message = message.replace(f"datasets.{name}.", "--")
    return message.replace("Name another file, or add --force.", "Name another --out.")


def _train_fold(run: Run, fold: int) -> None:
    """Train one fold's network as far as its last checkpoint."""
    from macso.training.device import set_up
    from macso.training.history import History
    from macso.training.loop import Diverged, Trainer
    from macso.training.run import train_network

    trainer = Trainer(run.spec, data_of(run), set_up("cpu", 1), fold=fold)
    with suppress(Diverged):  # `train` meets the same error, and records it.
        train_network(trainer, History(run.folder))


def _train(references: list[Run], networks: list[Run]) -> None:
    """Fit the references and train the networks, all at the same time and fold by fold."""
    from macso.references import run as reference

    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    folds = [
        (run, fold) for run in references for fold in reference.fold_numbers(run.spec, data_of(run))
    ]
    tasks = [partial(reference.predict_fold, run.spec, data_of(run), fold) for run, fold in folds]
    with started(tasks, cores) as fitting:
        # The references are fitted while torch loads, which takes seconds.
        for module in ("torch._dynamo", "macso.training.run"):
            import_module(module)
        from macso.training.device import set_up
        from macso.training.run import train

        gc.freeze()  # Otherwise each subprocess's collector would walk, and so copy, all of torch.
        for run in networks:
            import_code(run)
            parts = [partial(_train_fold, run, fold) for fold in range(run.spec.recipe.folds or 0)]
            with started(parts, cores) as training:
                for fold in progress(training, "Training"):
                    fold.result()
            train(run.spec, data_of(run), run.folder, set_up("cpu", 1))
        results = [fold.result() for fold in progress(fitting, "Fitting the references")]
    for run in references:
        of_run = [result for (other, _), result in zip(folds, results, strict=True) if other is run]
        reference.store(run.spec, data_of(run), run.folder, of_run)


def prepare(plan: Plan) -> None:
    """Prepare the study's table. Its notes are not printed, since the judgement has them."""
    Progress(plan).require_sources()
    try:
        with redirect_stdout(StringIO()):
            obtain(plan.experiments[0].source)
    except UserError as error:
        raise UserError(_as_options(str(error), plan.name)) from None


def train_all(plan: Plan) -> Progress:
    """Train the study's unfinished runs on the CPU, without a log. Return the study's progress."""
    gpus.show_only([])
    state = Progress(plan)
    with redirect_stdout(StringIO()), ExitStack() as locks:
        for run in state.left:
            locks.enter_context(locked(run.folder / store.LOCK))
            if store.state(run.folder) == "damaged":
                store.set_aside(run.folder)
        left = [run for run in state.left if not store.finished(run.folder)]
        for run in left:
            store.delete_predictors(run.folder)
        _train(
            [r for r in left if r.spec.is_reference], [r for r in left if not r.spec.is_reference]
        )
    return Progress(plan)
