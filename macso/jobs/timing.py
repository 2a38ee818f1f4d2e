"""`macso plan --time`: a few seconds of each kind of training that is left."""

import sys
from contextlib import redirect_stdout
from typing import Any

from macso.jobs import data
from macso.jobs.listing import machine_of
from macso.jobs.machine import data_of, import_code
from macso.study.estimate import kind_of
from macso.study.progress import Progress


def time_epochs(progress: Progress) -> dict[str, dict[str, Any]]:
    """By `kind_of`. It downloads and decodes the data that these need."""
    runs = {kind_of(run): run for run in progress.left}
    machine, timings = machine_of(progress), {}
    with redirect_stdout(sys.stderr), machine.claimed() as gpu:  # stdout may be for JSON
        from macso.training.trial import explaining_faults, time_epoch

        for kind, run in runs.items():
            data.obtain(next(source for source in progress.sources if source.folder == run.data))
            if run.weights:
                data.weights(run.weights, progress.weights[run.weights])
            with explaining_faults():
                import_code(run)
                timings[kind] = time_epoch(run.spec, data_of(run), run.weights, machine.set_up(gpu))
    return timings
