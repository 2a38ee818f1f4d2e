"""The one training loop, for every loss, data set and device."""

import copy
import inspect
import math
import random
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from macso.data.batches import Batches
from macso.data.splits import split
from macso.training import build
from macso.training.inference import predict
from macso.training.keep import merit

if TYPE_CHECKING:
    from macso.data.prepared import Prepared
    from macso.runs.spec import RunSpec

Batch = tuple[Tensor, Tensor, Tensor, Tensor]  # inputs, labels, indices, augmentation draws


class Diverged(ArithmeticError):
    pass


def _extra_arguments(loss: nn.Module) -> list[str]:
    """What a loss takes besides the logits and the labels."""
    names = []
    if "indices" in inspect.signature(loss.forward).parameters:
        names.append("indices")
    if getattr(loss, "needs_previous", False):
        names.append("previous")
    return names


class Objective(nn.Module):
    """From a batch to the task loss and the weighted penalty, whose sum is minimised."""

    def __init__(self, network: nn.Module, spec: "RunSpec", **context: int) -> None:
        super().__init__()
        parts = spec.parts[1:]
        self.network = network
        self.losses = nn.ModuleList(build.instantiate(part, **context) for part in parts)
        for part, loss in zip(parts, self.losses, strict=True):
            if part.built_in:  # its labels were checked when the data was prepared
                loss.apply(lambda module: setattr(module, "trusted", True))
        weights = [1.0, spec.beta or 0.0] if spec.penalty else [1.0]
        self.weights = nn.Buffer(torch.tensor(weights), persistent=False)
        self.half_precision = spec.recipe.precision == "bfloat16"
        self.extras = [_extra_arguments(loss) for loss in self.losses]
        self.frozen = None
        if any("previous" in names for names in self.extras):
            self.frozen = copy.deepcopy(network).requires_grad_(False)
            self.has_previous = nn.Buffer(torch.tensor(0.0))

    def start_epoch(self, epoch: int) -> None:
        self.train()
        self.call_hooks("set_epoch", epoch)
        if self.frozen is not None:
            self.frozen.eval().load_state_dict(self.network.state_dict())
            self.has_previous.fill_(epoch > 0)

    def call_hooks(self, name: str, *arguments: object) -> None:
        for loss in self.losses:
            if hook := getattr(loss, name, None):
                hook(*arguments)

    def predictions(
        self, inputs: Tensor, indices: Tensor, draws: Tensor | None
    ) -> tuple[Tensor, list[dict[str, Tensor]]]:
        """The logits, and what each loss takes besides them and the labels."""
        extra = {"indices": indices}
        autocast = (
            torch.autocast(inputs.device.type, torch.bfloat16, cache_enabled=False)
            if self.half_precision
            else nullcontext()
        )
        with autocast:
            logits = self.network(inputs, draws)
            if self.frozen is not None:
                extra["previous"] = self.frozen(inputs, draws).softmax(1) * self.has_previous
        return logits, [{name: extra[name] for name in names} for names in self.extras]

    def forward(self, inputs: Tensor, labels: Tensor, indices: Tensor, draws: Tensor) -> Tensor:
        logits, extras = self.predictions(inputs, indices, draws)
        pairs = zip(self.losses, extras, strict=True)
        return torch.stack([loss(logits, labels, **extra) for loss, extra in pairs])


def _seed(seed: int, stage: int) -> torch.Generator:
    """Set every random state from these two numbers, so that a checkpoint needs to hold none.

    The batch order and the augmentation have a generator of their own. No network or loss can
    disturb them, so the runs of one seed are paired across methods.
    """
    first, second = map(int, np.random.SeedSequence([seed, stage]).generate_state(2))
    random.seed(first)
    np.random.seed(first)
    torch.manual_seed(first)
    return torch.Generator().manual_seed(second)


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
        self.recipe, self.seed, self.device = spec.recipe, spec.seed, device
        splits = split(data, self.seed, self.recipe.train_size, self.recipe.val_share)
        self.train, self.val, self.test = (Batches(rows, device) for rows in splits)
        _seed(self.seed, 0)
        self.network = build.Network(spec, data, weights, channels_last)
        sizes = {"num_samples": len(self.train), "num_classes": len(data.classes)}
        self.objective = Objective(self.network, spec, epochs=self.recipe.epochs, **sizes)
        self.optimizer = build.optimizer(self.objective.to(device), self.recipe, capturable)
        self.forward: Callable[..., Tensor] = self.objective  # these two may be compiled
        self.step: Callable[..., Tensor] = self.plain_step
        self.epoch = 0  # those finished
        self.best: dict[str, Any] = {"merit": -math.inf}

    def plain_step(self, *batch: Tensor) -> Tensor:
        """Nothing here reads from the device."""
        self.optimizer.zero_grad()
        terms = self.forward(*batch)
        (terms * self.objective.weights).sum().backward()
        self.optimizer.step()
        return terms.detach()

    def start_epoch(self) -> Iterator[Batch]:
        generator = _seed(self.seed, self.epoch + 1)
        self.objective.start_epoch(self.epoch)
        rate, group = build.learning_rate(self.recipe, self.epoch), self.optimizer.param_groups[0]
        group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate
        size, count = self.recipe.batch_size, len(self.train)
        order = torch.randperm(count, generator=generator)
        if count % size == 1:  # batch norm cannot take a last batch of one
            order = order[:-1]
        draws = self.network.transform.draw(len(order), generator).to(self.device)
        columns = order.split(size), order.to(self.device).split(size), draws.split(size)
        return (
            (self.train.inputs(on_host, indices), self.train.labels[indices], indices, drawn)
            for on_host, indices, drawn in zip(*columns, strict=True)
        )

    def run_epoch(self) -> tuple[list[float], Tensor]:
        """Returns the mean of each loss term, and the validation logits."""
        terms = torch.stack([self.step(*batch) for batch in self.start_epoch()]).mean(0)
        logits = predict(self.network, self.val)
        self.epoch += 1
        if not (terms.isfinite().all() and logits.isfinite().all()):
            raise Diverged(f"the loss or the logits were not finite in epoch {self.epoch}")
        self.objective.call_hooks("observe_validation", logits, self.val.labels)
        found = merit(self.recipe.keep, self.epoch, logits, self.val.labels)
        if found > self.best["merit"]:
            weights = copy.deepcopy(self.network.model.state_dict())
            self.best = {"merit": found, "epoch": self.epoch, "weights": weights}
        return terms.tolist(), logits

    def best_logits(self) -> tuple[Tensor, Tensor]:
        """Go back to the kept epoch; predict validation and test."""
        self.network.model.load_state_dict(self.best["weights"])
        logits = predict(self.network, self.val), predict(self.network, self.test)
        if not logits[1].isfinite().all():
            raise Diverged(f"the test logits of epoch {self.best['epoch']} were not finite")
        return logits

    def state_dict(self) -> dict[str, Any]:
        return {
            "epoch": self.epoch,
            "objective": self.objective.state_dict(),
            "optimizer": self.optimizer.state_dict()["state"],
            "best": self.best,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epoch, self.best = state["epoch"], state["best"]
        if "accuracy" in self.best:  # a checkpoint of the first release
            self.best["merit"] = self.best.pop("accuracy")
        self.objective.load_state_dict(state["objective"])
        # The groups stay: they hold only settings, some of which depend on the device.
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]})
        # The run may have begun in another memory format, and fused steps go by place in memory.
        for parameter, moments in self.optimizer.state.items():
            for name, moment in moments.items():
                if moment.shape == parameter.shape:
                    moments[name] = torch.empty_like(parameter).copy_(moment)
