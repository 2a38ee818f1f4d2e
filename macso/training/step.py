"""What an algorithm is handed."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from macso.system.errors import UserError

if TYPE_CHECKING:
    from macso.training.objective import Objective


class Step:
    """One batch, with the network and the method's losses.

    Attributes:
        network: from inputs to logits.
        inputs: augmented and normalised.
        indices: the rows' places in the training set.
        draws: these rows of what the algorithm's `draw` gave, if it has that.
    """

    def __init__(
        self, objective: "Objective", inputs: Tensor, labels: Tensor, indices: Tensor, draws: Tensor
    ) -> None:
        self.network: nn.Module = objective.network.model
        self.inputs, self.labels, self.indices, self.draws = inputs, labels, indices, draws
        self.penalty = labels.new_zeros((), dtype=torch.float32)  # its last value, for the log
        self._objective, self._extras = objective, objective.extras_for(inputs, indices)

    @property
    def generator(self) -> torch.Generator:
        """On the inputs' device. Draws from it leave the seeds paired across methods."""
        return self._objective.generator

    def loss(self, logits: Tensor, labels: Tensor, remember: bool = True) -> Tensor:
        """The task loss plus the weighted penalty. Unless ``remember``, they keep nothing of it."""
        losses = self._objective.losses
        if not remember:
            losses.eval()
        with torch.autocast(logits.device.type, enabled=False):
            terms = self._objective.terms(logits.float(), labels, self._extras)
        if not remember:
            losses.train()
        self.penalty = terms[-1].detach()
        return (terms * self._objective.weights).sum()

    def features(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """From one pass: the logits, and what went into the network's last linear layer."""
        seen: list[Tensor] = []
        layers = [module for module in self.network.modules() if isinstance(module, nn.Linear)]
        hooks = [
            layer.register_forward_pre_hook(lambda _, x: seen.append(x[0])) for layer in layers
        ]
        logits = self.network(inputs)
        for hook in hooks:
            hook.remove()
        if not seen:
            raise UserError("step.features needs a network that ends in a torch.nn.Linear")
        return logits, seen[-1]
