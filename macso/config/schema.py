"""Every setting of a config file. docs/studies.md explains them."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from macso.config.names import Calibrator, Metric
from macso.config.settings import (
    Count,
    NonNegative,
    Number,
    Positive,
    Settings,
    Several,
    Share,
    Whole,
    at_home,
)
from macso.config.views import Figure, Table
from macso.data.sources import DOWNLOADS, Columns, format_of
from macso.evaluation.metrics import BUILT_IN_METRICS
from macso.runs.spec import Recipe
from macso.system.errors import unknown
from macso.system.user_code import is_own

Values = Annotated[Several[Any], Field(min_length=1)]
Criterion = Literal["nll", "scaled-nll"]
RECIPE = (*Recipe.__dataclass_fields__, "model")  # what a method or a sweep may change
USUAL_CRITERION = "nll"
MOST_MEMBERS = 100
USUAL_MINUTES = 240  # of a job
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
    threads: Count = 1
    gpu: Whole = 1
    mem_mb: Count = 8000
    runtime: Count | None = None  # minutes, for one run
    runs_per_job: Count | None = None


class Borrowed(Settings):
    """Another data set's test split."""

    dataset: str


def _path_or_borrowed(value: object) -> object:
    return Borrowed.model_validate(value) if isinstance(value, dict) else value


