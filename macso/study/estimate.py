"""Estimates the time that the rest of a study needs for training, evaluation and shifted sets.

`macso plan` prints the estimate. It rests on measured costs alone, since a guess from the config
knows nothing of the machine.
"""

import time
from functools import cache
from typing import TypedDict

import numpy as np

from macso.data.formats import FORMATS
from macso.data.source import Source
from macso.evaluation import scores
from macso.evaluation.calibrators import CALIBRATORS
from macso.predictions.base import Predictions
from macso.runs import store
from macso.study.cost import STEP_PASSES, Cost, kind_of, measured
from macso.study.experiment import Experiment
from macso.study.progress import Progress

TIMED_ROWS, SEVERITIES = 3000, 5


class Estimate(TypedDict):
    """The `estimate` of `macso plan --json`. Its times are those of one job at a time."""

    trainings: int  # the number of trainings that it covers
    seconds: float  # the sum of the next three
    training_seconds: float
    evaluation_seconds: float
    shift_seconds: float
    bytes: float
    basis: list[str]  # what it rests on, for each data format and network


@cache
def _seconds_per_row(classes: int, calibrators: tuple[str, ...], bins: int) -> dict[str, float]:
    """Return the time to score one row of each split, by timing made-up predictions.

    The time for `val` includes fitting the calibrators.
    """
    rng, rows = np.random.default_rng(0), max(TIMED_ROWS, 3 * classes)
    labels = np.arange(rows) % classes
    logits = rng.standard_normal((rows, classes), np.float32)
    logits[np.arange(rows), labels] += 3
    made_up, seconds = Predictions.of_logits(3 * logits, labels), {}
    scores.resample(made_up, bins)  # so that its imports are not timed
    start = time.perf_counter()
    fitted, _ = scores.fit(calibrators, made_up.logits, labels)
    for split in ("val", "test", "shift"):
        scores.score_split(split, made_up, fitted, bins, intervals=split != "val")
        seconds[split] = (time.perf_counter() - start) / rows
        start = time.perf_counter()
    return seconds


def _shifted_rows(source: Source, test_rows: int) -> int:
    """Return the rows of a shifted or OOD set. A user's unread set counts as one test set."""
    if data := source.opened():
        return sum(len(data.rows(block).labels) for block in data.blocks)
    return test_rows * max(1, SEVERITIES * len(FORMATS[source.origins[0].format].corruptions))


def _scoring_seconds(progress: Progress, experiment: Experiment, cost: Cost) -> tuple[float, float]:
    """Return the time left for an experiment's evaluation, and for its shifted and OOD sets."""
    scoring, shifts = progress.plan.scoring, progress.unscored[experiment.key]
    if not (shifts or progress.left_of(experiment)):
        return 0, 0
    seeds, rows = len(experiment.judged_seeds), cost.rows
    finished = progress.selections[experiment.key].finished()
    scored = sum(scoring.has(*(run.folder for run in members)) for members in finished)
    built_in = tuple(name for name in scoring.calibrators if name in CALIBRATORS)
    per_row = _seconds_per_row(cost.classes, built_in, scoring.bins)
    forward_pass = cost.epoch_seconds / (STEP_PASSES * rows["train"] + rows["val"])
    shifted = sum(_shifted_rows(shift.source, rows["test"]) for shift in shifts)
    evaluation = (seeds - scored) * sum(per_row[split] * rows[split] for split in ("val", "test"))
    return evaluation, seeds * shifted * (experiment.members * forward_pass + per_row["shift"])


def estimate(progress: Progress, timings: dict[str, Cost]) -> Estimate:
    """Return the cost of the work left, for the kinds of run that have finished or were timed."""
    costs = measured(progress.trainings) | timings
    known = [(run, costs[kind]) for run in progress.left if (kind := kind_of(run)) in costs]
    training = sum(
        cost.epoch_seconds * (run.spec.recipe.total_epochs - store.epochs_done(run.folder))
        for run, cost in known
    )
    scoring = [
        _scoring_seconds(progress, experiment, costs[kind])
        for experiment in progress.plan.experiments
        if (kind := kind_of(experiment.first_runs[0])) in costs
    ]
    evaluation, shift = sum(pair[0] for pair in scoring), sum(pair[1] for pair in scoring)
    bases = [f"{run.folder.parents[1].name}: {cost.basis}" for run, cost in known]
    return Estimate(
        trainings=len(known),
        seconds=training + evaluation + shift,
        training_seconds=training,
        evaluation_seconds=evaluation,
        shift_seconds=shift,
        bytes=sum(cost.bytes for _, cost in known),
        basis=list(dict.fromkeys(bases)),
    )
