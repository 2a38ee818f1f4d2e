"""Times a few seconds of each kind of training that is left, for `macso plan --time`."""

import sys
import time
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import islice

from macso.data import download, obtain
from macso.launch.listing import machine_of
from macso.launch.machine import Machine
from macso.runs.loading import data_of, import_code
from macso.runs.run import Run
from macso.study.cost import STEP_PASSES, Cost, kind_of
from macso.study.progress import Progress
from macso.system.subprocesses import in_subprocess

TIMED_SECONDS, MOST_STEPS = 2, 1000


def time_epochs(progress: Progress) -> dict[str, Cost]:
    """Return the cost of each kind of run that is left, keyed by `kind_of`.

    This downloads and prepares the data and the pretrained weights that the runs need.
    """
    kinds = {
        kind_of(run): (run.trained, experiment.resources)
        for experiment in progress.plan.experiments
        for run in progress.left_of(experiment)
        if not experiment.reference  # They have no epochs to time.
    }
    import_module("torch._dynamo")  # once here, or else each forked process would load it
    machine, timings = machine_of(progress), {}
    with redirect_stdout(sys.stderr):  # stdout may be needed for JSON
        for kind, (run, resources) in kinds.items():
            obtain.obtain(progress.plan.source_at[run.data])
            if run.weights in progress.weights:
                download.fetch_weights(run.weights, progress.weights[run.weights])
            asked = replace(machine, threads=resources.threads, asks_for_gpu=resources.gpu > 0)
            timings[kind] = in_subprocess(partial(_time_epoch, run, asked))
    return timings


def _time_epoch(run: Run, machine: Machine) -> Cost:
    """Return what a run would cost on this machine, from the start of its first epoch."""
    from macso.training.frozen import without_frozen
    from macso.training.loop import Trainer
    from macso.training.record import describe
    from macso.training.trial import explaining_faults

    with machine.claimed() as gpu, explaining_faults():
        import_code(run)
        data, device = data_of(run), machine.set_up(gpu)
        trainer = Trainer(run.spec, data, device, run.weights)
        trainer.step(*next(trainer.start_epoch())).cpu()  # the first step is slow, so is not timed
        samples, start = 0, time.perf_counter()
        for batch in islice(trainer.start_epoch(), MOST_STEPS):
            trainer.step(*batch).cpu()  # the copy waits for the GPU
            samples += len(batch[0])
            if time.perf_counter() - start > TIMED_SECONDS:
                break
        per_sample = (time.perf_counter() - start) / samples
    rows = {"train": len(trainer.train), "val": len(trainer.val), "test": len(trainer.test)}
    seconds = per_sample * (rows["train"] + rows["val"] / STEP_PASSES)
    predictions = (rows["val"] + rows["test"]) * (4 * len(data.classes) + 8)  # logits and labels
    stored = without_frozen(trainer.network.model.state_dict(), trainer.network.checksums)
    weights = sum(tensor.nbytes for tensor in stored.values())
    basis = f"a timing of {samples:,} training samples on {describe(device)}"
    return Cost(
        seconds, predictions + run.spec.recipe.networks * weights, basis, rows, len(data.classes)
    )
