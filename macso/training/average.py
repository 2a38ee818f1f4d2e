"""Averages of a network's weights. The average is what is validated, kept and tested."""

import copy
from collections.abc import Iterable
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from macso.losses.base import in_range


class Average(nn.Module):
    """It exists once ``count`` is above 0."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).requires_grad_(False)
        self._sources = (network,)  # in a tuple, so that its weights are not saved twice
        self.count = nn.Buffer(torch.tensor(0.0))

    @cached_property
    def _pairs(self) -> list[tuple[Tensor, Tensor]]:
        """Weights, and buffers such as batch norm's. A tensor with two names counts once."""
        ours, theirs = (
            n.get_submodule("model").state_dict() for n in (self.network, *self._sources)
        )
        names = {
            (x.data_ptr(), x.numel()): name for name, x in ours.items() if x.is_floating_point()
        }
        return [(ours[name], theirs[name]) for name in names.values()]

    def include(self, least_weight: float = 0) -> None:
        self.count.add_(1)
        weight = self.count.reciprocal().clamp_min(least_weight)
        for average, present in self._pairs:
            average.lerp_(present, weight)

    def lowest_rate(self) -> float:
        """As a share of the recipe's first."""
        return 0

    def after_step(self) -> None:
        pass

    def after_epoch(self, epochs_done: int, inputs: Iterable[Tensor]) -> None:
        pass


class EMA(Average):
    """An exponential moving average, over about ``horizon`` of all the steps.

    Until that many have passed it is their plain mean, so the initial weights do not linger.
    """

    def __init__(self, network: nn.Module, steps: int, horizon: float = 0.1) -> None:
        super().__init__(network)
        self.weight = 1 / max(1, in_range("horizon", horizon, 0, 1) * steps)

    def after_step(self) -> None:
        self.include(self.weight)


class SWA(Average):
    """The mean of the weights at the ends of the epochs after ``start`` (Izmailov et al., 2018).

    The learning rate never falls below ``rate`` times its first value, or there would be little to
    average. Batch norm's statistics are measured anew, by a pass over the training data.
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
