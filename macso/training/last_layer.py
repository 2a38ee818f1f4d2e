"""Records the features of a network, which are the input of its last linear layer."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from torch import Tensor, nn

from macso.system.errors import UserError


class Call(NamedTuple):
    """One call of a linear layer."""

    layer: nn.Linear
    inputs: Tensor
    outputs: Tensor


@contextmanager
def last_linear_calls(model: nn.Module) -> Iterator[list[Call]]:
    """Yield a list that gains the last call of a linear layer in each forward pass of the model."""
    calls: list[Call] = []
    latest: list[Call] = []

    def note(layer: nn.Linear, arguments: tuple[Tensor, ...], outputs: Tensor) -> None:
        latest[:] = [Call(layer, arguments[0], outputs)]

    def end_pass(*_: object) -> None:
        calls.extend(latest)
        latest.clear()

    with ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(note))
        hooks.enter_context(model.register_forward_hook(end_pass))
        yield calls


def features_of(logits: Tensor, calls: list[Call]) -> Tensor:
    """Return the features of the pass that gave these logits, which may be a slice of its rows."""
    for _, features, outputs in reversed(calls):
        if logits._base is outputs and logits.shape[1:] == outputs.shape[1:]:
            start = logits.storage_offset() // outputs.stride(0)
            return features[start : start + len(logits)].float()
        if logits is outputs:
            return features.float()
    # The logits may have been scaled or converted since the last linear layer.
    if calls and len(calls[-1].inputs) == len(logits):
        return calls[-1].inputs.float()
    raise UserError("`features` needs logits that come from a torch.nn.Linear of the network")
