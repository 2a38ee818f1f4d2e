"""A few steps of a training: to find its mistakes before a study starts, or to time it."""

import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch

from macso.data.prepared import Prepared
from macso.runs.spec import RunSpec
from macso.system.errors import UserError
from macso.training.loop import Trainer
from macso.training.record import describe

TIMED_SECONDS = 2


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Any error becomes one message, with its last line in the user's own files."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        outside = ("site-packages", "<frozen", "/lib/python", str(Path(__file__).parents[1]))
        own = [f for f in frames if not any(part in f.filename for part in outside)]
        where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        raise UserError(f"{type(error).__name__}: {error}{where}") from None


def try_out(spec: RunSpec, data: Prepared, weights: Path | None) -> None:
    """Build every part, and take one small step on the CPU."""
    recipe = replace(spec.recipe, batch_size=min(spec.recipe.batch_size, 4))
    trainer = Trainer(replace(spec, recipe=recipe), data, torch.device("cpu"), weights)
    inputs, labels, indices, draws, *_ = batch = next(trainer.start_epoch())
    logits, extras = trainer.objective.predictions(inputs, indices, draws)
    if logits.shape != (expected := (len(labels), len(data.classes))):
        raise UserError(f"the network gave logits of shape {tuple(logits.shape)}, not {expected}")
    for loss, extra in zip(trainer.objective.losses, extras, strict=True):
        value = loss(logits, labels, **extra)
        if not isinstance(value, torch.Tensor) or value.ndim or not value.requires_grad:
            raise UserError(
                f"{type(loss).__name__} must return one number with a gradient, such as a mean "
                "over the batch"
            )
    trainer.step(*batch)
    trainer.objective.call_hooks("observe_validation", logits.detach(), labels)


def time_epoch(
    spec: RunSpec, data: Prepared, weights: Path | None, device: torch.device
) -> dict[str, object]:
    """What a run would cost, from a few seconds of its first epoch."""
    trainer = Trainer(spec, data, device, weights)
    trainer.step(*next(trainer.start_epoch())).cpu()
    rows, start = 0, time.perf_counter()
    for batch in islice(trainer.start_epoch(), 1000):
        trainer.step(*batch).cpu()
        rows += len(batch[0])
        if time.perf_counter() - start > TIMED_SECONDS:
            break
    work = len(trainer.train) + len(trainer.val) / 3  # a forward pass is a third of a step
    logits = (len(trainer.val) + len(trainer.test)) * (4 * len(data.classes) + 8)
    return {
        "epoch_seconds": (time.perf_counter() - start) / rows * work,
        "bytes": logits + sum(t.nbytes for t in trainer.network.model.state_dict().values()),
        "rows": {"train": len(trainer.train), "val": len(trainer.val), "test": len(trainer.test)},
        "classes": len(data.classes),
        "basis": f"a timing of {rows:,} training samples on {describe(device)}",
    }
