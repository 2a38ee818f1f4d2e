"""Makes training fast on a device: threads, memory format, `torch.compile` and CUDA graphs.

Nothing here changes what is computed, apart from rounding.
"""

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

WARM_UP_STEPS = 3  # CUDA needs a few ordinary steps before it can capture a graph


def has_fixed_shapes(spec: RunSpec) -> bool:
    """Return whether a built-in network computes with the same shapes in every full batch."""
    return bool(getattr(resolve_name(spec.model.target), "compiles", True))


@dataclass(frozen=True)
class Execution:
    """How a run's steps are carried out. It is recorded, but is not part of the run's name."""

    compiled: bool = False
    channels_last: bool = True
    reason: str = ""  # why the step is compiled, or why it is not

    def allowed_for(self, spec: RunSpec) -> Self:
        """Return this execution without the options that are unsafe for a run.

        A user's network may call `view`, which fails on a channels-last tensor. A user's code is
        never compiled, because a graph would replay it without running its Python again.
        """
        allowed = replace(self, channels_last=self.channels_last and spec.model.built_in)
        if not all(part.built_in for part in spec.parts):
            return replace(allowed, compiled=False, reason="your own code is not compiled")
        if not has_fixed_shapes(spec):
            return replace(allowed, compiled=False, reason="the batches differ in shape")
        if spec.algorithm and not getattr(resolve_name(spec.algorithm.target), "compiles", True):
            return replace(allowed, compiled=False, reason="this algorithm cannot be compiled")
        return allowed

    def __str__(self) -> str:
        step = "compiled" if self.compiled else "plain"
        layout = "last" if self.channels_last else "first"
        return f"{step}, channels {layout}" + (f" ({self.reason})" if self.reason else "")


def set_up(name: str, threads: int, sharing: int = 1) -> torch.device:
    """Configure this process and return its device, which ``sharing`` processes use at once."""
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True
    Batches.sharing = sharing
    keep_freed_memory(however_large=True)
    return torch.device(name)


def build_trainer(
    spec: RunSpec,
    data: Prepared,
    device: torch.device,
    weights: Path | None,
    execution: Execution,
    fold: int = 0,
) -> Trainer:
    """Return the trainer of a run's network, whose step is compiled if ``execution`` says so."""
    compiled, channels_last = execution.compiled, execution.channels_last
    trainer = Trainer(spec, data, device, weights, compiled, channels_last, fold)
    if execution.compiled:
        compile_step(trainer)
    return trainer


def compile_step(trainer: Trainer, backend: str = "inductor") -> None:
    """Compile a trainer's forward and backward passes. On a GPU, also use a CUDA graph.

    The trainer must be `capturable`. An epoch's short last batch is not compiled, because a second
    batch size would double the time to compile.
    """
    # With this option, dropout draws the same numbers as in the plain step, so the two can be
    # compared.
    options: Any = {"fallback_random": True} if backend == "inductor" else None
    plain, size = trainer.objective, trainer.recipe.batch_size
    compiled = torch.compile(plain, backend=backend, fullgraph=True, dynamic=False, options=options)
    trainer.forward = lambda *batch: (compiled if len(batch[0]) == size else plain)(*batch)
    if trainer.device.type == "cuda":
        trainer.step = GraphedStep(trainer.plain_step, size)


class GraphedStep:
    """A training step that launches all of its kernels, and the optimiser's, as one CUDA graph.

    The first few steps run without the graph, as capturing requires. So does an epoch's short last
    batch, because a graph has fixed shapes.
    """

    def __init__(self, step: Callable[..., Tensor], batch_size: int) -> None:
        self.step, self.batch_size, self.calls = step, batch_size, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self.graph_inputs: list[Tensor] = []  # the graph reads each batch from these tensors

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
        if not self.graph_inputs:
            self.graph_inputs = [tensor.clone() for tensor in batch]
            with torch.cuda.graph(self.graph, stream=self.stream):  # records without running
                self.terms = self.step(*self.graph_inputs)
        for graph_input, tensor in zip(self.graph_inputs, batch, strict=True):
            graph_input.copy_(tensor)
        self.graph.replay()
        return self.terms.clone()
