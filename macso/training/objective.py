"""What a step minimises: the method's losses, through its algorithm if it has one."""

import copy
import inspect
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from macso.system.errors import UserError
from macso.training import build
from macso.training.step import Step

if TYPE_CHECKING:
    from macso.runs.spec import RunSpec

Extras = list[dict[str, Tensor]]  # what each loss takes besides the logits and the labels


def _extra_arguments(loss: nn.Module) -> list[str]:
    names = []
    if "indices" in inspect.signature(loss.forward).parameters:
        names.append("indices")
    if getattr(loss, "needs_previous", False):
        names.append("previous")
    return names


class Objective(nn.Module):
    """From a batch to the task loss and the penalty, whose weighted sum is minimised."""

    generator: torch.Generator  # the algorithm's, for this epoch

    def __init__(self, network: build.Network, spec: "RunSpec", **context: int) -> None:
        super().__init__()
        self.network = network
        self.losses = nn.ModuleList(build.instantiate(part, **context) for part in spec.losses)
        self.algorithm: Any = spec.algorithm and build.instantiate(spec.algorithm, **context)
        self.average: Any = spec.average and build.instantiate(
            spec.average, network=network, **context
        )
        self.extras = [_extra_arguments(loss) for loss in self.losses]
        for part, loss, extras in zip(spec.losses, self.losses, self.extras, strict=True):
            # Labels were checked when the data was prepared, but a user's algorithm can make some.
            if part.built_in and (not spec.algorithm or spec.algorithm.built_in):
                loss.apply(lambda module: setattr(module, "trusted", True))
            if extras and not part.built_in and getattr(self.algorithm, "mixes_rows", False):
                raise UserError(f"{part.target} takes `{extras[0]}`, which a mixed row has not")
        weights = [1.0, spec.beta or 0.0] if spec.penalty else [1.0]
        self.weights = nn.Buffer(torch.tensor(weights), persistent=False)
        self.half_precision = spec.recipe.precision == "bfloat16"
        self.frozen = None
        if any("previous" in names for names in self.extras):
            self.frozen = copy.deepcopy(network).requires_grad_(False)
            self.has_previous = nn.Buffer(torch.tensor(0.0))

    def start_epoch(self, epoch: int, generator: torch.Generator) -> None:
        self.train()
        self.generator = generator
        self.call_hooks("set_epoch", epoch)
        if self.frozen is not None:
            self.frozen.eval().load_state_dict(self.network.state_dict())
            self.has_previous.fill_(epoch > 0)

    def hooks(self, name: str) -> list[Any]:
        owners = (*self.losses, self.algorithm)
        return [getattr(owner, name) for owner in owners if hasattr(owner, name)]

    def call_hooks(self, name: str, *arguments: object) -> None:
        for hook in self.hooks(name):
            hook(*arguments)

    def _precision(self, device: torch.device) -> AbstractContextManager[Any]:
        if not self.half_precision:
            return nullcontext()
        return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)

    def extras_for(self, prepared: Tensor, indices: Tensor) -> Extras:
        extra = {"indices": indices}
        if self.frozen is not None:
            extra["previous"] = self.frozen.model(prepared).float().softmax(1) * self.has_previous
        return [{name: extra[name] for name in names} for names in self.extras]

    def predictions(
        self, inputs: Tensor, indices: Tensor, draws: Tensor | None
    ) -> tuple[Tensor, Extras]:
        prepared = self.network.prepare(inputs, draws)
        with self._precision(inputs.device):
            return self.network.model(prepared).float(), self.extras_for(prepared, indices)

    def terms(self, logits: Tensor, labels: Tensor, extras: Extras) -> Tensor:
        pairs = zip(self.losses, extras, strict=True)
        return torch.stack([loss(logits, labels, **extra) for loss, extra in pairs])

    def forward(
        self, inputs: Tensor, labels: Tensor, indices: Tensor, draws: Tensor, own_draws: Any = None
    ) -> Tensor:
        if self.algorithm is None:
            logits, extras = self.predictions(inputs, indices, draws)
            return self.terms(logits, labels, extras)
        prepared = self.network.prepare(inputs, draws)
        with self._precision(inputs.device):
            total = self.algorithm(step := Step(self, prepared, labels, indices, own_draws))
        if not isinstance(total, Tensor) or total.ndim or not total.requires_grad:
            raise UserError(
                f"{type(self.algorithm).__name__} must return one number with a gradient, such as "
                "step.loss(logits, step.labels)"
            )
        if len(self.losses) == 1:
            return total.float()[None]
        # As two terms for the log. The whole gradient goes through the first.
        return torch.stack([total - self.weights[1] * step.penalty, step.penalty])
