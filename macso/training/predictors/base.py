"""What predictors are given, and how one is joined to its network."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from macso.data.batches import Batches
from macso.training.inference import in_batches


class Rows:
    """The training or validation rows. Iterating gives batches of stored inputs and labels."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self._batches)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for indices, inputs in in_batches(self._batches):
            yield inputs, self._batches.labels[indices]


class Trained(nn.Module):
    """One trained network, which maps stored inputs to logits.

    Attributes:
        prepare: turns stored inputs into the model's input, such as normalised images.
        model: the classifier itself.
    """

    def __init__(self, prepare: nn.Module, model: nn.Module) -> None:
        super().__init__()
        self.prepare, self.model = prepare, model

    def forward(self, inputs: Tensor) -> Tensor:
        return self.model(self.prepare(inputs)).float()


class Predicting(nn.Module):
    """A network with its fitted predictor, which together map stored inputs to logits."""

    def __init__(self, network: Trained, predictor: nn.Module) -> None:
        super().__init__()
        self.network, self.predictor = network, predictor

    def forward(self, inputs: Tensor) -> Tensor:
        return self.predictor(self.network, inputs)


def mean_prediction(logits: Sequence[Tensor]) -> Tensor:
    """Return logits whose softmax is the mean of the probabilities of several passes."""
    log_probs = torch.stack([values.log_softmax(1) for values in logits])
    return log_probs.logsumexp(0).log_softmax(1)
