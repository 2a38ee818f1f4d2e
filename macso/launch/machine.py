"""Getting a job's process ready to run networks."""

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
    gpu_locks: Path
    self_checks: Path
    study_needs_gpus: bool
    asks_for_gpu: bool = True  # its data set does
    threads: int = 1
    log: Path | None = None
    scheduled: bool = False

    @property
    def sharing(self) -> int:
        return 1 if self.scheduled else self.runs_per_gpu

    @property
    def _allotted(self) -> bool:
        """Whether a scheduler has said which GPUs are ours, be it to the job or to Snakemake."""
        return (self.scheduled or "SLURM_JOB_ID" in os.environ) and gpus.VARIABLE in os.environ

    def insists(self, cards: list[gpus.Card]) -> bool:
        """Whether to stop, and not to go on on the CPU, if torch can use none of these."""
        if self.device == "cuda" or (self.scheduled and self.study_needs_gpus):
            return True
        return bool(cards) and (self.study_needs_gpus or self.scheduled or self._allotted)

    @contextmanager
    def claimed(self) -> Iterator["Gpu | None"]:
        """Holds a place on a GPU that works, or else yields None. CUDA must not have started."""
        # A cluster may want GPUs asked for in another way, as by `gres`.
        given = self.scheduled and self._allotted and gpus.visible()
        if self.device == "cpu" or not (self.asks_for_gpu or given):
            gpus.show_only([])  # or else torch's optimisers would take memory on the first GPU
            yield None
            return
        from macso.training.probe import probe

        cards, gpu = gpus.visible(), None
        with ExitStack() as place:
            if cards and not self.scheduled:
                place.enter_context(gpus.slot(cards, self.runs_per_gpu, self.gpu_locks))
            try:
                gpu = probe()
            except UserError as fault:
                if self.insists(cards):
                    raise UserError(f"{fault} {ON_THE_CPU}") from None
                if cards:
                    print(f"This job runs on the CPU, since {fault}", flush=True)
                place.close()
                gpus.show_only([])
            yield gpu

    def set_up(self, gpu: "Gpu | None") -> "torch.device":
        from macso.training.device import set_up

        return set_up("cuda" if gpu else "cpu", self.threads, self.sharing)
