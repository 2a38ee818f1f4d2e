"""Chooses how a run's training step executes on a GPU, and caches the checks behind the choice.

A self-check compares two ways of executing a step, such as compiled and eager (see
`macso.training.selfcheck`). It is slow, so the first job stores the outcome and the others read it.
"""

from dataclasses import asdict, replace
from functools import partial
from numbers import Real

from macso.data.prepared import Prepared
from macso.launch.machine import Machine
from macso.runs import identity
from macso.runs.loading import data_of
from macso.runs.run import Run
from macso.runs.spec import RunSpec
from macso.system.files import digest, read_json, write_json
from macso.system.locks import locked
from macso.training import choice, selfcheck
from macso.training.device import Execution
from macso.training.probe import Gpu
from macso.training.selfcheck import Comparison

# A check may end its whole job, for example at the job's time limit. It is tried this often.
MOST_STARTS = 2


def execution_of(run: Run, machine: Machine, gpu: Gpu | None) -> Execution:
    """Return how to execute the run's steps. On a GPU, self-checks decide that."""
    if gpu is None:
        return Execution(compiled=machine.compile is True)
    cached = partial(_cached_check, run, machine, gpu)
    execution = choice.choose(run.spec, data_of(run), machine.compile, cached)
    print(f"{run.folder.parent.name} on {gpu.name}: {execution}", flush=True)
    return execution


def _kind_of_step(spec: RunSpec, data: Prepared) -> dict[str, object]:
    """Return everything that decides which kernels a step runs.

    A loss's numeric settings are left out. They are tensors, so all points of a grid share kernels.
    """
    recipe = spec.recipe
    losses = [
        replace(part, settings={k: v for k, v in part.settings.items() if not _is_number(v)})
        for part in spec.parts[1:]
    ]
    return {
        "parts": [asdict(part) for part in (spec.model, *losses)],
        "batch": [recipe.batch_size, *data.shape, data.dtype, len(data.classes)],
        "optimizer": [recipe.optimizer, recipe.precision, recipe.nesterov, bool(recipe.clip)],
        "layer_decay": recipe.layer_decay and True,
        "table": [recipe.scaling, recipe.ramps, bool(recipe.dropout)],
        "augmentation": [recipe.crop, recipe.flip, recipe.turn],
        "code": digest(identity.syntax_of(selfcheck.__name__, *(p.module for p in spec.parts))),
    }


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _cached_check(
    run: Run, machine: Machine, gpu: Gpu, spec: RunSpec, executions: tuple[Execution, Execution]
) -> Comparison:
    """Return the stored outcome of a self-check, and run the check first if there is none."""
    data = data_of(run)
    subject = asdict(gpu) | _kind_of_step(spec, data) | {"of": list(map(str, executions))}
    path = machine.self_checks / f"{digest(subject)}.json"
    with locked(path.with_suffix(".lock")):
        stored = read_json(path) or {"starts": 0}
        if "outcome" in stored:
            return Comparison(**stored["outcome"])
        outcome = Comparison("it never ended, and its job was killed")
        if stored["starts"] < MOST_STARTS:
            write_json(path, {"starts": stored["starts"] + 1})
            print(f"Checking a step on {gpu.name}: {executions[1]}", flush=True)
            check = partial(choice.check_in_subprocess, data, run.weights, "cuda")
            outcome = check(spec, executions, threads=machine.threads, sharing=machine.sharing)
        write_json(path, subject | {"outcome": asdict(outcome)})
    return outcome
