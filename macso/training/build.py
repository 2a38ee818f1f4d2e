"""Builds a run's data splits, network, losses and optimiser from their settings."""

import copy
import inspect
import math
from collections import defaultdict
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from torch import nn

from macso.data.batches import Transform
from macso.data.features import Standardiser, Tabulator
from macso.data.formats import Encoding
from macso.data.prepared import InputKind, Prepared
from macso.runs.folds import splits_for
from macso.runs.spec import Part, Recipe, RunSpec
from macso.system.errors import UserError
from macso.training.frozen import frozen_checksums
from macso.training.layer_decay import rate_shares


def instantiate(part: Part, **context: Any) -> Any:
    """Build a network, loss, algorithm or average by calling its builder with its settings.

    The builder also gets each value of ``context``, such as `num_classes`, that it has a parameter
    for.
    """
    builder = resolve_name(part.target)
    parameters = inspect.signature(builder).parameters
    given = {key: value for key, value in context.items() if key in parameters}
    # Only networks are offered `weights`. Those of torchvision take `num_classes` in `**kwargs`.
    if "weights" in context and any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        given["num_classes"] = context["num_classes"]
    return builder(**given | part.settings)


def _dropout_argument(spec: RunSpec) -> dict[str, float]:
    """Return the recipe's dropout as an argument of the network's builder, which must take it."""
    if spec.recipe.dropout is None:
        return {}
    if "dropout" not in inspect.signature(resolve_name(spec.model.target)).parameters:
        raise UserError(
            f"dropout does not apply to {spec.model.target}, which has no argument of that name"
        )
    return {"dropout": spec.recipe.dropout}


def _check_recipe(recipe: Recipe, data: Prepared) -> None:
    """Raise an error for a setting that does not apply to the data, so that none is ignored."""
    is_images = data.kind is InputKind.IMAGES
    unusable = [] if is_images else ["crop", "flip", "turn"]
    if data.kind not in (InputKind.IMAGES, InputKind.FEATURES):
        unusable += ["mean", "std"]
    if data.kind is not InputKind.TABLES:
        unusable += ["scaling", "ramps"]
    for name in unusable:
        if getattr(recipe, name):
            raise UserError(f"{name} does not apply to {data.kind.noun}. Remove that setting.")
    if recipe.turn and data.shape[0] != data.shape[1]:
        raise UserError(f"turn needs square images, not {data.shape[1]} x {data.shape[0]} pixels.")
    count, noun = data.shape[-1], "channels" if is_images else "features"
    if any(values and len(values) not in (1, count) for values in (recipe.mean, recipe.std)):
        raise UserError(f"mean and std need one value, or one for each of {count} {noun}.")
    if "val" in data.blocks and recipe.val_share != type(recipe).val_share:
        raise UserError("val_share does not apply, since the data has its own validation split.")


def _check_text_model(spec: RunSpec, data: Prepared, weights: Path | None) -> None:
    """Refuse to fine-tune a text model whose files are not those that made the data's tokens."""
    is_tokenized = data.kind is InputKind.TOKENS and data.weights
    name = str(spec.pretrained)
    if is_tokenized and weights and Encoding(name, weights.parent, None).content() != data.weights:
        raise UserError(
            f"the files of {name} in {weights.parent} are gone, or are not those that this study "
            "started with. Start it again, and it trains anew if they have changed."
        )


class Folds(nn.ModuleList):
    """The models of a run's folds as one model, whose logits are the mean of theirs.

    The mean of the logits, unlike that of the probabilities, is about as confident as one model.
    So a calibrator that was fitted on out-of-fold predictions suits it too.
    """

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.stack([model(inputs) for model in self]).mean(0)


def for_folds(model: nn.Module, folds: int | None) -> nn.Module:
    """Return a module that a run's stored weights fit: the model, or a copy for each fold."""
    return Folds(copy.deepcopy(model) for _ in range(folds)) if folds else model


