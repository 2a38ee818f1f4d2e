"""Keeps frozen pretrained weights out of what a run stores.

Such a weight is in the pretrained file already. A stored state holds only its checksum, under its
name followed by `.sha256`. Loading takes the weight from the newly built network, and checks it.
"""

import copy
import hashlib
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn

from macso.system.errors import UserError

SUFFIX = ".sha256"
State = dict[str, Tensor]


def _checksum(weight: Tensor) -> bytes:
    return hashlib.sha256(weight.detach().float().cpu().contiguous().numpy().data).digest()


def frozen_checksums(model: nn.Module, pretrained: Path | None) -> dict[str, bytes]:
    """Return the checksum of each frozen parameter that equals a tensor of the pretrained file.

    Tensors are matched by content, because libraries rename them. A frozen parameter that was drawn
    at random, or resized for other images, matches none, and so is stored like any other.
    """
    frozen = {name: p for name, p in model.named_parameters() if not p.requires_grad}
    if not (pretrained and frozen):
        return {}
    with safe_open(pretrained, "pt") as file:
        in_file = {_checksum(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
    checksums = {name: _checksum(parameter) for name, parameter in frozen.items()}
    return {name: checksum for name, checksum in checksums.items() if checksum in in_file}


def without_frozen(
    state: State, checksums: dict[str, bytes], prefixes: Iterable[str] = ("",)
) -> State:
    """Replace a state's frozen weights by their checksums in place, and return the state.

    ``prefixes`` start the names of each copy of the model that the state holds.
    """
    for prefix in prefixes:
        for name, checksum in checksums.items():
            del state[prefix + name]
            state[prefix + name + SUFFIX] = torch.tensor(list(checksum), dtype=torch.uint8)
    return state


def load_state(module: nn.Module, stored: State) -> None:
    """Load a state, with or without its frozen weights, into a module built from the same file."""
    present, state = module.state_dict(), copy.copy(stored)
    for key in [key for key in stored if key.endswith(SUFFIX)]:
        if (name := key.removesuffix(SUFFIX)) in present:
            if bytes(state.pop(key).tolist()) != _checksum(present[name]):
                raise UserError(
                    f"the pretrained weights have changed since this run was trained ({name} "
                    "differs), and the run does not store them. Put the earlier file back, or "
                    "delete the run's folder to train it again."
                )
            state[name] = present[name]
    module.load_state_dict(state)
