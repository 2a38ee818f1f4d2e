"""Making the most of a device. Nothing here changes what is computed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import torch
from torch import Tensor

from macso.data.batches import Batches
from macso.data.prepared import Prepared
from macso.runs.spec import RunSpec
from macso.system.allocator import keep_freed_memory
from macso.training.loop import Trainer

WARM_UP_STEPS = 3


@dataclass(frozen=True)
class Execution:
    """How a run's steps are carried out. It is recorded, but no part of the run's name."""

    compiled: bool = False
    channels_last: bool = True
    reason: str = ""  # for compiling or not

    def allowed_for(self, spec: RunSpec) -> Self:
        """A user's network may call `view`, and a graph would freeze any of a user's Python."""
        allowed = replace(self, channels_last=self.channels_last and spec.model.built_in)
        if not all(part.built_in for part in spec.parts):
            return replace(allowed, compiled=False, reason="your own code is not compiled")
        if spec.algorithm and not getattr(resolve_name(spec.algorithm.target), "compiles", True):
            return replace(allowed, compiled=False, reason="this algorithm cannot be compiled")
        return allowed

    def __str__(self) -> str:
        step = "compiled" if self.compiled else "plain"
        layout = "last" if self.channels_last else "first"
        return f"{step}, channels {layout}" + (f" ({self.reason})" if self.reason else "")


def set_up(name: str, threads: int, sharing: int = 1) -> torch.device:
    """For this process, which is one of ``sharing`` on its device."""
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True
    Batches.sharing = sharing
    keep_freed_memory(however_large=True)
    return torch.device(name)


def build_trainer(
    spec: RunSpec, data: Prepared, device: torch.device, weights: Path | None, execution: Execution
) -> Trainer:
    trainer = Trainer(spec, data, device, weights, execution.compiled, execution.channels_last)
    if execution.compiled:
        compile_step(trainer)
    return trainer


def compile_step(trainer: Trainer, backend: str = "inductor") -> None:
    """Compile a capturable trainer's forward and backward passes; on a GPU, replay whole steps.

    An epoch's short last batch stays plain, since it would double the time to compile.
    """
    # Dropout then draws as in the plain step, so the two can be compared.
    options: Any = {"fallback_random": True} if backend == "inductor" else None
    plain, size = trainer.objective, trainer.recipe.batch_size
    compiled = torch.compile(plain, backend=backend, fullgraph=True, dynamic=False, options=options)
    trainer.forward = lambda *batch: (compiled if len(batch[0]) == size else plain)(*batch)
    if trainer.device.type == "cuda":
        trainer.step = GraphedStep(trainer.plain_step, size)


class GraphedStep:
    """Launches a step's kernels, the optimiser's included, as one CUDA graph.

    The first few steps run as usual, as capturing requires, and so does an epoch's short last one.
    """

    def __init__(self, step: Callable[..., Tensor], batch_size: int) -> None:
        self.step, self.batch_size, self.calls = step, batch_size, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self.batch: list[Tensor] = []

    def __call__(self, *batch: Tensor) -> Tensor:
        if len(batch[0]) != self.batch_size:
            return self.step(*batch)
        self.calls += 1
        if self.calls <= WARM_UP_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                terms = self.step(*batch)
            torch.cuda.current_stream().wait_stream(self.stream)
            return terms.clone()
        if not self.batch:
            self.batch = [tensor.clone() for tensor in batch]
            with torch.cuda.graph(self.graph, stream=self.stream):  # records, and does not run
                self.terms = self.step(*self.batch)
        for fixed, tensor in zip(self.batch, batch, strict=True):
            fixed.copy_(tensor)
        self.graph.replay()
        return self.terms.clone()
