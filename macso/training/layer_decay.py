"""Gives the early layers of a pretrained network lower learning rates (Clark et al., 2020)."""

from typing import Any

from torch import nn

from macso.system.errors import UserError


def _layer_numbers(model: Any) -> dict[str, int]:
    """Return the layer of each parameter, by its name. The input's layer is 0."""
    if hasattr(model, "layer_numbers"):
        return dict(model.layer_numbers())
    if not hasattr(model, "group_matcher"):
        raise UserError("layer_decay does not apply, since this network does not name its layers")
    from timm.models import group_parameters

    return dict(group_parameters(model, model.group_matcher(coarse=False), reverse=True))


def rate_shares(model: nn.Module, decay: float) -> dict[nn.Parameter, float]:
    """Return each parameter's share of the learning rate.

    The last layer's share is 1. Each earlier layer's share is ``decay`` times the next layer's.
    """
    numbers = _layer_numbers(model)
    last = max(numbers.values())
    return {p: decay ** (last - numbers[name]) for name, p in model.named_parameters()}
