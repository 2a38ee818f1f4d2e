"""The settings of a data set: where its data comes from, and the recipe that trains on it.

docs/data.md and docs/studies.md explain each setting.
"""

import re
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from macso.config.pretrained_recipe import hub_of, with_pretrained_recipe
from macso.config.settings import (
    Count,
    NonNegative,
    Number,
    Positive,
    Settings,
    Several,
    Share,
    Whole,
)
from macso.config.table_recipe import (
    FEWEST_EPOCHS,
    batch_size_for,
    default_folds,
    epochs_for,
    with_table_recipe,
)
from macso.data.formats import Columns, format_of
from macso.runs.spec import KeptEpoch, Optimizer, Precision, Recipe, Schedule

ADAM_LR = 1e-3  # the default learning rate of Adam and AdamW
# The settings that a `Recipe` has as None while they have these values.
OPTIONS = {
    "warmup": 0,
    "nesterov": False,
    "imbalance": 1,
    "folds": 1,
    "dropout": 0,
    "scaling": "standard",
    "ramps": 0,
    "layer_decay": 1,
}

CountOrAuto = Count | Literal["auto"]
Corruptions = Literal["generated", "cifar10-c", "cifar100-c", "tiny-imagenet-c", None]
DataFormat = Literal[
    "images",
    "arrays",
    "table",
    "cifar10",
    "cifar100",
    "svhn",
    "tiny-imagenet",
    "mendeley",
    "20newsgroups",
    "fashion-mnist",
    "fashion-mini",
]


class Resources(Settings):
    """What a job that trains on the data set asks of the machine or the cluster."""

    threads: Count = 1
    gpu: Whole = 1
    mem_mb: Count = 8000
    runtime: Count | None = None  # in minutes, for one run
    runs_per_job: Count | None = None


class Borrowed(Settings):
    """An out-of-distribution set that is the test split of another data set."""

    dataset: str


def _path_or_borrowed(value: object) -> object:
    """Check a mapping as `Borrowed` alone, so that its mistake is not reported as a bad path."""
    return Borrowed.model_validate(value) if isinstance(value, dict) else value


def _bool_as_text(value: object) -> object:
    """Return `true` and `false` as text. YAML reads `positive: yes` as true."""
    return str(value).lower() if isinstance(value, bool) else value


