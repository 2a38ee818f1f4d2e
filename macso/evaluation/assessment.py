"""The records that judge predictions as risks of an event, as a whole and in each subgroup.

They hold no NaN and no array, so that they can be stored as JSON. `two_class.assess` makes them.
"""

from dataclasses import dataclass, field
from typing import TypeVar

Scored = TypeVar("Scored")


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def excludes(self, value: float) -> bool:
        return not self.low <= value <= self.high


@dataclass(frozen=True)
class Curve:
    """The points of a curve, with a 95% interval at each point."""

    x: list[float]
    y: list[float]
    low: list[float]
    high: list[float]


@dataclass(frozen=True)
class Spread:
    """How the predicted risks are spread, for each outcome.

    Attributes:
        edges: the edges of equal bins from 0. The last bin also counts any higher risk.
        events: the number of events in each bin.
        others: the number of other rows in each bin.
    """

    edges: list[float]
    events: list[int]
    others: list[int]


@dataclass(frozen=True, kw_only=True)
class RiskScores:
    """The scores of some rows. A score that they cannot give is None, and `notes` says why.

    Attributes:
        mean_risk: the mean of the predicted risks.
        observed: the share of the rows that are events.
        brier: summed over both classes like `macso.metrics.brier`, so twice the mean of (p - y)^2.
    """

    rows: int
    events: int
    observed: Estimate | None = None
    mean_risk: Estimate | None = None
    observed_to_expected: Estimate | None = None
    intercept: Estimate | None = None
    slope: Estimate | None = None
    auroc: Estimate | None = None
    average_precision: Estimate | None = None
    nll: Estimate | None = None
    brier: Estimate | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Assessment(RiskScores):
    """The scores and curves of one model on one set of rows.

    Attributes:
        event: the index of the class whose risk is judged.
        calibration: the observed share of events, by predicted risk.
        decision: the net benefit of treating the rows from a threshold of risk, by threshold.
        treat_all: the net benefit of treating every row, at the same thresholds. Treating no row
            has a net benefit of 0.
        subgroups: the scores of each subgroup, by its column and then by its value there.
    """

    event: int
    event_name: str
    spread: Spread
    calibration: Curve | None = None
    decision: Curve | None = None
    treat_all: list[float] = field(default_factory=list)
    subgroups: dict[str, dict[str, RiskScores]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ClassScores:
    """The scores of a subgroup, if there are more than two classes.

    Attributes:
        ece_floor: the ECE that a perfectly calibrated model would get on these rows.
    """

    rows: int
    accuracy: Estimate | None = None
    nll: Estimate | None = None
    brier: Estimate | None = None
    ece: Estimate | None = None
    ece_floor: float | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Assessments:
    """What is found of one model as trained and under each calibrator, by the calibrator's name.

    Attributes:
        two_class: empty unless there are two classes.
        subgroups: with more classes, the scores of each subgroup, by its column and its value.
        notes: why something is left out.
    """

    two_class: dict[str, Assessment] = field(default_factory=dict)
    subgroups: dict[str, dict[str, dict[str, ClassScores]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def by_name(subgroups: dict[str, dict[str, Scored]]) -> dict[str, Scored]:
    """Return the scores of each subgroup under a name such as "sex = female"."""
    return {
        f"{column} = {value}": scores
        for column, by_value in subgroups.items()
        for value, scores in by_value.items()
    }
