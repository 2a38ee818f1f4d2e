"""The one training loop, for every loss, algorithm, data set and device."""

import copy
import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from macso.data.batches import Batches
from macso.training import build
from macso.training.inference import predict
from macso.training.keep import merit
from macso.training.objective import Objective

if TYPE_CHECKING:
    from macso.data.prepared import Prepared
    from macso.runs.spec import RunSpec

STARTING_VALUES = 2**22  # of the training inputs, for a network that starts from some
Batch = tuple[Tensor, ...]  # inputs, labels, indices, augmentation draws; perhaps the algorithm's


class Diverged(ArithmeticError):
    pass


def _seed(spec: "RunSpec", stage: int, device: torch.device) -> tuple[torch.Generator, ...]:
    """Set every random state from the run and the stage, so that a checkpoint needs to hold none.

    Returns a generator for the batch order and the augmentation, and one for the algorithm. No
    network, loss or algorithm can disturb the first, so a seed's runs are paired across methods.
    """
    entropy = [spec.seed, stage, spec.member] if spec.member else [spec.seed, stage]
    first, second, third = map(int, np.random.SeedSequence(entropy).generate_state(3))
    random.seed(first)
    np.random.seed(first)
    torch.manual_seed(first)
    return torch.Generator().manual_seed(second), torch.Generator(device).manual_seed(third)


