"""The one training loop, for every loss, algorithm, data set and device.

A `Trainer` holds a run's data, network, losses and optimiser, and trains one epoch at a time. It
touches no files: `run.py` calls it, and saves the checkpoints and the results.
"""

import copy
import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor

from macso.data.batches import Batches
from macso.data.features import Tabulator
from macso.data.prepared import Prepared
from macso.data.splits import Splits
from macso.runs.folds import folds_of, splits_for
from macso.runs.spec import RunSpec
from macso.training import build
from macso.training.frozen import load_state, without_frozen
from macso.training.inference import predict
from macso.training.keep import merit
from macso.training.objective import Objective

# A network that initialises itself from data (`start_from`) gets about this many input values.
STARTING_VALUES = 2**22
MOST_ENCODED_VALUES = 2**27  # 512 MiB
# The inputs, the labels, the row indices, the augmentation's random draws, and perhaps the
# algorithm's random draws.
Batch = tuple[Tensor, ...]


class Diverged(ArithmeticError):
    """The loss or the logits are no longer finite."""


class KeptEpoch(TypedDict, total=False):
    """The best epoch so far, as a checkpoint stores it. At first it has only a `merit`."""

    merit: float
    epoch: int
    weights: dict[str, Tensor]


def _seed(
    spec: RunSpec, fold: int, epoch: int, device: torch.device
) -> tuple[torch.Generator, ...]:
    """Seed Python, NumPy and torch for an epoch, so that a checkpoint needs no random state.

    Epochs count from 1 here, and 0 stands for building the network.

    Returns:
        A generator for the batch order and the augmentation, and a generator for the algorithm. No
        network, loss or algorithm draws from the first. So all methods see the same batches under
        one seed, and their runs can be compared in pairs.
    """
    entropy = [spec.seed, epoch, spec.member] if spec.member else [spec.seed, epoch]
    if fold:
        entropy = [spec.seed, epoch, spec.member or 0, fold]
    shared, batches, algorithm = map(int, np.random.SeedSequence(entropy).generate_state(3))
    random.seed(shared)
    np.random.seed(shared)
    torch.default_generator.manual_seed(shared)
    if device.type != "cpu":  # Seeding GPUs that are not in use would take a millisecond.
        torch.manual_seed(shared)
    return torch.Generator().manual_seed(batches), torch.Generator(device).manual_seed(algorithm)


def _encoded_once(splits: Splits, network: build.Network) -> Splits:
    """Encode a small table's rows now, and take that step out of the network.

    Encoding every batch anew would take as long as the rest of a small network's step.
    """
    encode, rows = network.standardiser, sum(len(rows.labels) for rows in splits)
    if not isinstance(encode, Tabulator) or rows * encode.width > MOST_ENCODED_VALUES:
        return splits
    network.standardiser = torch.nn.Identity()
    return Splits(*map(encode.encoded, splits))


