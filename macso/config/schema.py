"""Every setting of a config file. docs/studies.md explains them."""

from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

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
from macso.data.sources import DOWNLOADS
from macso.errors import unknown
from macso.evaluation.calibrators import CALIBRATORS, RAW
from macso.evaluation.metrics import METRICS
from macso.runs.spec import Recipe


def _one_of(kind: str, names: Collection[str]) -> AfterValidator:
    def known(name: str) -> str:
        if name not in names:
            raise ValueError(unknown(kind, name, names))
        return name

    return AfterValidator(known)


Metric = Annotated[str, _one_of("metric", METRICS)]
Values = Annotated[Several[Any], Field(min_length=1)]
Calibrator = Annotated[str, _one_of("calibrator", CALIBRATORS)]
CalibratorOrRaw = Annotated[str, _one_of("calibrator", (RAW, *CALIBRATORS))]
USUAL_MINUTES = 240  # of a job
OTHER_SPLITS = {
    "metrics": ("val", "shift"),
    "overview": ("shift",),
    "datasets": ("val", "shift"),
    "sweep": ("val", "shift"),
    "differences": ("shift",),
}
TAKEN_BY = {
    "metrics": (
        "metrics",
        "overview",
        "datasets",
        "differences",
        "severity",
        "sweep",
        "convergence",
    ),
    "calibrators": (
        "metrics",
        "datasets",
        "classwise",
        "reliability",
        "errors",
        "examples",
        "severity",
        "sweep",
    ),
}
DataFormat = Literal[
    "images",
    "arrays",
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


class Dataset(Settings):
    format: DataFormat | None = None
    source: Path | None = None
    glove_source: Path | None = None
    image_size: Annotated[Count, Field(le=4096)] | None = None
    channels: Literal[1, 3] | None = None
    corruptions: Literal["generated", "cifar10-c", "cifar100-c", "tiny-imagenet-c", None] = (
        "generated"
    )
    corruptions_source: Path | None = None
    averaged_corruptions: Several[str] = ()
    shifts: dict[str, Several[Path]] = Field({})
    model: dict[str, Any] = Field({"name": "resnet8"})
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

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.source is None and self.format in (None, "images", "arrays"):
            raise ValueError("needs a `source` (your own data) or a `base` (a catalogue entry)")
        if late := [m for m in self.milestones or () if m > self.epochs]:
            raise ValueError(f"the milestone {late[0]} lies beyond the {self.epochs} epochs")
        if self.corruptions_source and self.corruptions in ("generated", None):
            raise ValueError("corruptions_source needs a published set as `corruptions`")
        if self.glove_source and self.format != "20newsgroups":
            raise ValueError("glove_source applies to 20 Newsgroups only")
        if self.optimizer != "sgd" and self.momentum != Recipe.momentum:
            raise ValueError(f"momentum does not apply to {self.optimizer}")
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
        return Recipe(**values)


class Method(Settings):
    loss: dict[str, Any] = Field({"name": "nll"})
    penalty: dict[str, Any] | None = None
    best_of: Several[str] = ()
    title: Annotated[str, Field(min_length=1, pattern=r"^[^\n]*$")] | None = None

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if self.best_of and (self.penalty or self.loss != {"name": "nll"}):
            raise ValueError("best_of names whole methods, so it takes no loss or penalty")
        return self


class View(Settings):
    """A table or figure. It shows all data sets and methods unless it names some."""

    datasets: Several[str] = ()
    methods: Several[str] = ()
    metrics: Annotated[Several[Metric], Field(min_length=1)] = ("accuracy", "brier", "ece", "sce")
    split: Literal["val", "test", "shift"] = "test"
    calibrators: Annotated[Several[CalibratorOrRaw], Field(min_length=1)] = (RAW,)

    @model_validator(mode="after")
    def _has_splits(self) -> Self:
        if self.split not in ("test", *OTHER_SPLITS.get(kind := getattr(self, "kind", ""), ())):
            raise ValueError(f"the kind '{kind}' cannot show the split '{self.split}'")
        for setting, kinds in TAKEN_BY.items():
            unusual = getattr(self, setting) != View.model_fields[setting].default
            if unusual and getattr(self, "kind", kinds[0]) not in kinds:
                raise ValueError(
                    f"{setting} do not apply to the kind '{getattr(self, 'kind', '')}'"
                )
        return self


class Table(View):
    kind: Literal["metrics", "overview", "datasets", "classwise", "cost", "selection", "published"]


class Figure(View):
    kind: Literal[
        "differences",
        "reliability",
        "errors",
        "classwise",
        "severity",
        "sweep",
        "convergence",
        "penalty",
        "examples",
        "distances",
    ]


class Study(Settings):
    datasets: Several[str] = ()
    methods: Several[str] = ()
    include: Several[str] = ()
    seeds: Count | None = None
    search_seeds: Count | Literal["all"] | None = None
    select: Literal["nll", "scaled-nll"] = "nll"
    margins: dict[Metric, NonNegative] = Field({})
    shift: bool | None = None
    sweep: dict[str, Values] = Field({})
    grids: dict[str, Values] | None = None
    baseline: str | None = None
    focus: str | None = None
    calibrators: Several[Calibrator] = ("temperature", "dirichlet")
    bins: Annotated[Count, Field(le=1000)] = 15
    tables: dict[str, Table | None] = Field({})
    figures: dict[str, Figure | None] = Field({})
    without_gpu: str | None = None

    @field_validator("margins")
    @classmethod
    def _fractions(cls, margins: dict[str, float]) -> dict[str, float]:
        for name, margin in margins.items():
            if METRICS[name].unit.scale > 1 and margin >= 0.25:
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
        if path.expanduser().is_file():
            raise ValueError(f"{path} is a file, not a folder")
        return path.expanduser()
