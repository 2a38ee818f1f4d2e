"""Getting a job's process ready to run networks."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from macso.data.prepared import Prepared
from macso.errors import UserError
from macso.jobs import gpus
from macso.runs import identity
from macso.runs.run import Run
from macso.runs.syntax import is_ours

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Machine:
    """Where and how a job computes. None of it is part of a run's name."""

    device: str
    compile: bool
    runs_per_gpu: int
    gpu_locks: Path
    compile_cache: Path
    threads: int = 1
    log: Path | None = None
    scheduled: bool = False

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Holds a place on a GPU, if there are any. Enter it before torch is imported."""
        if self.compile:  # shared by all runs, and by all nodes
            os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(self.compile_cache.absolute()))
        mine = [] if self.scheduled or self.device == "cpu" else gpus.visible()
        with gpus.slot(mine, self.runs_per_gpu, self.gpu_locks):
            yield

    def set_up(self) -> "torch.device":
        from macso.training.device import set_up

        return set_up(self.device, self.threads)


def data_of(run: Run) -> Prepared:
    if not (data := Prepared.open(run.data)):
        raise UserError(f"{run.data} was deleted or damaged meanwhile; start the study again")
    return data


def import_ours(run: Run) -> None:
    """Load macso's part of a run's code, and note its hashes while they are of what was loaded."""
    ours = [module for module in run.code.modules if is_ours(module)]
    for module in ours:
        import_module(module)
    identity.syntax_of(*ours)


def import_code(run: Run) -> None:
    """Load all of a run's code, then make sure that it is still the code in the run's name."""
    import_ours(run)
    # Python would trust the cached bytecode of a file edited twice within a second.
    sys.dont_write_bytecode = True
    sys.path[:0] = [str(folder) for folder in run.code.folders if str(folder) not in sys.path]
    for part in run.spec.parts:
        resolve_name(part.target)
    identity.forget()
    if run.code.name() != run.code_name:
        raise UserError(
            "the code, or a file that its settings name, changed while this job waited, so it is "
            "no longer part of the study. Nothing is lost: start the study again. If this happens "
            "every time, your code writes to such a file, or hides its helpers by changing "
            "sys.path: put them beside the config, or on PYTHONPATH."
        )
