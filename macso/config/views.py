"""The settings of a table or figure, as written under `tables` and `figures` in a config."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from macso.config.names import CalibratorOrRaw, Metric
from macso.config.settings import Settings, Several
from macso.config.view_kinds import FIGURES, TABLES, Kind, Split
from macso.evaluation.calibrators import CALIBRATORS, RAW, calibrator_named
from macso.evaluation.stored import Scoring
from macso.system.errors import unknown

DEFAULT_METRICS = ("accuracy", "brier", "ece", "sce")


class View(Settings):
    """A table or figure. It shows all data sets and methods, unless it names some of them."""

    KINDS: ClassVar[dict[str, Kind]]

    datasets: Several[str] = ()
    methods: Several[str] = ()
    metrics: Annotated[Several[Metric], Field(min_length=1)] = DEFAULT_METRICS
    split: Split = "test"
    calibrators: Annotated[Several[CalibratorOrRaw], Field(min_length=1)] = (RAW,)
    kind: str

    @field_validator("kind")
    @classmethod
    def _is_registered(cls, name: str) -> str:
        if name not in cls.KINDS:
            raise ValueError(unknown("kind", name, cls.KINDS))
        return name

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        kind = self.KINDS[self.kind]
        if self.split not in kind.splits:
            raise ValueError(f"the kind '{self.kind}' cannot show the split '{self.split}'")
        if self.metrics != DEFAULT_METRICS and not kind.takes_metrics:
            raise ValueError(f"metrics do not apply to the kind '{self.kind}'")
        if self.calibrators != (RAW,) and not kind.calibrators:
            raise ValueError(f"calibrators do not apply to the kind '{self.kind}'")
        return self


class Table(View):
    KINDS = TABLES


class Figure(View):
    KINDS = FIGURES


def own_tables(scoring: Scoring) -> dict[str, Table | None]:
    """Return tables for a user's own calibrators and metrics.

    The catalogue has tables for the built-in ones, so the user need not ask for these either.
    """
    tables: dict[str, Table | None] = {}
    for name in (name for name in scoring.calibrators if name not in CALIBRATORS):
        for split in ("test", "shift"):
            label = f"{split}-{calibrator_named(name).title.lower()}"
            tables[label] = Table(kind="metrics", split=split, calibrators=(name,))
        for kind in ("two-class", "subgroups"):
            label = f"{kind}-{calibrator_named(name).title.lower()}"
            tables[label] = Table(kind=kind, calibrators=(name,))
    if scoring.own_metrics:
        metrics, calibrators = tuple(scoring.own_metrics), (RAW, *scoring.calibrators)
        tables["own-metrics"] = Table(kind="metrics", metrics=metrics, calibrators=calibrators)
    return tables
