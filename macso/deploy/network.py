"""Builds an exported model's networks from its manifest, and loads their weights.

Only macso's own builders are called, unless the user says that they trust the folder's code.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from macso.config.parts import BUILT_IN, TIMM
from macso.data.batches import Transform
from macso.data.features import Standardiser, Tabulator
from macso.deploy.manifest import CODE, WEIGHTS, Manifest
from macso.runs.spec import Part
from macso.system.errors import UserError
from macso.system.user_code import make_importable, user_errors_of
from macso.training.build import for_folds, instantiate
from macso.training.shift import Ensemble

PREPARATIONS = {kind.__name__: kind for kind in (Transform, Standardiser, Tabulator)}
TRUSTED = {target for target, _ in BUILT_IN["model"].values()} | {TIMM}
# Settings that begin with these words would make timm read other files, or download them.
LOADING_SETTINGS = ("weights", "pretrained", "checkpoint_path", "cache_dir")


class _Contiguous(nn.Module):
    """Gives a user's network contiguous inputs, which operations such as `view` need."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return inputs.contiguous()


def _check_trust(part: Part, folder: Path, trust_code: bool) -> None:
    """Refuse a network that would run untrusted code, or load anything from outside the folder."""
    if part.target not in TRUSTED:
        if not trust_code:
            raise UserError(
                f"loading this model runs {part.target}, which lies in {folder / CODE}. If you "
                "trust that code, pass trust_code=True, or --trust-code."
            )
    elif "backbone" in part.settings:
        import timm

        loading = [name for name in part.settings if name.startswith(LOADING_SETTINGS)]
        if loading or not timm.is_model(part.settings["backbone"]):
            raise UserError(f"{folder} names a network that would load something from elsewhere")


@contextmanager
def _own_code(part: Part, folder: Path) -> Iterator[None]:
    """Import from the folder's code, even if modules of the same names are already imported."""
    if part.target in TRUSTED:
        yield
        return
    code = folder.absolute() / CODE
    packages = {path.stem for path in code.glob("*")}
    clashing = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    set_aside = {name: sys.modules.pop(name) for name in clashing}
    sys.path[:] = [entry for entry in sys.path if entry != str(code)]
    make_importable([code])  # puts the folder first in sys.path
    invalidate_caches()
    try:
        yield
    finally:
        sys.modules.update(set_aside)


def build(manifest: Manifest, folder: Path, trust_code: bool) -> nn.Module:
    """Return the module that maps stored rows, or an encoder's features, to logits."""
    part = manifest.network
    _check_trust(part, folder, trust_code)
    tensors = safetensors.torch.load_file(folder / WEIGHTS)
    classes, embeddings = len(manifest.classes), tensors.pop("embeddings", None)
    context: dict[str, Any] = {
        "num_classes": classes,
        "embeddings": embeddings,
        "weights": None,
        **part.sizes,
    }
    context |= {} if part.dropout is None else {"dropout": part.dropout}
    with _own_code(part, folder), user_errors_of(part.target), torch.random.fork_rng([]):
        models = (instantiate(part, **context) for _ in range(manifest.members))
        members = Ensemble(for_folds(model, part.folds) for model in models)
    members.load_state_dict(tensors)
    preparation = PREPARATIONS[manifest.preparation.kind](**manifest.preparation.settings)
    if part.built_in:  # built-in networks were trained with this memory format
        return nn.Sequential(preparation, members.to(memory_format=torch.channels_last)).eval()
    return nn.Sequential(preparation, _Contiguous(), members).eval()
