"""The settings of a config file: its top level, its methods and its studies.

A data set's settings are in `macso.config.datasets`, and a table's or figure's are in
`macso.config.views`. docs/studies.md explains every setting.
"""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from macso.config.names import Calibrator, Metric, keys_among
from macso.config.settings import Count, NonNegative, Settings, Several, expand_home
from macso.config.views import Figure, Table
from macso.conformal.cutoffs import as_fraction
from macso.data.formats import DOWNLOADS
from macso.evaluation.set_metrics import JUDGED_METRICS, USUAL_COVERAGE
from macso.runs.spec import Recipe
from macso.system.user_code import is_user_code

Values = Annotated[Several[Any], Field(min_length=1)]
Criterion = Literal["nll", "scaled-nll"]  # the validation score that selects hyperparameters
RECIPE = (*Recipe.__dataclass_fields__, "model")  # what a method or a sweep may change
USUAL_CRITERION = "nll"
USUAL_MINUTES = 240  # the time limit of a job whose data set gives none
Checksum = Annotated[str, Field(pattern="^(sha256:[0-9a-f]{64}|md5:[0-9a-f]{32})$")]


class Method(Settings):
    """A way to train. `macso.config.parts` checks the settings of the loss and the other parts."""

    loss: dict[str, Any] = Field({"name": "nll"})
    penalty: dict[str, Any] | None = None
    algorithm: dict[str, Any] | None = None
    average: dict[str, Any] | None = None
    predictor: dict[str, Any] | None = None
    # The recipe's values are checked later, once they are merged with a data set's recipe.
    recipe: Annotated[dict[str, Any], keys_among("setting", RECIPE)] = Field({})
    ensemble: Annotated[Count, Field(le=100)] = 1
    select: Criterion | None = None
    best_of: Several[str] = ()
    title: Annotated[str, Field(min_length=1, pattern=r"^[^\n]*$")] | None = None

    @model_validator(mode="after")
    def _check_best_of(self) -> Self:
        has_parts = self.penalty or self.algorithm or self.average or self.predictor or self.recipe
        if self.best_of and (has_parts or self.loss != {"name": "nll"}):
            raise ValueError(
                "best_of names whole methods, so it takes no loss, penalty, algorithm, average, "
                "predictor or recipe. Set these in the methods that it names."
            )
        return self


class OwnMetric(Settings):
    """A user's own metric, which a study scores beside the built-in metrics."""

    name: str
    better: Literal["lower", "higher"]
    margin: NonNegative = 0  # a difference up to this size is too small to matter

    @model_validator(mode="before")
    @classmethod
    def _check_name_and_direction(cls, values: Any) -> Any:
        name = values.get("name") if isinstance(values, dict) else values
        if not is_user_code(str(name)):
            raise ValueError(
                f"name your own as module:function, not {name!r}. Built-in metrics need no entry."
            )
        if not (isinstance(values, dict) and "better" in values):
            raise ValueError(f'say which way is better, as {{name: "{name}", better: lower}}')
        return values


class Study(Settings):
    """Which methods run on which data sets, and how they are selected, scored and reported."""

    datasets: Several[str] = ()
    methods: Several[str] = ()
    include: Several[str] = ()
    seeds: Count | None = None
    search_seeds: Count | Literal["all"] | None = None
    select: Criterion | None = None
    margins: dict[Metric, NonNegative] = Field({})
    shift: bool | None = None
    references: bool | None = None  # None means true, unless an including study says otherwise
    sweep: dict[str, Values] = Field({})
    grids: dict[str, Values] | None = None
    baseline: str | None = None
    focus: str | None = None
    calibrators: Several[Calibrator] | None = None  # None chooses by the number of classes
    metrics: Several[OwnMetric] = ()
    bins: Annotated[Count, Field(le=1000)] = 15
    coverage: float = USUAL_COVERAGE  # of conformal sets
    tables: dict[str, Table | None] = Field({})
    figures: dict[str, Figure | None] = Field({})
    without_gpu: str | None = None

    @field_validator("coverage")
    @classmethod
    def _check_coverage(cls, coverage: float) -> float:
        as_fraction(coverage)
        return coverage

    @field_validator("margins")
    @classmethod
    def _check_margins(cls, margins: dict[str, float]) -> dict[str, float]:
        """Refuse a margin that seems to be in percent, or that belongs to a user's metric."""
        for name, margin in margins.items():
            if is_user_code(name):
                raise ValueError(f"give the margin of {name} in `metrics`, beside its name")
            if JUDGED_METRICS[name].unit.scale > 1 and margin >= 0.25:
                raise ValueError(f"margins are fractions: for {margin:g}% write {margin / 100:g}")
        return margins

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if bool(self.datasets) != bool(self.methods) or not (self.datasets or self.include):
            raise ValueError("needs `datasets` and `methods`, or other studies to `include`")
        return self


class Mirrors(Settings):
    """Other addresses from which a file of the catalogue can be downloaded."""

    urls: Annotated[Several[Annotated[str, Field(pattern="^https?://")]], Field(min_length=1)]
    checksum: Checksum | None = None


class Top(Settings):
    """The top-level settings. Their defaults stand in the catalogue, config.yaml."""

    study: str | None
    data_dir: Path
    results_dir: Path
    device: Literal["auto", "cpu", "cuda"]
    runs_per_gpu: Count
    compile: bool | Literal["auto"]
    reuse: bool
    tensorboard: bool
    downloads: Annotated[dict[str, Mirrors], keys_among("file", DOWNLOADS)] = Field({})
    tables: dict[str, Table | None]
    figures: dict[str, Figure | None]
    datasets: dict[str, Any]  # each entry is checked later, once it has inherited from its base
    methods: dict[str, Any]
    studies: dict[str, Any]

    @field_validator("data_dir", "results_dir")
    @classmethod
    def _check_folder(cls, path: Path) -> Path:
        if {"{", "}"} & set(str(path)):
            raise ValueError("Snakemake reads braces in a path as wildcards; choose another folder")
        if expand_home(path).is_file():
            raise ValueError(f"{path} is a file, not a folder")
        return expand_home(path)
