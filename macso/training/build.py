"""A training's network, losses and optimiser, from their settings."""

import inspect
import math
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from macso.data.batches import Transform
from macso.data.features import Standardiser, Tabulator
from macso.data.prepared import InputKind
from macso.data.splits import Splits, split
from macso.system.errors import UserError

if TYPE_CHECKING:
    from macso.data.prepared import Prepared
    from macso.runs.spec import Part, Recipe, RunSpec


def instantiate(part: "Part", **context: Any) -> Any:
    """Call the part's builder with its settings, and with what it names of ``context``."""
    builder = resolve_name(part.target)
    names = inspect.signature(builder).parameters
    given = {key: value for key, value in context.items() if key in names}
    if "weights" in context and any(p.kind is p.VAR_KEYWORD for p in names.values()):
        given["num_classes"] = context["num_classes"]  # as torchvision's builders take it
    return builder(**given | part.settings)


def splits_for(spec: "RunSpec", data: "Prepared") -> Splits:
    recipe = spec.recipe
    return split(data, spec.seed, recipe.train_size, recipe.val_share, recipe.imbalance)


def _check_recipe(recipe: "Recipe", data: "Prepared") -> None:
    """A setting that does not apply to the data is an error, never ignored."""
    kind = data.kind
    unfit = {InputKind.IMAGES: (), InputKind.FEATURES: ("crop", "flip", "turn")}
    for name in unfit.get(kind, ("crop", "flip", "turn", "mean", "std")):
        if getattr(recipe, name):
            raise UserError(f"{name} does not apply to {kind.noun}")
    if recipe.turn and data.shape[0] != data.shape[1]:
        raise UserError(
            f"turn needs square images, but these are {data.shape[1]} x {data.shape[0]}"
        )
    if any(
        len(values) not in (1, data.shape[-1]) for values in (recipe.mean, recipe.std) if values
    ):
        each = "channels" if kind is InputKind.IMAGES else "features"
        raise UserError(f"mean and std need one value, or one for each of {data.shape[-1]} {each}")
    if "val" in data.blocks and recipe.val_share != type(recipe).val_share:
        raise UserError("val_share does not apply, since the data has its own validation split")


class Network(nn.Module):
    """From stored rows to float32 logits."""

    def __init__(
        self, spec: "RunSpec", data: "Prepared", weights: Path | None, channels_last: bool = True
    ) -> None:
        super().__init__()
        recipe, vectors = spec.recipe, data.embeddings()
        height, width, channels = data.shape if len(data.shape) == 3 else (1, *data.shape, 1)
        _check_recipe(recipe, data)
        self.standardiser: nn.Module = nn.Identity()
        if data.table:
            self.standardiser = Tabulator.fitted(splits_for(spec, data).train, data.table.columns)
            width = self.standardiser.width
        elif data.dtype == "float32":
            rows = splits_for(spec, data).train
            self.standardiser = Standardiser.fitted(
                rows, recipe.mean, recipe.std, bool(data.weights)
            )
        self.sizes = {"in_channels": channels, "image_size": (height, width)}
        self.model = instantiate(
            spec.model,
            num_classes=len(data.classes),
            embeddings=None if vectors is None else torch.from_numpy(vectors),
            weights=weights,
            **self.sizes,
        )
        usual = getattr(self.model, "pretrained_cfg", {}) if weights and channels == 3 else {}
        mean, std = recipe.mean or usual.get("mean", [0.5]), recipe.std or usual.get("std", [0.25])
        self.transform = Transform(mean, std, recipe.crop, recipe.flip, recipe.turn)
        # A user's network may call `view`, which channels-last would break.
        self.channels_last = channels_last and spec.model.built_in
        if self.channels_last:
            self.model.to(memory_format=torch.channels_last)

    def prepare(self, inputs: torch.Tensor, draws: torch.Tensor | None = None) -> torch.Tensor:
        """From stored rows to the model's input."""
        x = self.standardiser(self.transform(inputs, draws))
        return x if self.channels_last else x.contiguous()

    def forward(self, inputs: torch.Tensor, draws: torch.Tensor | None = None) -> torch.Tensor:
        return self.model(self.prepare(inputs, draws)).float()


def optimizer(module: nn.Module, recipe: "Recipe", capturable: bool) -> torch.optim.Optimizer:
    """If ``capturable``, it keeps its learning rate and counters on the device."""
    parameters = [p for p in module.parameters() if p.requires_grad]
    device = parameters[0].device
    options: dict[str, Any] = {
        "lr": torch.tensor(recipe.lr, device=device) if capturable else recipe.lr,
        "weight_decay": recipe.weight_decay,
        "fused": capturable or device.type == "cpu" or None,
    }
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(
            parameters, momentum=recipe.momentum, nesterov=bool(recipe.nesterov), **options
        )
    kind = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
    return kind(parameters, capturable=capturable and device.type == "cuda", **options)


def learning_rate(recipe: "Recipe", epoch: int) -> float:
    """In an epoch counted from 0."""
    if recipe.schedule == "cosine":
        return recipe.lr * (1 + math.cos(math.pi * epoch / recipe.epochs)) / 2
    return recipe.lr * recipe.decay ** sum(epoch >= milestone for milestone in recipe.milestones)