class Dataset(Settings):
    format: DataFormat | None = None
    source: Path | None = None
    glove_source: Path | None = None
    label: str | None = None
    text: str | None = None
    group: str | None = None
    drop: Several[str] = ()
    categories: Several[str] = ()
    encoder: str | None = None
    encoder_source: Path | None = None
    prompt: str | None = None
    image_size: Annotated[Count, Field(le=4096)] | None = None
    channels: Literal[1, 3] | None = None
    corruptions: Literal["generated", "cifar10-c", "cifar100-c", "tiny-imagenet-c", None] = (
        "generated"
    )
    corruptions_source: Path | None = None
    averaged_corruptions: Several[str] = ()
    shifts: dict[str, Several[Path]] = Field({})
    ood: dict[str, Annotated[Path | Borrowed, BeforeValidator(_path_or_borrowed)]] = Field({})
    model: dict[str, Any] = Field({"name": "resnet8"})  # but see `_suitable_network`
    seeds: Count = 5
    resources: Resources = Resources()

    epochs: Count = Recipe.epochs
    batch_size: Count = Recipe.batch_size
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    lr: Positive | None = None
    momentum: Share = Recipe.momentum
    weight_decay: NonNegative = Recipe.weight_decay
    schedule: Literal["step", "cosine"] = "step"
    milestones: Several[Count] | None = None
    decay: Share = Recipe.decay
    precision: Literal["float32", "bfloat16"] = "float32"
    crop: Annotated[Whole, Field(le=1024)] = Recipe.crop
    flip: bool = Recipe.flip
    turn: bool = Recipe.turn
    mean: Several[Number] | None = None
    std: Several[Positive] | None = None
    train_size: Count | None = None
    val_share: Annotated[Number, Field(gt=0, lt=1)] = Recipe.val_share
    keep: Literal["last", "accuracy", "nll", "scaled-nll"] = "last"
    warmup: NonNegative = 0
    nesterov: bool = False
    clip: Positive | None = None
    imbalance: Annotated[Number, Field(ge=1)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _suitable_network(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        source = Path(str(values.get("source") or ""))
        if not values.get("format") and (values.get("label") or format_of(source) == "table"):
            values = values | {"format": "table"}
        if values.get("format") == "table" or values.get("encoder"):
            model = values.get("model", {})
            if isinstance(model, dict):
                values = values | {"model": {"name": "mlp"} | model}
        return values

    @field_validator("shifts", "ood", mode="before")
    @classmethod
    def _without_removed_sets(cls, sets: Any) -> Any:
        """`ood: {cifar10: null}` removes one set that the `base` has."""
        return {k: x for k, x in sets.items() if x is not None} if isinstance(sets, dict) else sets

    @model_validator(mode="after")
    def _inputs_fit(self) -> Self:
        of_tables = {name: getattr(self, name) for name in Columns.__dataclass_fields__}
        if self.format != "table" and (given := [name for name in of_tables if of_tables[name]]):
            raise ValueError(f"{given[0]} applies to tables only")
        if self.encoder and not re.fullmatch(r"timm/\w[\w.-]*|hf(/\w[\w.-]*){1,2}", self.encoder):
            raise ValueError("name the encoder as timm/NAME for images, or hf/NAME for texts")
        if self.encoder_source and not self.encoder:
            raise ValueError("encoder_source needs an `encoder`")
        has_texts = bool(self.text) or self.format == "20newsgroups"
        for_texts = bool(self.encoder and self.encoder.startswith("hf/"))
        if self.prompt is not None and not for_texts:
            raise ValueError("prompt applies only to a text encoder from hf/")
        if self.text and not for_texts:
            raise ValueError(
                "`text` needs an encoder, such as hf/sentence-transformers/all-MiniLM-L6-v2"
            )
        if self.encoder and (for_texts != has_texts or (self.format == "table" and not self.text)):
            raise ValueError("an encoder from timm/ takes images, and one from hf/ a `text` column")
        if (self.encoder and self.glove_source) or (self.text and self.categories):
            raise ValueError("glove_source and categories do not apply to encoded texts")
        return self

    def table(self) -> Columns | None:
        given = {name: getattr(self, name) for name in Columns.__dataclass_fields__}
        return Columns(**given) if self.format == "table" else None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.source is None and self.format in (None, "images", "arrays", "table"):
            raise ValueError("needs a `source` (your own data) or a `base` (a catalogue entry)")
        if late := [m for m in self.milestones or () if m > self.epochs]:
            raise ValueError(f"the milestone {late[0]} lies beyond the {self.epochs} epochs")
        if self.corruptions_source and self.corruptions in ("generated", None):
            raise ValueError("corruptions_source needs a published set as `corruptions`")
        if self.glove_source and self.format != "20newsgroups":
            raise ValueError("glove_source applies to 20 Newsgroups only")
        if self.optimizer != "sgd" and self.momentum != Recipe.momentum:
            raise ValueError(f"momentum does not apply to {self.optimizer}")
        if self.nesterov and not (self.optimizer == "sgd" and self.momentum):
            raise ValueError("nesterov applies to sgd with momentum only")
        if self.warmup >= self.epochs:
            raise ValueError(f"warmup counts in epochs, and must end within the {self.epochs}")
        if self.schedule != "step" and (self.milestones or self.decay != Recipe.decay):
            raise ValueError(f"milestones and decay do not apply to a {self.schedule} schedule")
        if self.milestones == () and self.decay != Recipe.decay:
            raise ValueError("decay does not apply without milestones")
        return self

    def recipe(self) -> Recipe:
        values = {field.name: getattr(self, field.name) for field in fields(Recipe)}
        values["lr"] = self.lr or (Recipe.lr if self.optimizer == "sgd" else 1e-3)
        usual = [m for m in (self.epochs // 2, self.epochs * 3 // 4) if m]
        milestones = usual if self.milestones is None else self.milestones
        values["milestones"] = tuple(sorted(milestones)) if self.schedule == "step" else ()
        values["warmup"], values["nesterov"] = self.warmup or None, self.nesterov or None
        values["imbalance"] = None if self.imbalance == 1 else self.imbalance
        return Recipe(**values)


class Method(Settings):
    loss: dict[str, Any] = Field({"name": "nll"})
    penalty: dict[str, Any] | None = None
    algorithm: dict[str, Any] | None = None
    average: dict[str, Any] | None = None
    recipe: dict[str, Any] = Field({})  # checked once it is merged with a data set's
    ensemble: Annotated[Count, Field(le=MOST_MEMBERS)] = 1
    select: Criterion | None = None
    best_of: Several[str] = ()
    title: Annotated[str, Field(min_length=1, pattern=r"^[^\n]*$")] | None = None

    @field_validator("recipe")
    @classmethod
    def _known_settings(cls, recipe: dict[str, Any]) -> dict[str, Any]:
        if names := [name for name in recipe if name not in RECIPE]:
            raise ValueError(unknown("setting", names[0], RECIPE))
        return recipe

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        own = self.penalty or self.algorithm or self.average or self.recipe
        if self.best_of and (own or self.loss != {"name": "nll"}):
            raise ValueError(
                "best_of names whole methods, so it takes no loss or penalty, nor an algorithm, "
                "average or recipe"
            )
        return self


class OwnMetric(Settings):
    name: str
    better: Literal["lower", "higher"]
    margin: NonNegative = 0

    @model_validator(mode="before")
    @classmethod
    def _says_which_way(cls, values: Any) -> Any:
        name = values.get("name") if isinstance(values, dict) else values
        if not is_own(str(name)):
            raise ValueError(
                f"name your own as module:function, not {name!r}; the rest are always scored"
            )
        if not (isinstance(values, dict) and "better" in values):
            raise ValueError(f'say which way is better, as {{name: "{name}", better: lower}}')
        return values


class Study(Settings):
    datasets: Several[str] = ()
    methods: Several[str] = ()
    include: Several[str] = ()
    seeds: Count | None = None
    search_seeds: Count | Literal["all"] | None = None
    select: Criterion | None = None
    margins: dict[Metric, NonNegative] = Field({})
    shift: bool | None = None
    sweep: dict[str, Values] = Field({})
    grids: dict[str, Values] | None = None
    baseline: str | None = None
    focus: str | None = None
    calibrators: Several[Calibrator] | None = None  # by the number of classes
    metrics: Several[OwnMetric] = ()
    bins: Annotated[Count, Field(le=1000)] = 15
    tables: dict[str, Table | None] = Field({})
    figures: dict[str, Figure | None] = Field({})
    without_gpu: str | None = None

    @field_validator("margins")
    @classmethod
    def _fractions(cls, margins: dict[str, float]) -> dict[str, float]:
        for name, margin in margins.items():
            if is_own(name):
                raise ValueError(f"give the margin of {name} in `metrics`, beside its name")
            if BUILT_IN_METRICS[name].unit.scale > 1 and margin >= 0.25:
                raise ValueError(f"margins are fractions: for {margin:g}% write {margin / 100:g}")
        return margins

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if bool(self.datasets) != bool(self.methods) or not (self.datasets or self.include):
            raise ValueError("needs `datasets` and `methods`, or other studies to `include`")
        return self


class Mirrors(Settings):
    urls: Annotated[Several[Annotated[str, Field(pattern="^https?://")]], Field(min_length=1)]
    checksum: Annotated[str, Field(pattern="^(sha256:[0-9a-f]{64}|md5:[0-9a-f]{32})$")] | None = (
        None
    )


class Top(Settings):
    study: str | None
    data_dir: Path
    results_dir: Path
    device: Literal["auto", "cpu", "cuda"]
    runs_per_gpu: Count
    compile: bool | Literal["auto"]
    reuse: bool
    tensorboard: bool
    downloads: dict[str, Mirrors] = Field({})
    tables: dict[str, Table | None]
    figures: dict[str, Figure | None]
    datasets: dict[str, Any]  # entries are checked one by one, once they have inherited
    methods: dict[str, Any]
    studies: dict[str, Any]

    @field_validator("downloads")
    @classmethod
    def _known_files(cls, downloads: dict[str, Mirrors]) -> dict[str, Mirrors]:
        if names := [name for name in downloads if name not in DOWNLOADS]:
            raise ValueError(unknown("file", names[0], DOWNLOADS))
        return downloads

    @field_validator("data_dir", "results_dir")
    @classmethod
    def _usable(cls, path: Path) -> Path:
        if {"{", "}"} & set(str(path)):
            raise ValueError("Snakemake reads braces in a path as wildcards; choose another folder")
        if at_home(path).is_file():
            raise ValueError(f"{path} is a file, not a folder")
        return at_home(path)