class Network(nn.Module):
    """A run's model with its preprocessing. It maps stored inputs to float32 logits.

    Attributes:
        transform: augments and normalises images.
        standardiser: scales feature vectors, or encodes a table's columns. It is fitted to the
            run's training rows.
        model: the classifier itself. Only its weights are stored.
        checksums: those of the model's frozen pretrained weights, which are not stored.
        sizes: the input sizes that the model's builder is offered.
    """

    def __init__(
        self, spec: RunSpec, data: Prepared, weights: Path | None, channels_last: bool = True
    ) -> None:
        super().__init__()
        recipe, embeddings = spec.recipe, data.embeddings()
        height, width, channels = data.shape if len(data.shape) == 3 else (1, *data.shape, 1)
        _check_recipe(recipe, data)
        _check_text_model(spec, data, weights)
        self.standardiser: nn.Module = nn.Identity()
        if data.table:
            rows, is_robust = splits_for(spec, data).train, recipe.scaling == "robust"
            self.standardiser = Tabulator.fitted(rows, data.table.columns, is_robust, recipe.ramps)
            width = self.standardiser.width
        elif data.dtype == "float32":
            rows, is_encoded = splits_for(spec, data).train, bool(data.weights)
            self.standardiser = Standardiser.fitted(rows, recipe.mean, recipe.std, is_encoded)
        self.sizes: dict[str, Any] = {"in_channels": channels, "image_size": (height, width)}
        self.model = instantiate(
            spec.model,
            num_classes=len(data.classes),
            embeddings=None if embeddings is None else torch.from_numpy(embeddings),
            weights=weights,
            **self.sizes,
            **_dropout_argument(spec),
        )
        self.checksums = frozen_checksums(self.model, weights)
        # A pretrained timm model knows the mean and std that it was trained with.
        usual = getattr(self.model, "pretrained_cfg", {}) if weights and channels == 3 else {}
        mean, std = recipe.mean or usual.get("mean", [0.5]), recipe.std or usual.get("std", [0.25])
        self.transform = Transform(mean, std, recipe.crop, recipe.flip, recipe.turn)
        # A user's network may call `view`, which fails on a channels-last tensor.
        self.channels_last = channels_last and spec.model.built_in
        if self.channels_last:
            self.model.to(memory_format=torch.channels_last)

    def prepare(self, inputs: torch.Tensor, draws: torch.Tensor | None = None) -> torch.Tensor:
        """Return the model's input for stored inputs. Without ``draws``, nothing is augmented."""
        x = self.standardiser(self.transform(inputs, draws))
        return x if self.channels_last else x.contiguous()

    def forward(self, inputs: torch.Tensor, draws: torch.Tensor | None = None) -> torch.Tensor:
        return self.model(self.prepare(inputs, draws)).float()


def optimizer(module: nn.Module, recipe: Recipe, capturable: bool) -> torch.optim.Optimizer:
    """Return the recipe's optimiser for a module's trainable parameters.

    If ``capturable``, it keeps its learning rate and counters on the device, as a CUDA graph needs.
    Each group of parameters has a `share` of the learning rate, which is 1 without `layer_decay`.
    """
    parameters = [p for p in module.parameters() if p.requires_grad]
    device = parameters[0].device
    shares = {}
    if recipe.layer_decay:
        shares = rate_shares(module.get_submodule("network.model"), recipe.layer_decay)
    by_share = defaultdict(list)
    for parameter in parameters:
        by_share[shares.get(parameter, 1)].append(parameter)
    groups = []
    for share, members in by_share.items():
        rate = torch.tensor(recipe.lr * share, device=device) if capturable else recipe.lr * share
        groups.append({"params": members, "lr": rate, "share": share})
    options: dict[str, Any] = {
        "weight_decay": recipe.weight_decay,
        "fused": capturable or device.type == "cpu" or None,
    }
    if recipe.optimizer == "sgd":
        nesterov = bool(recipe.nesterov)
        return torch.optim.SGD(groups, momentum=recipe.momentum, nesterov=nesterov, **options)
    adam = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
    return adam(groups, capturable=capturable and device.type == "cuda", **options)


def learning_rate(recipe: Recipe, epoch: int) -> float:
    """Return the schedule's learning rate in an epoch, counted from 0, before any warm-up."""
    if recipe.schedule == "cosine":
        return recipe.lr * (1 + math.cos(math.pi * epoch / recipe.epochs)) / 2
    return recipe.lr * recipe.decay ** sum(epoch >= milestone for milestone in recipe.milestones)