class Trainer:
    def __init__(
        self,
        spec: "RunSpec",
        data: "Prepared",
        device: torch.device,
        weights: Path | None = None,
        capturable: bool = False,
        channels_last: bool = True,
    ) -> None:
        self.spec, self.recipe, self.device = spec, spec.recipe, device
        self.train, self.val, self.test = (
            Batches(rows, device) for rows in build.splits_for(spec, data)
        )
        size, count = self.recipe.batch_size, len(self.train)
        self.rows_an_epoch = count - 1 if count % size == 1 else count  # batch norm needs two rows
        self.steps_an_epoch = math.ceil(self.rows_an_epoch / size)
        _seed(spec, 0, device)
        self.network = build.Network(spec, data, weights, channels_last)
        if start_from := getattr(self.network.model, "start_from", None):
            inputs, places = self.train.rows.inputs, self.train.rows.places
            some = inputs[places[:: 1 + count * inputs[0].size // STARTING_VALUES]]
            start_from(self.network.prepare(torch.from_numpy(np.asarray(some))))
        self.objective = Objective(
            self.network,
            spec,
            epochs=self.recipe.epochs,
            steps=self.recipe.epochs * self.steps_an_epoch,
            num_samples=count,
            num_classes=len(data.classes),
        )
        self.average = self.objective.average
        self.optimizer = build.optimizer(self.objective.to(device), self.recipe, capturable)
        self.forward: Callable[..., Tensor] = self.objective  # these two may be compiled
        self.step: Callable[..., Tensor] = self.plain_step
        self.epoch = 0  # those finished
        self.kept: dict[str, Any] = {"merit": -math.inf}

    def plain_step(self, *batch: Tensor) -> Tensor:
        """Nothing here reads from the device."""
        self.optimizer.zero_grad()
        terms = self.forward(*batch)
        (terms * self.objective.weights).sum().backward()
        if self.recipe.clip:
            torch.nn.utils.clip_grad_norm_(
                self.optimizer.param_groups[0]["params"], self.recipe.clip
            )
        self.optimizer.step()
        if self.average:
            self.average.after_step()
        return terms.detach()

    def _set_rate(self, step: int) -> None:
        """For a step of this epoch, counted from 0."""
        rate, group = build.learning_rate(self.recipe, self.epoch), self.optimizer.param_groups[0]
        if self.average:
            rate = max(rate, self.average.lowest_rate() * self.recipe.lr)
        if self.recipe.warmup:
            rate *= min(1, (self.epoch + (step + 1) / self.steps_an_epoch) / self.recipe.warmup)
        group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate

    def _batches(self, generator: torch.Generator, *more: Tensor) -> Iterator[Batch]:
        """``more`` have a row for each of the epoch's samples."""
        order = torch.randperm(len(self.train), generator=generator)[: self.rows_an_epoch]
        columns = [order, self.network.transform.draw(len(order), generator), *more]
        size = self.recipe.batch_size
        on_device = [column.to(self.device).split(size) for column in columns]
        return (
            (self.train.inputs(on_host, indices), self.train.labels[indices], indices, *draws)
            for on_host, indices, *draws in zip(order.split(size), *on_device, strict=True)
        )

    def start_epoch(self) -> Iterator[Batch]:
        for_batches, for_algorithm = _seed(self.spec, self.epoch + 1, self.device)
        self.objective.start_epoch(self.epoch, for_algorithm)
        self._set_rate(0)
        draw = getattr(self.objective.algorithm, "draw", None)
        more = [draw(self.rows_an_epoch, for_algorithm)] if draw else []
        batches = self._batches(for_batches, *more)
        return self._warming_up(batches) if self.epoch < (self.recipe.warmup or 0) else batches

    def _warming_up(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for step, batch in enumerate(batches):
            self._set_rate(step)
            yield batch

    def _judged(self) -> build.Network:
        """The network that stands for the run, now that an epoch has ended."""
        if not self.average:
            return self.network
        batches = self._batches(torch.Generator().manual_seed(self.epoch))
        inputs = (self.network.prepare(inputs, draws) for inputs, _, _, draws in batches)
        self.average.after_epoch(self.epoch, inputs)
        return self.average.network if self.average.count else self.network

    def run_epoch(self) -> tuple[list[float], Tensor]:
        """Returns the mean of each loss term, and the validation logits."""
        terms = torch.stack([self.step(*batch) for batch in self.start_epoch()]).mean(0)
        self.epoch += 1
        judged = self._judged()
        logits = predict(judged, self.val)
        if not (terms.isfinite().all() and logits.isfinite().all()):
            raise Diverged(f"the loss or the logits were not finite in epoch {self.epoch}")
        if self.objective.hooks("observe_validation"):  # these steer the network that is trained
            seen = logits if judged is self.network else predict(self.network, self.val)
            self.objective.call_hooks("observe_validation", seen, self.val.labels)
        found = merit(self.recipe.keep, self.epoch, logits, self.val.labels)
        awaits_average = self.average and judged is self.network
        if found > self.kept["merit"] and not awaits_average:
            weights = copy.deepcopy(judged.model.state_dict())
            self.kept = {"merit": found, "epoch": self.epoch, "weights": weights}
        return terms.tolist(), logits

    def kept_logits(self) -> tuple[Tensor, Tensor]:
        """Go back to the kept epoch; predict validation and test."""
        self.network.model.load_state_dict(self.kept["weights"])
        logits = predict(self.network, self.val), predict(self.network, self.test)
        if not logits[1].isfinite().all():
            raise Diverged(f"the test logits of epoch {self.kept['epoch']} were not finite")
        return logits

    def state_dict(self) -> dict[str, Any]:
        return {
            "epoch": self.epoch,
            "objective": self.objective.state_dict(),
            "optimizer": self.optimizer.state_dict()["state"],
            "best": self.kept,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epoch, self.kept = state["epoch"], state["best"]
        if "accuracy" in self.kept:  # a checkpoint of the first release
            self.kept["merit"] = self.kept.pop("accuracy")
        self.objective.load_state_dict(state["objective"])
        # The groups stay: they hold only settings, some of which depend on the device.
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]})
        # The run may have begun in another memory format, and fused steps go by place in memory.
        for parameter, moments in self.optimizer.state.items():
            for name, moment in moments.items():
                if moment.shape == parameter.shape:
                    moments[name] = torch.empty_like(parameter).copy_(moment)
