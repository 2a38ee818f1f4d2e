"""Keeps each self-check's outcome, so that one job makes it and all others read it."""

from dataclasses import asdict, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from macso.data.prepared import Prepared
from macso.launch.machine import Machine
from macso.runs import identity
from macso.runs.loading import data_of
from macso.runs.run import Run
from macso.runs.spec import RunSpec
from macso.system.files import digest, read_json, write_json
from macso.system.locks import locked
from macso.training import choice, selfcheck
from macso.training.choice import Check
from macso.training.device import Execution
from macso.training.probe import Gpu
from macso.training.selfcheck import Comparison

MOST_STARTS = 2  # of a check that takes its whole job along, as by outlasting the job's time


def execution_of(run: Run, machine: Machine, gpu: Gpu | None) -> Execution:
    if gpu is None:
        return Execution(compiled=machine.compile is True)
    data = data_of(run)
    check = partial(
        choice.check_apart,
        data,
        run.weights,
        "cuda",
        threads=machine.threads,
        sharing=machine.sharing,
    )
    kept = partial(_kept, check, machine.self_checks, gpu, data)
    execution = choice.choose(run.spec, data, machine.compile, kept)
    print(f"{run.folder.parent.name} on {gpu.name}: {execution}", flush=True)
    return execution


def _kind_of_step(spec: RunSpec, data: Prepared) -> dict[str, object]:
    """What decides the kernels. A loss's numbers are tensors, so a grid's points share them."""
    recipe = spec.recipe
    losses = [
        replace(part, settings={k: v for k, v in part.settings.items() if not _is_number(v)})
        for part in spec.parts[1:]
    ]
    return {
        "parts": [asdict(part) for part in (spec.model, *losses)],
        "batch": [recipe.batch_size, *data.shape, data.dtype, len(data.classes)],
        "optimizer": [recipe.optimizer, recipe.precision, recipe.nesterov, bool(recipe.clip)],
        "augmentation": [recipe.crop, recipe.flip, recipe.turn],
        "code": digest(identity.syntax_of(selfcheck.__name__, *(p.module for p in spec.parts))),
    }


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _kept(
    check: Check,
    folder: Path,
    gpu: Gpu,
    data: Prepared,
    spec: RunSpec,
    executions: tuple[Execution, Execution],
) -> Comparison:
    subject = asdict(gpu) | _kind_of_step(spec, data) | {"of": list(map(str, executions))}
    path = folder / f"{digest(subject)}.json"
    with locked(path.with_suffix(".lock")):
        stored: dict[str, Any] = read_json(path) or {"starts": 0}
        if "outcome" in stored:
            outcome = Comparison(**stored["outcome"])
        else:
            outcome = Comparison("it never ended, and its job was killed")
            if stored["starts"] < MOST_STARTS:
                write_json(path, {"starts": stored["starts"] + 1})
                print(f"Checking a step on {gpu.name}: {executions[1]}", flush=True)
                outcome = check(spec, executions)
            write_json(path, subject | {"outcome": asdict(outcome)})
    return outcome
