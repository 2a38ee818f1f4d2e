"""One training, from its checkpoint or from the start, to a stored run."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch.nn.functional import cross_entropy

from macso.data.prepared import Prepared
from macso.runs import store
from macso.runs.record import RunRecord
from macso.runs.spec import RunSpec
from macso.system.files import atomic
from macso.training import checkpoint
from macso.training.device import Execution, build_trainer
from macso.training.history import History
from macso.training.loop import Diverged, Trainer
from macso.training.record import examples, write_record


def train(
    spec: RunSpec,
    data: Prepared,
    folder: Path,
    device: torch.device,
    weights: Path | None = None,
    execution: Execution = Execution(),  # noqa: B008
) -> RunRecord:
    execution = execution.allowed_for(spec)
    trainer = build_trainer(spec, data, device, weights, execution)
    history = History(folder, [])
    if state := checkpoint.load(folder):
        trainer.load_state_dict(state["trainer"])
        history = History(folder, state["history"])
        print(f"Resuming {folder} after epoch {trainer.epoch}", flush=True)
    try:
        _fit(trainer, history, folder)
        outcome = _store_kept(trainer, folder)
    except Diverged as cause:
        outcome = {"status": "diverged", "cause": str(cause)}
    history.save()
    record = write_record(outcome, spec, trainer, data, history, execution)
    checkpoint.drop(folder)
    return record


def _fit(trainer: Trainer, history: History, folder: Path) -> None:
    while trainer.epoch < trainer.recipe.epochs:
        start = time.perf_counter()
        terms, logits = trainer.run_epoch()
        history.add(trainer, terms, logits, time.perf_counter() - start)
        checkpoint.save(folder, {"trainer": trainer.state_dict(), "history": history.rows})
        history.save()


def _store_kept(trainer: Trainer, folder: Path) -> dict[str, Any]:
    val, test = (logits.cpu() for logits in trainer.kept_logits())
    weights = {name: t.cpu().contiguous().clone() for name, t in trainer.kept["weights"].items()}
    with atomic(folder / store.WEIGHTS) as stream:
        stream.write(safetensors.torch.save(weights))
    groups: Any = trainer.test.rows.groups
    with atomic(folder / store.PREDICTIONS) as stream:
        np.savez(
            stream,
            val_logits=val.numpy(),
            val_labels=trainer.val.rows.labels,
            test_logits=test.numpy(),
            test_labels=trainer.test.rows.labels,
            **({} if groups is None else {"test_groups": groups}),
            **examples(trainer.test.rows, test.numpy()),
        )
    # Selection goes by this. It is not taken from macso.metrics, so that editing those retrains
    # nothing.
    val_nll = cross_entropy(val.double(), trainer.val.labels.cpu()).item()
    return {"status": "finished", "epoch": trainer.kept["epoch"], "val_nll": val_nll}
