"""Making the most of a device. Nothing here changes what is computed."""

import ctypes
import os
import platform
from collections.abc import Callable

import torch
from torch import Tensor

from macso.errors import UserError
from macso.training.loop import Trainer

WARM_UP_STEPS = 3


def set_up(name: str, threads: int) -> torch.device:
    if name != "cpu" and not torch.cuda.is_available():
        if name == "cuda":
            raise UserError("`device: cuda` is set, but torch sees no GPU")
        if os.environ.get("CUDA_VISIBLE_DEVICES", "")[:1].isalnum():
            print("Warning: this job was given a GPU that torch cannot use, so it runs on the CPU.")
    torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        # By default each large activation is mapped, zeroed and unmapped by the kernel, every step.
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def compile_step(trainer: Trainer, backend: str = "inductor") -> None:
    """Compile a capturable trainer's forward and backward passes; on a GPU, replay whole steps."""
    trainer.forward = torch.compile(
        trainer.objective, backend=backend, fullgraph=True, dynamic=False
    )
    if trainer.device.type == "cuda":
        trainer.step = GraphedStep(trainer.plain_step, trainer.recipe.batch_size)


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
