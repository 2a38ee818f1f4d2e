"""Decides which runs share a job.

Loading torch takes seconds, so short runs should not each pay for it. Packing uses the guessed
cost of a run and never a measured cost, so that the same config always gives the same jobs.
"""

import math
from collections.abc import Sequence
from typing import TypeVar

from macso.config.schema import USUAL_MINUTES
from macso.study.cost import rough_seconds
from macso.study.experiment import Experiment

JOB_SECONDS, MOST_RUNS = 30, 16  # limit the runs that share a job, unless the config gives a number
Item = TypeVar("Item")


def _default_runs_per_job(experiment: Experiment) -> int:
    """Return how many of the experiment's longest runs fit into one job."""
    longest = max(rough_seconds(run.spec, experiment.source) for run in experiment.first_runs)
    return max(1, min(MOST_RUNS, int(JOB_SECONDS / longest)))


def packed(items: Sequence[Item], experiment: Experiment) -> list[Sequence[Item]]:
    """Return an experiment's runs or seeds, cut into jobs of nearly equal size."""
    runs_per_job = experiment.resources.runs_per_job or _default_runs_per_job(experiment)
    jobs = math.ceil(len(items) / runs_per_job)
    return [items[len(items) * job // jobs : len(items) * (job + 1) // jobs] for job in range(jobs)]


def minutes_per_run(experiment: Experiment) -> int:
    """Return the time that a job asks the scheduler for, for each of its runs.

    Unless the config gives a `runtime`, the runs that share a job share a job's default time.
    """
    return experiment.resources.runtime or USUAL_MINUTES // _default_runs_per_job(experiment)