class Trainer:
    """Trains one network of a run, an epoch for each call of `run_epoch`.

    Args:
        weights: the file of pretrained weights that the network starts from.
        capturable: whether the optimiser must work inside a CUDA graph.
        channels_last: whether a built-in network uses that memory format.
        fold: which of the run's folds to train, counted from 0.

    Attributes:
        epoch: the number of finished epochs.
        forward: computes a batch's loss terms. `device.compile_step` may replace it.
        step: trains on one batch. `device.compile_step` may replace it too.
    """

    def __init__(
        self,
        spec: RunSpec,
        data: Prepared,
        device: torch.device,
        weights: Path | None = None,
        capturable: bool = False,
        channels_last: bool = True,
        fold: int = 0,
    ) -> None:
        self.spec, self.recipe, self.device, self.fold = spec, spec.recipe, device, fold
        splits = folds_of(spec, data, splits_for(spec, data))[fold]
        batch_size, num_samples = self.recipe.batch_size, len(splits.train.labels)
        # A last batch of one row is dropped, because batch norm needs two.
        self.rows_per_epoch = num_samples - 1 if num_samples % batch_size == 1 else num_samples
        self.steps_per_epoch = math.ceil(self.rows_per_epoch / batch_size)
        _seed(spec, fold, 0, device)
        self.network = build.Network(spec, data, weights, channels_last)
        splits = _encoded_once(splits, self.network)
        self.train, self.val, self.test = (Batches(rows, device) for rows in splits)
        if start_from := getattr(self.network.model, "start_from", None):
            inputs, places = splits.train.inputs, splits.train.places
            sample = inputs[places[:: 1 + num_samples * inputs[0].size // STARTING_VALUES]]
            start_from(self.network.prepare(torch.from_numpy(np.asarray(sample))))
        self.objective = Objective(
            self.network,
            spec,
            epochs=self.recipe.epochs,
            steps=self.recipe.epochs * self.steps_per_epoch,
            num_samples=num_samples,
            num_classes=len(data.classes),
        )
        self.average = self.objective.average
        self.optimizer = build.optimizer(self.objective.to(device), self.recipe, capturable)
        self.forward: Callable[..., Tensor] = self.objective
        self.step: Callable[..., Tensor] = self.plain_step
        self.epoch = 0
        self.kept = KeptEpoch(merit=-math.inf)

    @property
    def is_done(self) -> bool:
        """Return whether all epochs are trained, or the recipe's `patience` has run out."""
        since_best = self.epoch - self.kept.get("epoch", self.epoch)
        return self.epoch >= self.recipe.epochs or since_best >= (self.recipe.patience or math.inf)

    def run_epoch(self) -> tuple[list[float], Tensor]:
        """Train and validate an epoch. Return each loss term's mean, and the validation logits."""
        terms = torch.stack([self.step(*batch) for batch in self.start_epoch()]).mean(0)
        self.epoch += 1
        validated = self._network_to_validate()
        is_average = validated is not self.network
        logits = predict(validated, self.val)
        if not (terms.isfinite().all() and logits.isfinite().all()):
            raise Diverged(f"the loss or the logits were not finite in epoch {self.epoch}")
        if self.objective.hooks("observe_validation"):
            # These hooks steer the network that is trained, so they do not see the average.
            observed = predict(self.network, self.val) if is_average else logits
            self.objective.call_hooks("observe_validation", observed, self.val.labels)
        score = merit(self.recipe.keep, self.epoch, logits, self.val.labels)
        # A run that averages its weights keeps no epoch before the averaging has begun.
        if score > self.kept["merit"] and (is_average or not self.average):
            weights = copy.deepcopy(
                without_frozen(validated.model.state_dict(), validated.checksums)
            )
            self.kept = KeptEpoch(merit=score, epoch=self.epoch, weights=weights)
        return terms.tolist(), logits

    def start_epoch(self) -> Iterator[Batch]:
        """Set the seeds, the losses and the learning rate for an epoch, and return its batches."""
        for_batches, for_algorithm = _seed(self.spec, self.fold, self.epoch + 1, self.device)
        self.objective.start_epoch(self.epoch, for_algorithm)
        self._set_learning_rate(0)
        draw = getattr(self.objective.algorithm, "draw", None)
        algorithm_draws = [draw(self.rows_per_epoch, for_algorithm)] if draw else []
        batches = self._batches(for_batches, *algorithm_draws)
        return self._with_warmup(batches) if self.epoch < (self.recipe.warmup or 0) else batches

    def plain_step(self, *batch: Tensor) -> Tensor:
        """Train on one batch, and return its loss terms. Nothing here waits for the device."""
        self.optimizer.zero_grad()
        terms = self.forward(*batch)
        (terms * self.objective.weights).sum().backward()
        if max_norm := self.recipe.clip:
            parameters = [p for group in self.optimizer.param_groups for p in group["params"]]
            torch.nn.utils.clip_grad_norm_(parameters, max_norm)
        self.optimizer.step()
        if self.average:
            self.average.after_step()
        return terms.detach()

    def _set_learning_rate(self, step: int) -> None:
        """Set the learning rate for a step of this epoch, counted from 0."""
        rate = build.learning_rate(self.recipe, self.epoch)
        if self.average:
            rate = max(rate, self.average.lowest_rate() * self.recipe.lr)
        if self.recipe.warmup:
            rate *= min(1, (self.epoch + (step + 1) / self.steps_per_epoch) / self.recipe.warmup)
        # A CUDA graph reads the rate from a fixed address, so a tensor is changed in place.
        for group in self.optimizer.param_groups:
            own = rate * group["share"]
            group["lr"] = group["lr"].fill_(own) if isinstance(group["lr"], Tensor) else own

    def _batches(self, generator: torch.Generator, *extra_columns: Tensor) -> Iterator[Batch]:
        """Shuffle the training rows into batches. An extra column has a row for each sample."""
        order = torch.randperm(len(self.train), generator=generator)[: self.rows_per_epoch]
        columns = [order, self.network.transform.draw(len(order), generator), *extra_columns]
        size = self.recipe.batch_size
        on_device = [column.to(self.device).split(size) for column in columns]
        return (
            (self.train.inputs(on_host, indices), self.train.labels[indices], indices, *draws)
            for on_host, indices, *draws in zip(order.split(size), *on_device, strict=True)
        )

    def _with_warmup(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Yield the batches, and raise the learning rate before each."""
        for step, batch in enumerate(batches):
            self._set_learning_rate(step)
            yield batch

    def _network_to_validate(self) -> build.Network:
        """Update the average after an epoch. Return it if it has begun, or else the network."""
        if not self.average:
            return self.network
        batches = self._batches(torch.Generator().manual_seed(self.epoch))
        prepared = (self.network.prepare(inputs, draws) for inputs, _, _, draws in batches)
        self.average.after_epoch(self.epoch, prepared)
        return self.average.network if self.average.count else self.network

    def kept_logits(self) -> tuple[Tensor, Tensor]:
        """Load the weights of the kept epoch, and return its validation and test logits."""
        load_state(self.network.model, self.kept["weights"])
        val_logits, test_logits = predict(self.network, self.val), predict(self.network, self.test)
        if not test_logits.isfinite().all():
            raise Diverged(f"the test logits of epoch {self.kept['epoch']} were not finite")
        return val_logits, test_logits

    def state_dict(self) -> dict[str, Any]:
        """Return all that is needed to resume after the last finished epoch."""
        # An average, and the previous epoch's network, are copies with the same frozen weights.
        modules = self.objective.named_modules()
        copies = [f"{name}.model." for name, x in modules if isinstance(x, build.Network)]
        return {
            "epoch": self.epoch,
            "objective": without_frozen(
                self.objective.state_dict(), self.network.checksums, copies
            ),
            "optimizer": self.optimizer.state_dict()["state"],
            "best": self.kept,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Resume from a `state_dict`, which may come from another device or memory format."""
        self.epoch, self.kept = state["epoch"], state["best"]
        load_state(self.objective, state["objective"])
        # The parameter groups are not loaded. They hold only settings, some for this device.
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]})
        # A fused optimiser pairs values by their position in memory. So each of its moments must
        # have the same memory format as its parameter.
        for parameter, moments in self.optimizer.state.items():
            for name, moment in moments.items():
                if moment.shape == parameter.shape:
                    moments[name] = torch.empty_like(parameter).copy_(moment)
