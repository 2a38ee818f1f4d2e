"""The settings of tables and figures."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from macso.config.names import CalibratorOrRaw, Metric
from macso.config.settings import (
    Settings,
    Several,
)
from macso.evaluation.calibrators import CALIBRATORS, RAW, calibrator_named
from macso.evaluation.stored import Scoring

OTHER_SPLITS = {
    "metrics": ("val", "shift"),
    "overview": ("shift",),
    "datasets": ("val", "shift"),
    "sweep": ("val", "shift"),
    "differences": ("shift", "ood"),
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
        "ood",
        "risk-coverage",
        "classwise",
        "reliability",
        "errors",
        "examples",
        "severity",
        "sweep",
    ),
}


class View(Settings):
    """A table or figure. It shows all data sets and methods unless it names some."""

    datasets: Several[str] = ()
    methods: Several[str] = ()
    metrics: Annotated[Several[Metric], Field(min_length=1)] = ("accuracy", "brier", "ece", "sce")
    split: Literal["val", "test", "shift", "ood"] = "test"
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
    kind: Literal[
        "metrics", "overview", "datasets", "classwise", "ood", "cost", "selection", "published"
    ]


class Figure(View):
    kind: Literal[
        "differences",
        "reliability",
        "risk-coverage",
        "errors",
        "classwise",
        "severity",
        "sweep",
        "convergence",
        "penalty",
        "examples",
        "distances",
    ]


def own_tables(scoring: Scoring) -> dict[str, Table | None]:
    """A user's calibrators and metrics get tables unasked, as the catalogue's have."""
    tables: dict[str, Table | None] = {}
    for name in (name for name in scoring.calibrators if name not in CALIBRATORS):
        for split in ("test", "shift"):
            label = f"{split}-{calibrator_named(name).title.lower()}"
            tables[label] = Table(kind="metrics", split=split, calibrators=(name,))
    if scoring.own_metrics:
        shown = {"metrics": tuple(scoring.own_metrics), "calibrators": (RAW, *scoring.calibrators)}
        tables["own-metrics"] = Table.model_validate({"kind": "metrics", **shown})
    return tables
