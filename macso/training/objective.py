"""Computes the number that a training step minimises.

`Objective` joins the network with a method's task loss, penalty and algorithm in one module. The
training loop optimises, compiles and saves that module.
"""

import copy
import inspect
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from macso.system.errors import UserError
from macso.training import build
from macso.training.last_layer import Call, features_of, last_linear_calls
from macso.training.step import Step

if TYPE_CHECKING:
    from macso.runs.spec import RunSpec

Extras = list[dict[str, Tensor]]  # for each loss, its arguments besides the logits and the labels


def _extra_arguments(loss: nn.Module) -> list[str]:
    """Return the names of the arguments that a loss takes besides the logits and the labels."""
    parameters = inspect.signature(loss.forward).parameters
    names = [name for name in ("indices", "features") if name in parameters]
    if getattr(loss, "needs_previous", False):
        names.append("previous")
    return names


class Objective(nn.Module):
    """Maps a batch to the task loss and the penalty. The loop minimises their weighted sum.

    Attributes:
        weights: 1 for the task loss, followed by beta if there is a penalty.
        frozen: the network of the previous epoch, if a loss needs its predictions.
    """

    generator: torch.Generator  # the algorithm's random numbers in this epoch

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
            # The labels were checked when the data was prepared, so a built-in loss need not check
            # them again. A user's algorithm, however, can make labels of its own.
            if part.built_in and (not spec.algorithm or spec.algorithm.built_in):
                loss.apply(lambda module: setattr(module, "trusted", True))
            # Planning has checked the built-in losses, in `macso.study.compatibility`. It imports
            # neither torch nor a user's code, so a user's loss can only be checked here.
            of_samples = [name for name in extras if name != "features"]
            if of_samples and not part.built_in and getattr(self.algorithm, "mixes_rows", False):
                cause = f"takes `{of_samples[0]}`, which mixed rows do not have"
                raise UserError(f"{part.target} {cause}")
        weights = [1.0, spec.beta or 0.0] if spec.penalty else [1.0]
        self.weights = nn.Buffer(torch.tensor(weights), persistent=False)
        self.half_precision = spec.recipe.precision == "bfloat16"
        self.frozen = None
        if any("previous" in names for names in self.extras):
            self.frozen = copy.deepcopy(network).requires_grad_(False)
            self.has_previous = nn.Buffer(torch.tensor(0.0))

    def start_epoch(self, epoch: int, generator: torch.Generator) -> None:
        """Switch to training mode, announce the epoch, and update the frozen network."""
        self.train()
        self.generator = generator
        self.call_hooks("set_epoch", epoch)
        if self.frozen is not None:
            self.frozen.eval().load_state_dict(self.network.state_dict())
            self.has_previous.fill_(epoch > 0)

    @property
    def warnings(self) -> list[str]:
        """Return the warnings that the losses have given so far."""
        return [text for loss in self.losses.modules() for text in getattr(loss, "warned", ())]

    def hooks(self, name: str) -> list[Any]:
        """Return every method of this name that the losses and the algorithm have."""
        owners = (*self.losses, self.algorithm)
        return [getattr(owner, name) for owner in owners if hasattr(owner, name)]

    def call_hooks(self, name: str, *arguments: object) -> None:
        """Call the method of this name on each loss or algorithm that has it."""
        for hook in self.hooks(name):
            hook(*arguments)

    def _precision(self, device: torch.device) -> AbstractContextManager[Any]:
        """Return a context in which the network runs in the recipe's precision."""
        if not self.half_precision:
            return nullcontext()
        return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)

    def extras_for(self, prepared: Tensor, indices: Tensor) -> Extras:
        """Return each loss's extra arguments, for a batch of inputs that are already prepared."""
        extra = {"indices": indices}
        if self.frozen is not None:
            extra["previous"] = self.frozen.model(prepared).float().softmax(1) * self.has_previous
        return [{name: extra[name] for name in names if name in extra} for names in self.extras]

    def recording(self) -> AbstractContextManager[list[Call]]:
        """Return a context that records the network's features, if any loss takes them."""
        is_needed = any("features" in names for names in self.extras)
        return last_linear_calls(self.network.model) if is_needed else nullcontext([])

    def with_features(self, extras: Extras, logits: Tensor, calls: list[Call]) -> Extras:
        """Add the features behind some logits to the arguments of each loss that takes them."""
        return [
            extra | {"features": features_of(logits, calls)} if "features" in names else extra
            for extra, names in zip(extras, self.extras, strict=True)
        ]

    def predictions(
        self, inputs: Tensor, indices: Tensor, draws: Tensor | None
    ) -> tuple[Tensor, Extras]:
        """Return the float32 logits of a batch of stored rows, and each loss's extra arguments."""
        prepared = self.network.prepare(inputs, draws)
        with self._precision(inputs.device), self.recording() as calls:
            logits, extras = self.network.model(prepared), self.extras_for(prepared, indices)
        return logits.float(), self.with_features(extras, logits, calls)

    def terms(self, logits: Tensor, labels: Tensor, extras: Extras) -> Tensor:
        """Return the task loss and the unweighted penalty, stacked into one vector."""
        pairs = zip(self.losses, extras, strict=True)
        return torch.stack([loss(logits, labels, **extra) for loss, extra in pairs])

    def forward(
        self, inputs: Tensor, labels: Tensor, indices: Tensor, draws: Tensor, own_draws: Any = None
    ) -> Tensor:
        """Return a batch's task loss and penalty, through the method's algorithm if there is any.

        ``draws`` are the random numbers of the augmentation, and ``own_draws`` are the algorithm's.
        """
        if self.algorithm is None:
            logits, extras = self.predictions(inputs, indices, draws)
            return self.terms(logits, labels, extras)
        prepared = self.network.prepare(inputs, draws)
        with self._precision(inputs.device), self.recording() as calls:
            total = self.algorithm(step := Step(self, prepared, labels, indices, own_draws, calls))
        if not isinstance(total, Tensor) or total.ndim or not total.requires_grad:
            raise UserError(
                f"{type(self.algorithm).__name__} must return one number with a gradient, such as "
                "step.loss(logits, step.labels)"
            )
        if len(self.losses) == 1:
            return total.float()[None]
        # The log shows two terms. The penalty is detached, so the first term carries all gradients.
        return torch.stack([total - self.weights[1] * step.penalty, step.penalty])