class Dataset(Settings):
    """An entry of `datasets`, after it has inherited from its `base`."""

    format: DataFormat | None = None
    source: Path | None = None
    glove_source: Path | None = None
    label: str | None = None
    text: str | None = None
    group: str | None = None
    drop: Several[str] = ()
    categories: Several[str] = ()
    time: str | None = None
    positive: Annotated[str | None, BeforeValidator(_bool_as_text)] = None
    subgroups: Several[str] = ()
    encoder: str | None = None
    encoder_source: Path | None = None
    model_source: Path | None = None
    prompt: str | None = None
    image_size: Annotated[Count, Field(le=4096)] | None = None
    channels: Literal[1, 3] | None = None
    corruptions: Corruptions = "generated"
    corruptions_source: Path | None = None
    averaged_corruptions: Several[str] = ()
    shifts: dict[str, Several[Path]] = Field({})
    ood: dict[str, Annotated[Path | Borrowed, BeforeValidator(_path_or_borrowed)]] = Field({})
    model: dict[str, Any] = Field({"name": "resnet8"})  # `_fill_in_defaults` may choose "mlp"
    seeds: Count = 5
    resources: Resources = Resources()

    # The fields of `Recipe`, as users write them. `Recipe` may not import pydantic, so only the
    # bounds are added here. `recipe` resolves the defaults that differ from `Recipe`'s.
    epochs: CountOrAuto = Recipe.epochs
    batch_size: CountOrAuto = Recipe.batch_size
    optimizer: Optimizer = Recipe.optimizer
    lr: Positive | None = None
    momentum: Share = Recipe.momentum
    weight_decay: NonNegative = Recipe.weight_decay
    schedule: Schedule = Recipe.schedule
    milestones: Several[Count] | None = None
    decay: Share = Recipe.decay
    precision: Precision = Recipe.precision
    crop: Annotated[Whole, Field(le=1024)] = Recipe.crop
    flip: bool = Recipe.flip
    turn: bool = Recipe.turn
    mean: Several[Number] | None = None
    std: Several[Positive] | None = None
    train_size: Count | None = None
    val_share: Annotated[Number, Field(gt=0, lt=1)] = Recipe.val_share
    keep: KeptEpoch = Recipe.keep
    warmup: NonNegative = 0
    nesterov: bool = False
    clip: Positive | None = None
    imbalance: Annotated[Number, Field(ge=1)] | None = None
    folds: Annotated[Count, Field(le=100)] = 1
    patience: Count | None = None
    dropout: Annotated[Share, Field(lt=1)] = 0
    scaling: Literal["standard", "robust"] = "standard"
    ramps: Annotated[Whole, Field(le=100)] = 0
    layer_decay: Annotated[Share, Field(gt=0)] = 1

    @model_validator(mode="before")
    @classmethod
    def _fill_in_defaults(cls, values: Any) -> Any:
        """Give a table or a pretrained network its recipe. Give encoded data an MLP, and folds."""
        if not isinstance(values, dict):
            return values
        source = Path(str(values.get("source") or ""))
        if not values.get("format") and (values.get("label") or format_of(source) == "table"):
            values = values | {"format": "table"}
        if hub := hub_of(values):
            return with_pretrained_recipe(values, hub)
        if values.get("format") == "table" and not values.get("text"):
            return with_table_recipe(values)
        model = values.get("model", {})
        if values.get("encoder") and isinstance(model, dict):
            values = default_folds(values) | values | {"model": {"name": "mlp"} | model}
        return values

    @field_validator("shifts", "ood", mode="before")
    @classmethod
    def _without_removed_sets(cls, sets: Any) -> Any:
        """Drop each set that is null. `ood: {cifar10: null}` removes a set that the `base` has."""
        return {k: x for k, x in sets.items() if x is not None} if isinstance(sets, dict) else sets

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        """Refuse a setting of columns or of encoders that does not suit the kind of data."""
        for name in (*(column.name for column in fields(Columns)), "subgroups"):
            if self.format != "table" and getattr(self, name):
                raise ValueError(f"{name} applies to tables only")
        if self.encoder and not re.fullmatch(r"timm/\w[\w.-]*|hf(/\w[\w.-]*){1,2}", self.encoder):
            raise ValueError("name the encoder as timm/NAME for images, or hf/NAME for texts")
        if self.encoder_source and not self.encoder:
            raise ValueError("encoder_source needs an `encoder`")
        has_texts = bool(self.text) or self.format == "20newsgroups"
        encodes_texts = bool(self.encoder and self.encoder.startswith("hf/"))
        self._check_fine_tuning(has_texts)
        if self.prompt is not None and not (encodes_texts or self.text_model):
            raise ValueError("prompt applies only to a text encoder from hf/")
        if self.text and not (encodes_texts or self.text_model):
            raise ValueError(
                "`text` needs an encoder, such as hf/sentence-transformers/all-MiniLM-L6-v2, or "
                "such a name as its `model`, which is then fine-tuned"
            )
        if self.encoder and (encodes_texts != has_texts or (self.table() and not self.text)):
            raise ValueError("an encoder from timm/ takes images, and one from hf/ a `text` column")
        if ((self.encoder or self.text_model) and self.glove_source) or (
            self.text and self.categories
        ):
            raise ValueError("glove_source and categories do not apply to encoded texts")
        return self

    def _check_fine_tuning(self, has_texts: bool) -> None:
        """Refuse a text model without texts, and a setting of fine-tuning that cannot apply."""
        if self.text_model and not re.fullmatch(r"hf(/\w[\w.-]*){1,2}", self.text_model):
            raise ValueError("name the model as hf/NAME, and a folder of your own as model_source")
        if self.text_model and not has_texts:
            raise ValueError("a model from hf/ takes texts. Name a table's column as `text`.")
        if self.text_model and self.encoder:
            raise ValueError(
                "a model from hf/ is fine-tuned, and an `encoder` is frozen. Keep one."
            )
        if self.model_source and not self.text_model:
            raise ValueError("model_source needs a `model` from hf/")
        has_layers = str(self.model.get("name")).startswith(("hf/", "timm/"))
        if self.layer_decay != 1 and not has_layers:
            raise ValueError("layer_decay applies only to a model from hf/ or timm/")
        if self.layer_decay != 1 and self.model.get("freeze") is True:
            raise ValueError("layer_decay does not apply, since `freeze` trains one layer only")

    @property
    def text_model(self) -> str | None:
        """Return the name of the Hugging Face model that is fine-tuned, or None."""
        name = str(self.model.get("name"))
        return name if name.startswith("hf/") else None

    @model_validator(mode="after")
    def _check_sources_and_recipe(self) -> Self:
        """Refuse a missing source, and a setting that another setting would leave unused."""
        if self.source is None and self.format in (None, "images", "arrays", "table"):
            raise ValueError("needs a `source` (your own data) or a `base` (a catalogue entry)")
        if "auto" in (self.epochs, self.batch_size) and self.format != "table":
            raise ValueError("`auto` epochs and batch sizes apply to tables only")
        epochs = FEWEST_EPOCHS if self.epochs == "auto" else self.epochs
        if late := [epoch for epoch in self.milestones or () if epoch > epochs]:
            raise ValueError(f"the milestone {late[0]} lies beyond the {epochs} epochs")
        if self.corruptions_source and self.corruptions in ("generated", None):
            raise ValueError("corruptions_source needs a published set as `corruptions`")
        if self.glove_source and self.format != "20newsgroups":
            raise ValueError("glove_source applies to 20 Newsgroups only")
        if self.optimizer != "sgd" and self.momentum != Recipe.momentum:
            raise ValueError(f"momentum does not apply to {self.optimizer}")
        if self.nesterov and not (self.optimizer == "sgd" and self.momentum):
            raise ValueError("nesterov applies to sgd with momentum only")
        if self.warmup >= epochs:
            raise ValueError(f"warmup counts in epochs, and must end within the {epochs}")
        if self.patience and self.keep == "last":
            raise ValueError("patience needs a validation score to watch, such as `keep: nll`")
        if self.folds > 1 and self.val_share != Recipe.val_share and not self.time:
            raise ValueError("val_share does not apply, since each fold holds out its own rows")
        if self.schedule != "step" and (self.milestones or self.decay != Recipe.decay):
            raise ValueError(f"milestones and decay do not apply to a {self.schedule} schedule")
        if self.milestones == () and self.decay != Recipe.decay:
            raise ValueError("decay does not apply without milestones")
        return self

    def table(self) -> Columns | None:
        """Return what the entry says of a table's columns, or None if the data is no table."""
        given = {field.name: getattr(self, field.name) for field in fields(Columns)}
        return Columns(**given) if self.format == "table" else None

    def recipe(self, rows: int = 0) -> Recipe:
        """Return the recipe, with every default filled in, and None for an option that is off.

        ``rows`` is a table's number of rows, on which the settings that are `auto` depend.
        """
        values = {field.name: getattr(self, field.name) for field in fields(Recipe)}
        values["lr"] = self.lr or (Recipe.lr if self.optimizer == "sgd" else ADAM_LR)
        rows = self.train_size or rows
        values["epochs"] = epochs = epochs_for(rows) if self.epochs == "auto" else self.epochs
        if self.batch_size == "auto":
            values["batch_size"] = batch_size_for(rows)
        usual = [epoch for epoch in (epochs // 2, epochs * 3 // 4) if epoch > 0]
        milestones = usual if self.milestones is None else self.milestones
        values["milestones"] = tuple(sorted(milestones)) if self.schedule == "step" else ()
        for name, when_off in OPTIONS.items():
            values[name] = None if values[name] == when_off else values[name]
        return Recipe(**values)
