"""Averages of a network's weights over the course of training: EMA and SWA.

A run with an average trains its network as usual, but validates, keeps and tests the average.
"""

import copy
from collections.abc import Iterable
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from macso.losses.base import in_range


class Average(nn.Module):
    """The base class of the averages. A subclass decides when to call `include`.

    Attributes:
        network: a copy of the trained network, which holds the averaged weights.
        count: how many times weights have been included. While it is 0, there is no average yet.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).requires_grad_(False)
        # A tuple is not a submodule, so a checkpoint does not hold the trained weights twice.
        self._trained = (network,)
        self.count = nn.Buffer(torch.tensor(0.0))

    @cached_property
    def _pairs(self) -> list[tuple[Tensor, Tensor]]:
        """Return each averaged tensor with the trained tensor that it follows.

        Buffers such as batch norm's are averaged too. A tensor with two names is listed once.
        """
        averaged = self.network.get_submodule("model").state_dict()
        trained = self._trained[0].get_submodule("model").state_dict()
        name_at = {(x.data_ptr(), x.numel()): name for name, x in averaged.items()}
        pairs = [(averaged[name], trained[name]) for name in name_at.values()]
        return [(average, present) for average, present in pairs if average.is_floating_point()]

    def include(self, min_weight: float = 0) -> None:
        """Add the present weights to a running mean, with a share of at least ``min_weight``."""
        self.count.add_(1)
        weight = self.count.reciprocal().clamp_min(min_weight)
        for average, present in self._pairs:
            average.lerp_(present, weight)

    def lowest_rate(self) -> float:
        """Return the lowest learning rate to train with, as a share of the recipe's `lr`."""
        return 0

    def after_step(self) -> None:
        """Update the average after a step of the optimiser. The base class does nothing."""

    def after_epoch(self, epochs_done: int, inputs: Iterable[Tensor]) -> None:
        """Update the average after an epoch. ``inputs`` yields batches of the training inputs."""


class EMA(Average):
    """An exponential moving average, which spans about the share ``horizon`` of all steps.

    Until that many steps have passed it is their plain mean, so the initial weights do not linger.
    """

    def __init__(self, network: nn.Module, steps: int, horizon: float = 0.1) -> None:
        super().__init__(network)
        self.weight = 1 / max(1, in_range("horizon", horizon, 0, 1) * steps)

    def after_step(self) -> None:
        self.include(self.weight)


class SWA(Average):
    """Stochastic weight averaging (Izmailov et al., 2018).

    Once the share ``start`` of the epochs has passed, the weights at the end of each further epoch
    are averaged. The learning rate never falls below ``rate`` times its first value, or these
    weights would hardly differ. A pass over the training data recomputes batch norm's statistics.
    """

    def __init__(
        self, network: nn.Module, epochs: int, start: float = 0.6, rate: float = 0.5
    ) -> None:
        super().__init__(network)
        self.epochs_before = min(round(in_range("start", start, 0, 1) * epochs), epochs - 1)
        self.rate = in_range("rate", rate, 0, 1)

    def lowest_rate(self) -> float:
        return self.rate

    def after_epoch(self, epochs_done: int, inputs: Iterable[Tensor]) -> None:
        if epochs_done > self.epochs_before:
            self.include()
            update_bn(inputs, self.network.get_submodule("model"))
