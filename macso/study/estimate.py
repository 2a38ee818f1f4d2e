"""What the rest of a study will cost: training, evaluation, and shifted sets."""

import time
from collections import defaultdict
from functools import cache
from statistics import fmean, median
from typing import Any

import numpy as np

from macso.data.identity import Source
from macso.data.sources import FORMATS
from macso.evaluation import scores
from macso.evaluation.calibrators import CALIBRATORS
from macso.predictions.base import Predictions
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Experiment
from macso.study.progress import Progress
from macso.system.files import digest
from macso.system.phrases import counted

# Of a kind of run: `epoch_seconds`, `bytes`, `rows` by split, `classes`, and a `basis` in words.
Cost = dict[str, Any]
TIMED_ROWS, SEVERITIES = 3000, 5


def kind_of(run: Run) -> str:
    """Equal for runs whose epochs cost about the same: the loss hardly matters."""
    recipe = run.spec.recipe
    sizes = recipe.batch_size, recipe.train_size, recipe.precision, recipe.imbalance
    passes = [part.target for part in (run.spec.algorithm, run.spec.average) if part]
    return digest(run.data.name, repr(run.spec.model), sizes, passes)


def measured(progress: Progress) -> dict[str, Cost]:
    records = defaultdict(list)
    for run in progress.runs.values():
        if (record := store.finished(run.folder)) and record.status == "finished":
            records[kind_of(run)].append(record)
    return {
        kind: {
            "epoch_seconds": median(record.cost.epoch_seconds or 0 for record in found),
            "bytes": fmean(sum(record.files.values()) for record in found),
            "rows": {split: sum(counts) for split, counts in found[0].data.counts.items()},
            "classes": len(found[0].data.classes),
            "basis": f"{counted(len(found), 'finished run')} on {found[0].cost.device}",
        }
        for kind, found in records.items()
    }


@cache
def _seconds_a_row(classes: int, calibrators: tuple[str, ...], bins: int) -> dict[str, float]:
    """By split, timed here on made-up predictions. Validation includes fitting the calibrators."""
    rng, rows = np.random.default_rng(0), max(TIMED_ROWS, 3 * classes)
    labels = np.arange(rows) % classes
    logits = rng.standard_normal((rows, classes), np.float32)
    logits[np.arange(rows), labels] += 3
    made_up, found = Predictions.of_logits(3 * logits, labels), {}
    scores.resample(made_up, bins)  # for its imports
    start = time.perf_counter()
    fitted, _ = scores.fit(calibrators, made_up.logits, labels)
    for split in ("val", "test", "shift"):
        scores.score_split(split, made_up, fitted, bins, intervals=split != "val")
        found[split] = (time.perf_counter() - start) / rows
        start = time.perf_counter()
    return found


def _shifted_rows(source: Source, test_rows: int) -> int:
    """A user's set that is yet to be read counts as one test set."""
    if data := source.opened():
        return sum(len(data.rows(block).labels) for block in data.blocks)
    return test_rows * (SEVERITIES * len(FORMATS[source.origins[0].format].corruptions) or 1)


def _scoring_seconds(progress: Progress, experiment: Experiment, cost: Cost) -> tuple[float, float]:
    """Of its evaluation, and of its shifted and OOD sets."""
    scoring, shifts = progress.plan.scoring, progress.unscored[experiment.key]
    if not (shifts or progress.left_of(experiment)):
        return 0, 0
    finished = [
        [run.folder for run in runs] for runs in progress.selections[experiment.key].finished()
    ]
    seeds, rows = len(experiment.judged_seeds), cost["rows"]
    waiting = seeds - sum(scoring.has(*folders) for folders in finished)
    built_in = tuple(name for name in scoring.calibrators if name in CALIBRATORS)
    each = _seconds_a_row(cost["classes"], built_in, scoring.bins)
    forward = cost["epoch_seconds"] / (3 * rows["train"] + rows["val"])  # a third of a step
    shifted = sum(_shifted_rows(shift.source, rows["test"]) for shift in shifts)
    return (
        waiting * sum(each[split] * rows[split] for split in ("val", "test")),
        seeds * shifted * (experiment.members * forward + each["shift"]),
    )


def estimate(progress: Progress, timings: dict[str, Cost]) -> dict[str, Any]:
    """Of the runs whose kind has finished before, or is in ``timings``."""
    costs = measured(progress) | timings
    known = [(run, costs[kind]) for run in progress.left if (kind := kind_of(run)) in costs]
    training = sum(
        cost["epoch_seconds"] * (run.spec.recipe.epochs - store.epochs_done(run.folder))
        for run, cost in known
    )
    scoring = [
        _scoring_seconds(progress, experiment, costs[kind])
        for experiment in progress.plan.experiments
        if (kind := kind_of(experiment.candidates[0].first)) in costs
    ]
    evaluation, shift = map(sum, zip((0, 0), *scoring, strict=True))
    return {
        "trainings": len(known),
        "seconds": training + evaluation + shift,
        "training_seconds": training,
        "evaluation_seconds": evaluation,
        "shift_seconds": shift,
        "bytes": sum(cost["bytes"] for _, cost in known),
        "basis": list(dict.fromkeys(f"{r.folder.parents[1].name}: {c['basis']}" for r, c in known)),
    }
