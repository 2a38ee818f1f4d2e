"""Gets a job's process ready to run networks: claims a GPU that works, or else uses the CPU."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from macso.launch import gpus
from macso.system.errors import UserError

if TYPE_CHECKING:
    import torch

    from macso.training.probe import Gpu

ON_THE_CPU = "To train on the CPU anyway, set `device: cpu`."


@dataclass(frozen=True)
class Machine:
    """Where and how a job computes. None of it is part of a run's name."""

    device: str
    compile: bool | Literal["auto"]
    runs_per_gpu: int
    gpu_locks: Path  # the folder with a lock for each slot on a GPU
    self_checks: Path  # the folder with the outcomes of self-checks
    study_needs_gpus: bool  # whether the study is too large for a CPU
    asks_for_gpu: bool = True  # whether the job's data set has a GPU among its `resources`
    # The last three are known only once the job starts, and come from its command line.
    threads: int = 1
    log: Path | None = None
    scheduled: bool = False  # whether a cluster's scheduler has placed the job

    @property
    def sharing(self) -> int:
        """The number of runs that may share this job's GPU."""
        return 1 if self.scheduled else self.runs_per_gpu

    @property
    def _allotted(self) -> bool:
        """Whether a scheduler has assigned GPUs, either to this job or to Snakemake as a whole."""
        return (self.scheduled or "SLURM_JOB_ID" in os.environ) and gpus.VARIABLE in os.environ

    def insists(self, cards: list[gpus.Card]) -> bool:
        """Return whether the job must stop, and not use the CPU, if none of ``cards`` works."""
        if self.device == "cuda" or (self.scheduled and self.study_needs_gpus):
            return True
        return bool(cards) and (self.study_needs_gpus or self.scheduled or self._allotted)

    @contextmanager
    def claimed(self) -> Iterator["Gpu | None"]:
        """Hold a slot on a GPU that works and yield that GPU, or yield None for the CPU.

        CUDA must not have started in this process.
        """
        # A job may have got a GPU without `resources.gpu`, for example through SLURM's `gres`.
        given = self.scheduled and self._allotted and gpus.visible()
        if self.device == "cpu" or not (self.asks_for_gpu or given):
            gpus.show_only([])  # Otherwise torch's optimisers take memory on the first GPU.
            yield None
            return
        from macso.training.probe import probe

        cards, gpu = gpus.visible(), None
        with ExitStack() as slot:
            if cards and not self.scheduled:
                slot.enter_context(gpus.slot(cards, self.runs_per_gpu, self.gpu_locks))
            try:
                gpu = probe()
            except UserError as fault:
                if self.insists(cards):
                    raise UserError(f"{fault} {ON_THE_CPU}") from None
                if cards:
                    print(f"This job runs on the CPU, since {fault}", flush=True)
                slot.close()
                gpus.show_only([])
            yield gpu

    def set_up(self, gpu: "Gpu | None") -> "torch.device":
        """Configure torch's threads and device for this job, and return the device."""
        from macso.training.device import set_up

        return set_up("cuda" if gpu else "cpu", self.threads, self.sharing)
