"""Runs two executions of a training's step from the same state, to compare and to time them.

Over many steps, rounding alone drives two trainings apart. So they start each step from the same
state, and what that step changes is compared, tensor by tensor. How much rounding may account for
is measured too: by the reference's own step, from weights that are off by one rounding error.
"""

import time
import warnings
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import torch
from torch import Tensor

from macso.data.prepared import Prepared
from macso.runs.spec import RunSpec
from macso.training.device import WARM_UP_STEPS, Execution, build_trainer
from macso.training.inference import predict
from macso.training.loop import Batch, Trainer

STEPS = WARM_UP_STEPS + 2  # so that a graph is captured, and replayed on new data
ROUNDING = {"float32": 2**-11, "bfloat16": 2**-8}  # a GPU's float32 convolutions are TF32
TIMES_ROUNDING, SHARE_OF_CHANGE = 4, 0.01  # by which the two may differ
TIMED_SECONDS, TURNS = 0.2, 5


@dataclass(frozen=True)
class Comparison:
    fault: str | None = None  # why the candidate must not be used
    reference_seconds: float = 0  # of a step
    candidate_seconds: float = 0
    setup_seconds: float = 0  # of the candidate's first step, which compiles


def _tensors(trainer: Trainer) -> dict[str, Tensor]:
    """All that a step may change."""
    found: dict[str, Tensor] = dict(trainer.objective.named_buffers())
    for name, parameter in trainer.objective.named_parameters():
        found[name] = parameter
        for key, value in trainer.optimizer.state.get(parameter, {}).items():
            found[f"{name}'s {key}"] = value
    return found


def _copy_of(trainer: Trainer) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in _tensors(trainer).items()}


def _change(
    trainer: Trainer, start: dict[str, Tensor], batch: Batch, rounding: float = 0
) -> dict[str, Tensor]:
    """What one step from ``start`` does."""
    with torch.no_grad():
        for name, tensor in _tensors(trainer).items():
            tensor.copy_(start[name])  # in place: a graph knows only addresses
        for parameter in trainer.objective.parameters():
            parameter.mul_(1 + rounding * torch.randn_like(parameter))
    before = _copy_of(trainer)
    torch.manual_seed(0)  # for dropout
    terms = trainer.step(*batch)
    changes = {name: now.float() - before[name].float() for name, now in _copy_of(trainer).items()}
    return dict(zip(("the loss", "the penalty"), terms, strict=False)) | changes


def _disagreement(reference: Trainer, candidate: Trainer, batches: list[Batch]) -> str | None:
    """Over the steps of one epoch."""
    squares: dict[str, Tensor] = defaultdict(lambda: torch.zeros(3, dtype=torch.float64))
    for batch in batches:
        start = _copy_of(reference)
        found = _change(candidate, start, batch)
        rounded = _change(reference, start, batch, ROUNDING[reference.recipe.precision])
        for name, right in _change(reference, start, batch).items():
            gaps = found[name].to(right.device) - right, rounded[name] - right, right
            squares[name] += torch.stack([gap.double().square().sum() for gap in gaps]).cpu()
    for name, sums in squares.items():
        error, rounding, size = sums.sqrt().tolist()
        if not error <= TIMES_ROUNDING * rounding + SHARE_OF_CHANGE * size:
            return (
                f"in epoch {reference.epoch + 1}, {name} is off by {error:.2g} of {size:.2g}, "
                f"where rounding explains {rounding:.2g}"
            )
    return None


def _seconds(trainer: Trainer, batch: Batch, steps: int = 1) -> float:
    start = time.perf_counter()
    torch.stack([trainer.step(*batch) for _ in range(steps)]).cpu()  # waits for the device
    return (time.perf_counter() - start) / steps


def compare(
    spec: RunSpec,
    data: Prepared,
    weights: Path | None,
    device: torch.device,
    executions: tuple[Execution, Execution],
) -> Comparison:
    """Of the reference and the candidate, through two epochs of a few steps and a short batch."""
    warnings.simplefilter("ignore")  # the losses take repeated steps for a user's mistake
    # Between the epochs, the rate falls tenfold, and schedules go from their start to their end.
    schedule = {"epochs": 2, "schedule": "step", "milestones": (1,), "decay": 0.1, "warmup": None}
    recipe = replace(spec.recipe, lr=min(spec.recipe.lr, 0.01), **schedule)  # type: ignore[arg-type]
    spec = replace(spec, recipe=recipe, beta=1.0)
    both = reference, candidate = [
        build_trainer(spec, data, device, weights, execution) for execution in executions
    ]
    batches = list(islice(cycle(reference.start_epoch()), STEPS))
    first = batches[0]
    batches.insert(-1, tuple(column[: max(2, len(column) // 2)] for column in first))
    candidate.start_epoch()
    _, setup_seconds = (_seconds(trainer, first) for trainer in both)
    for _ in range(recipe.epochs):
        for trainer in both:
            trainer.start_epoch()
        if fault := _disagreement(reference, candidate, batches):
            return Comparison(fault)
        for trainer in both:
            logits = predict(trainer.network, trainer.val)
            trainer.objective.call_hooks("observe_validation", logits, trainer.val.labels)
            trainer.objective.train()
            trainer.epoch += 1
    steps = max(1, round(TIMED_SECONDS / _seconds(reference, first)))
    turns = [[_seconds(trainer, first, steps) for trainer in both] for _ in range(TURNS)]
    reference_seconds, candidate_seconds = map(median, zip(*turns, strict=True))
    return Comparison(None, reference_seconds, candidate_seconds, setup_seconds)
