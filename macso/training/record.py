"""Measures what a training cost, and writes its record.

Nothing here affects training, so editing this file retrains nothing.
"""

from dataclasses import asdict
from statistics import median

import torch

from macso.data.prepared import Prepared
from macso.runs.description import Outcome, name_of_cpu, peak_memory, write_record
from macso.runs.record import Cost, RunRecord
from macso.training.device import Execution
from macso.training.history import History
from macso.training.loop import Trainer


def write_training_record(
    outcome: Outcome,
    trainer: Trainer,
    data: Prepared,
    history: History,
    execution: Execution,
    warnings: list[str],
) -> RunRecord:
    """Write and return the record of a run, whose last network ``trainer`` has trained."""
    on_gpu, epoch_seconds = trainer.device.type == "cuda", [row["seconds"] for row in history.rows]
    cost = Cost(
        device=describe(trainer.device),
        threads=torch.get_num_threads(),
        sharing=trainer.train.sharing if on_gpu else 1,
        **asdict(execution),
        epoch_seconds=median(epoch_seconds) if epoch_seconds else None,
        training_seconds=sum(epoch_seconds),
        memory_bytes=peak_memory(),
        gpu_memory_bytes=torch.cuda.max_memory_allocated() if on_gpu else None,
    )
    return write_record(outcome, trainer.spec, data, history.folder, cost, warnings)


def describe(device: torch.device) -> str:
    """Return the model name of a GPU, or of this machine's CPU."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else name_of_cpu()
