"""The `Step` object, through which an algorithm such as Mixup or SAM sees a training batch."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from macso.system.errors import UserError
from macso.training.last_layer import Call, last_linear_calls

if TYPE_CHECKING:
    from macso.training.objective import Objective


class Step:
    """One batch, with the network and the method's losses.

    An algorithm is called with a step, and returns the number to minimise. Plain training would
    return ``step.loss(step.network(step.inputs), step.labels)``.

    Attributes:
        network: the model, which maps inputs to logits.
        inputs: the batch's inputs, already augmented and normalised.
        labels: the batch's class indices.
        indices: the index of each row in the training set.
        draws: this batch's rows of what the algorithm's `draw` method returned, if it has one.
        penalty: the penalty in the last call of `loss`, which is logged.
    """

    def __init__(
        self,
        objective: "Objective",
        inputs: Tensor,
        labels: Tensor,
        indices: Tensor,
        draws: Tensor,
        calls: list[Call],
    ) -> None:
        self.network: nn.Module = objective.network.model
        self.inputs, self.labels, self.indices, self.draws = inputs, labels, indices, draws
        self.penalty = labels.new_zeros((), dtype=torch.float32)
        self._objective, self._extras = objective, objective.extras_for(inputs, indices)
        self._calls = calls

    @property
    def generator(self) -> torch.Generator:
        """Return the algorithm's random generator, which is on the inputs' device.

        Drawing from it changes no other random number, so methods stay comparable seed by seed.
        """
        return self._objective.generator

    def loss(self, logits: Tensor, labels: Tensor, remember: bool = True) -> Tensor:
        """Return the task loss plus the weighted penalty.

        Some losses remember each sample's prediction. ``remember=False`` prevents that.
        """
        losses = self._objective.losses
        if not remember:
            losses.eval()
        with torch.autocast(logits.device.type, enabled=False):
            extras = self._objective.with_features(self._extras, logits, self._calls)
            terms = self._objective.terms(logits.float(), labels, extras)
        if not remember:
            losses.train()
        self.penalty = terms[-1].detach()
        return (terms * self._objective.weights).sum()

    def features(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the input of the last linear layer, from one forward pass."""
        with last_linear_calls(self.network) as calls:
            logits = self.network(inputs)
        if not calls:
            raise UserError("step.features needs a network that ends in a torch.nn.Linear")
        return logits, calls[-1].inputs
