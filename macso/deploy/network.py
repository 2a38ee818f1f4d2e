"""An exported model's networks, built from its manifest. Only known builders are ever called."""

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
from macso.system.user_code import blaming, make_importable
from macso.training.build import instantiate
from macso.training.shift import Ensemble

PREPARATIONS: dict[str, Any] = {
    kind.__name__: kind for kind in (Transform, Standardiser, Tabulator)
}
KNOWN = {target for target, _ in BUILT_IN["model"].values()} | {TIMM}
# With these, timm would read other files, or the network.
LOADING = ("weights", "pretrained", "checkpoint_path", "cache_dir")


class _Contiguous(nn.Module):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return inputs.contiguous()


def _check(part: Part, folder: Path, trust_code: bool) -> None:
    if part.target not in KNOWN:
        if not trust_code:
            raise UserError(
                f"loading this model runs {part.target}, which lies in {folder / CODE}. If you "
                "trust that code, pass trust_code=True, or --trust-code."
            )
    elif "backbone" in part.settings:
        import timm

        loading = [name for name in part.settings if name.startswith(LOADING)]
        if loading or not timm.is_model(part.settings["backbone"]):
            raise UserError(f"{folder} names a network that would load something from elsewhere")


@contextmanager
def _own_code(part: Part, folder: Path) -> Iterator[None]:
    """The folder's own modules are imported, even if others of their names have been."""
    if part.target in KNOWN:
        yield
        return
    code = folder.absolute() / CODE
    tops = {path.stem for path in code.glob("*")}
    others = {n: sys.modules.pop(n) for n in list(sys.modules) if n.partition(".")[0] in tops}
    sys.path[:] = [entry for entry in sys.path if entry != str(code)]
    make_importable([code])  # which puts it first
    invalidate_caches()
    try:
        yield
    finally:
        sys.modules.update(others)


def build(manifest: Manifest, folder: Path, trust_code: bool) -> nn.Module:
    """From stored rows, or an encoder's features, to logits."""
    part = Part(manifest.network["target"], manifest.network["settings"])
    _check(part, folder, trust_code)
    tensors = safetensors.torch.load_file(folder / WEIGHTS)
    context = {"num_classes": len(manifest.classes), "weights": None, **manifest.network["sizes"]}
    context |= {
        "embeddings": tensors.pop("embeddings", None),
        "image_size": tuple(context["image_size"]),
    }
    with _own_code(part, folder), blaming(part.target), torch.random.fork_rng([]):
        members = Ensemble(instantiate(part, **context) for _ in range(manifest.members))
    members.load_state_dict(tensors)
    preparation = PREPARATIONS[manifest.preparation["kind"]](**manifest.preparation["settings"])
    if part.built_in:  # as in training
        return nn.Sequential(preparation, members.to(memory_format=torch.channels_last)).eval()
    return nn.Sequential(preparation, _Contiguous(), members).eval()
