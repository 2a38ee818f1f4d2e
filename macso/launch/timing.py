"""`macso plan --time`: a few seconds of each kind of training that is left."""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from macso.data import obtain
from macso.launch.listing import machine_of
from macso.launch.machine import Machine
from macso.runs.loading import data_of, import_code
from macso.runs.run import Run
from macso.study.estimate import kind_of
from macso.study.progress import Progress
from macso.system.subprocesses import apart


def time_epochs(progress: Progress) -> dict[str, dict[str, Any]]:
    """By `kind_of`. It downloads and decodes the data that these need."""
    kinds = {
        kind_of(run): (run, experiment.resources)
        for experiment in progress.plan.experiments
        for run in progress.left_of(experiment)
    }
    import_module("torch._dynamo")  # once, and not in each forked process
    machine, timings = machine_of(progress), {}
    with redirect_stdout(sys.stderr):  # stdout may be for JSON
        for kind, (run, resources) in kinds.items():
            obtain.obtain(next(source for source in progress.sources if source.folder == run.data))
            if run.weights:
                obtain.weights(run.weights, progress.weights[run.weights])
            asked = replace(machine, threads=resources.threads, asks_for_gpu=resources.gpu > 0)
            timings[kind] = apart(partial(_time, run, asked))
    return timings


def _time(run: Run, machine: Machine) -> dict[str, Any]:
    from macso.training.trial import explaining_faults, time_epoch

    with machine.claimed() as gpu, explaining_faults():
        import_code(run)
        return time_epoch(run.spec, data_of(run), run.weights, machine.set_up(gpu))
