"""Which runs share a job. Loading torch takes seconds, so short runs should not each pay for it."""

import math
from collections.abc import Sequence
from typing import TypeVar

from macso.config.schema import USUAL_MINUTES
from macso.data.identity import Source
from macso.data.sources import FORMATS
from macso.runs.spec import RunSpec
from macso.study.experiment import Experiment

JOB_SECONDS, MOST_RUNS = 30, 16
MLP = "macso.models.mlp:mlp"
# For one input value in one epoch, on one core. Other networks count as ResNet-56.
SECONDS = {
    MLP: 1.5e-8,  # at a width of 128
    "macso.models.linear:linear": 1e-8,
    "macso.models.cnn:cnn": 2e-7,
    "macso.models.whitened:Whitened": 1.5e-7,
    "macso.models.resnet:resnet8": 3e-7,
}
RESNET56_SECONDS = 2e-6
Item = TypeVar("Item")


def rough_seconds(spec: RunSpec, source: Source) -> float:
    """A guess from the config alone, in which a byte of the source stands for an input value."""
    values = source.origins[0].size
    if source.encoding:  # a row becomes some hundred features
        extent = FORMATS[source.origins[0].format].extent
        values = 500 * extent.rows if extent else values // 20
    if spec.recipe.train_size:
        values = min(values, spec.recipe.train_size * 3 * (source.image_size or 32) ** 2)
    seconds = SECONDS.get(spec.model.target, RESNET56_SECONDS)
    if spec.model.target == MLP:
        seconds *= max(1, spec.model.settings["width"] / 128)
    return 0.5 + spec.recipe.epochs * values * seconds


def _usual_count(experiment: Experiment) -> int:
    longest = max(rough_seconds(one.first.spec, experiment.source) for one in experiment.candidates)
    return max(1, min(MOST_RUNS, int(JOB_SECONDS / longest)))


def packed(items: Sequence[Item], experiment: Experiment) -> list[Sequence[Item]]:
    """An experiment's runs or seeds, cut into jobs of nearly equal size."""
    jobs = math.ceil(len(items) / (experiment.resources.runs_per_job or _usual_count(experiment)))
    return [items[len(items) * job // jobs : len(items) * (job + 1) // jobs] for job in range(jobs)]


def minutes_per_run(experiment: Experiment) -> int:
    """Unless the config says, runs that are short enough to share a job share its usual time."""
    return experiment.resources.runtime or USUAL_MINUTES // _usual_count(experiment)
