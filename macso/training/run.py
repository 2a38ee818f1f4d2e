"""Trains one run, from the start or from its checkpoint, and stores it in its folder."""

import time
from pathlib import Path

import safetensors.torch
import torch
from torch.nn.functional import cross_entropy

from macso.data.prepared import Prepared
from macso.runs import store
from macso.runs.record import RunRecord
from macso.runs.spec import RunSpec
from macso.system.files import write_arrays, write_bytes
from macso.training import checkpoint
from macso.training.device import Execution, build_trainer
from macso.training.history import History
from macso.training.loop import Diverged, Trainer
from macso.training.record import Outcome, example_images, write_record


def train(
    spec: RunSpec,
    data: Prepared,
    folder: Path,
    device: torch.device,
    weights: Path | None = None,
    execution: Execution = Execution(),  # noqa: B008
) -> RunRecord:
    """Train a run to its end, store it, and return its record. Diverging is not an error.

    Args:
        folder: the run's folder. If it holds a checkpoint, training resumes from there.
        weights: the file of pretrained weights that the network starts from.
        execution: whether to compile the step, and which memory format to use.
    """
    execution = execution.allowed_for(spec)
    trainer, history = build_trainer(spec, data, device, weights, execution), History(folder)
    if state := checkpoint.load(folder):
        trainer.load_state_dict(state["trainer"])
        history.rows = state["history"]
        print(f"Resuming {folder} after epoch {trainer.epoch}", flush=True)
    try:
        while trainer.epoch < trainer.recipe.epochs:
            start = time.perf_counter()
            terms, val_logits = trainer.run_epoch()
            history.add(trainer, terms, val_logits, time.perf_counter() - start)
            checkpoint.save(folder, {"trainer": trainer.state_dict(), "history": history.rows})
            history.save()
        outcome = _store_kept_epoch(trainer, folder)
    except Diverged as cause:
        outcome = Outcome("diverged", cause=str(cause))
    history.save()
    record = write_record(outcome, trainer, data, history, execution)
    checkpoint.delete(folder)
    return record


def _store_kept_epoch(trainer: Trainer, folder: Path) -> Outcome:
    """Write the weights of the kept epoch, and its predictions for validation and test data."""
    val_logits, test_logits = (logits.cpu() for logits in trainer.kept_logits())
    weights = {name: x.cpu().contiguous().clone() for name, x in trainer.kept["weights"].items()}
    write_bytes(folder / store.WEIGHTS, safetensors.torch.save(weights))
    val, test = trainer.val.rows, trainer.test.rows
    arrays = {"val_logits": val_logits.numpy(), "val_labels": val.labels}
    arrays |= {"test_logits": test_logits.numpy(), "test_labels": test.labels}
    if test.groups is not None:
        arrays["test_groups"] = test.groups
    write_arrays(folder / store.PREDICTIONS, **arrays, **example_images(test, test_logits.numpy()))
    # Hyperparameters are selected by this number. It does not come from `macso.metrics`, so that
    # editing a metric retrains nothing.
    val_nll = cross_entropy(val_logits.double(), trainer.val.labels.cpu()).item()
    return Outcome("finished", trainer.kept["epoch"], val_nll)
