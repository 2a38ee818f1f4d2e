"""Checks that a faster way to execute a training step computes the same step, and times both.

The *reference* is the plain step. The *candidate* is, for example, the compiled step.

Over many steps, rounding alone drives two trainings apart. So both start each step from the same
state, and the changes that they make are compared, tensor by tensor. To learn how large a
difference rounding can explain, the reference repeats the step from weights that are off by one
rounding error.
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

STEPS = WARM_UP_STEPS + 2  # enough to capture a graph, and to replay it on new data
# The relative size of one rounding error. A GPU computes float32 convolutions in TF32.
ROUNDING = {"float32": 2**-11, "bfloat16": 2**-8}
# The candidate may be off by this multiple of rounding's effect, plus this share of the change.
TIMES_ROUNDING, SHARE_OF_CHANGE = 4, 0.01
TIMED_SECONDS, TURNS = 0.2, 5  # the two are timed in turns of about this length


@dataclass(frozen=True)
class Comparison:
    """The result of a self-check. The times are measured only if there is no fault.

    Attributes:
        fault: why the candidate must not be used, or None if it passed.
        reference_seconds: the time of one step of the reference.
        candidate_seconds: the time of one step of the candidate.
        setup_seconds: the time of the candidate's first step, which includes compiling.
    """

    fault: str | None = None
    reference_seconds: float = 0
    candidate_seconds: float = 0
    setup_seconds: float = 0


def _state(trainer: Trainer) -> dict[str, Tensor]:
    """Return every tensor that a step may change: buffers, parameters and optimiser state."""
    found: dict[str, Tensor] = dict(trainer.objective.named_buffers())
    for name, parameter in trainer.objective.named_parameters():
        found[name] = parameter
        for key, value in trainer.optimizer.state.get(parameter, {}).items():
            found[f"{name}'s {key}"] = value
    return found


def _snapshot(trainer: Trainer) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in _state(trainer).items()}


def _step_changes(
    trainer: Trainer, start: dict[str, Tensor], batch: Batch, rounding: float = 0
) -> dict[str, Tensor]:
    """Return the loss terms of one step from the state ``start``, and each tensor's change.

    Each parameter is first disturbed by random noise of the relative size ``rounding``.
    """
    with torch.no_grad():
        for name, tensor in _state(trainer).items():
            tensor.copy_(start[name])  # in place, because a CUDA graph reads fixed addresses
        for parameter in trainer.objective.parameters():
            parameter.mul_(1 + rounding * torch.randn_like(parameter))
    before = _snapshot(trainer)
    torch.manual_seed(0)  # so that dropout draws the same numbers each time
    terms = trainer.step(*batch)
    changes = {name: now.float() - before[name].float() for name, now in _snapshot(trainer).items()}
    return dict(zip(("the loss", "the penalty"), terms, strict=False)) | changes


def _disagreement(reference: Trainer, candidate: Trainer, batches: list[Batch]) -> str | None:
    """Describe the first tensor that the two change differently in an epoch, or return None."""
    # For each tensor, the squared norms of the candidate's error, of rounding's effect, and of the
    # reference's change.
    squares: dict[str, Tensor] = defaultdict(lambda: torch.zeros(3, dtype=torch.float64))
    for batch in batches:
        start = _snapshot(reference)
        actual = _step_changes(candidate, start, batch)
        rounded = _step_changes(reference, start, batch, ROUNDING[reference.recipe.precision])
        for name, expected in _step_changes(reference, start, batch).items():
            gaps = actual[name].to(expected.device) - expected, rounded[name] - expected, expected
            squares[name] += torch.stack([gap.double().square().sum() for gap in gaps]).cpu()
    for name, sums in squares.items():
        error, rounding, size = sums.sqrt().tolist()
        if not error <= TIMES_ROUNDING * rounding + SHARE_OF_CHANGE * size:  # NaN fails too
            return (
                f"in epoch {reference.epoch + 1}, {name} is off by {error:.2g} of {size:.2g}, "
                f"where rounding explains {rounding:.2g}"
            )
    return None


def _time_step(trainer: Trainer, batch: Batch, steps: int = 1) -> float:
    """Return the mean time of a step."""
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
    """Compare the second execution with the first, and time both if they agree.

    They run for two epochs, each of a few full batches and one short batch.
    """
    warnings.simplefilter("ignore")  # the losses would warn that the same rows come too often
    # Between the epochs the learning rate falls tenfold, and each loss's schedule goes from its
    # start to its end. This exposes a graph that has captured such a value as a constant.
    schedule = {"epochs": 2, "schedule": "step", "milestones": (1,), "decay": 0.1, "warmup": None}
    recipe = replace(spec.recipe, lr=min(spec.recipe.lr, 0.01), **schedule)  # type: ignore[arg-type]
    spec = replace(spec, recipe=recipe, beta=1.0)
    both = reference, candidate = [
        build_trainer(spec, data, device, weights, execution) for execution in executions
    ]
    batches = list(islice(cycle(reference.start_epoch()), STEPS))
    first = batches[0]
    # The short batch comes before the last full one, to check that a graph still works after it.
    batches.insert(-1, tuple(column[: max(2, len(column) // 2)] for column in first))
    candidate.start_epoch()
    _, setup_seconds = (_time_step(trainer, first) for trainer in both)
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
    steps = max(1, round(TIMED_SECONDS / _time_step(reference, first)))
    turns = [[_time_step(trainer, first, steps) for trainer in both] for _ in range(TURNS)]
    reference_seconds, candidate_seconds = map(median, zip(*turns, strict=True))
    return Comparison(None, reference_seconds, candidate_seconds, setup_seconds)
