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

from macso.config.parts import BUILT_IN, HUGGING_FACE, TIMM
from macso.data.batches import Transform
from macso.data.features import Standardiser, Tabulator
from macso.deploy.manifest import CODE, ENCODER, PREDICTORS, WEIGHTS, Manifest, Predictor
from macso.runs.spec import Part
from macso.system.errors import UserError, require
from macso.system.user_code import make_importable, user_errors_of
from macso.training.build import Folds, for_folds, instantiate
from macso.training.predictors.base import Predicting, Trained
from macso.training.shift import Ensemble

PREPARATIONS = {kind.__name__: kind for kind in (Transform, Standardiser, Tabulator)}
TRUSTED = {target for target, _ in BUILT_IN["model"].values()} | {TIMM, HUGGING_FACE}
PREDICTOR_BUILDERS = {target for target, _ in BUILT_IN["predictor"].values()}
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
    elif part.target == HUGGING_FACE:
        require("text", "transformers")
        if part.settings.keys() - {"backbone", "lora"}:
            raise UserError(f"{folder} names a network that would load something from elsewhere")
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
    """Return the module that maps stored rows, or an encoder's features or tokens, to logits."""
    part = manifest.network
    _check_trust(part, folder, trust_code)
    if part.target in TRUSTED and part.settings.get("lora"):
        require("lora", "peft")
    tensors = safetensors.torch.load_file(folder / WEIGHTS)
    classes, embeddings = len(manifest.classes), tensors.pop("embeddings", None)
    context: dict[str, Any] = {
        "num_classes": classes,
        "embeddings": embeddings,
        "weights": None,
        **part.sizes,
    }
    if part.target == HUGGING_FACE:
        context["architecture"] = folder / ENCODER
    context |= {} if part.dropout is None else {"dropout": part.dropout}
    with _own_code(part, folder), user_errors_of(part.target), torch.random.fork_rng([]):
        models = (instantiate(part, **context) for _ in range(manifest.members))
        members = Ensemble(for_folds(model, part.folds) for model in models)
    fitted = {name: tensors.pop(name) for name in list(tensors) if name.startswith(PREDICTORS)}
    members.load_state_dict(tensors)
    preparation: nn.Module = PREPARATIONS[manifest.preparation.kind](
        **manifest.preparation.settings
    )
    if part.built_in:  # built-in networks were trained with this memory format
        members.to(memory_format=torch.channels_last)
    else:
        preparation = nn.Sequential(preparation, _Contiguous())
    if manifest.predictor:
        return _with_predictors(manifest.predictor, fitted, preparation, members).eval()
    return nn.Sequential(preparation, members).eval()


def _with_predictors(
    part: Predictor, fitted: dict[str, torch.Tensor], preparation: nn.Module, members: Ensemble
) -> Ensemble:
    """Return the ensemble with a fitted predictor on each of its networks."""
    if part.target not in PREDICTOR_BUILDERS:
        raise UserError(f"the model names the predictor {part.target}, which is not macso's")
    places, joined = enumerate(part.contexts), Ensemble()
    for member in members:
        joined.append(folds := Folds())
        for model in member if isinstance(member, Folds) else [member]:
            number, context = next(places)
            predictor = instantiate(part, **context)
            # A fitted buffer's shape is not known beforehand, so it is replaced, and not filled.
            for name, _ in list(predictor.named_buffers(recurse=False)):
                setattr(predictor, name, fitted[f"{PREDICTORS}{number}.{name}"])
            folds.append(Predicting(Trained(preparation, model), predictor))
    return joined
