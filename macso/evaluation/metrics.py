"""Every metric of a study. An entry here puts one in the scores, tables, verdicts and config."""

from typing import NamedTuple


class Unit(NamedTuple):
    """How a value is shown. Stored values are fractions; only tables and figures scale them."""

    name: str
    unit: str = ""
    scale: float = 1
    digits: int = 2

    @property
    def heading(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def text(self, value: float) -> str:
        return f"{value * self.scale:.{self.digits}f}{self.unit.removeprefix('1')}"


class Metric(NamedTuple):
    """``target`` names a function of probabilities and labels, and of ``bins`` if it takes that."""

    target: str
    unit: Unit
    higher_is_better: bool = False
    margin: float = 0  # within which two methods are equivalent, unless a study says otherwise
    shrinks_with_classes: bool = False  # the metric, and so its margin, as 2 / K
    top_label: bool = False  # it needs only each row's confidence, and whether that is right
    from_logits: str | None = None  # a more exact function, for where there are logits
    resampled: str | None = None  # a quicker way than to call it for each bootstrap sample


METRICS = {
    "accuracy": Metric(
        "macso.metrics.scores:accuracy",
        Unit("Accuracy", "%", 100),
        higher_is_better=True,
        margin=0.005,
        top_label=True,
        resampled="macso.metrics.resampled:accuracy",
    ),
    "nll": Metric(
        "macso.metrics.scores:nll",
        Unit("NLL", digits=3),
        margin=0.01,
        from_logits="macso.metrics.scores:nll_from_logits",
        resampled="macso.metrics.resampled:nll",
    ),
    "brier": Metric(
        "macso.metrics.scores:brier",
        Unit("Brier", digits=4),
        margin=0.005,
        resampled="macso.metrics.resampled:brier",
    ),
    "ece": Metric(
        "macso.metrics.binned:ece",
        Unit("ECE", "%", 100),
        margin=0.005,
        top_label=True,
        resampled="macso.metrics.resampled:ece",
    ),
    "sce": Metric(
        "macso.metrics.binned:sce",
        Unit("SCE", "1e-3", 1000),
        margin=0.005,
        shrinks_with_classes=True,
        resampled="macso.metrics.resampled:sce",
    ),
    "adaptive_ece": Metric(
        "macso.metrics.binned:adaptive_ece",
        Unit("Adaptive ECE", "%", 100),
        margin=0.005,
        top_label=True,
        resampled="macso.metrics.resampled:adaptive_ece",
    ),
    "smooth_ece": Metric(
        "macso.metrics.smooth:smooth_ece",
        Unit("Smooth ECE", "%", 100),
        margin=0.005,
        top_label=True,
        resampled="macso.metrics.resampled:smooth_ece",
    ),
}
FLOORS = {"ece": "ece_floor", "sce": "sce_floor"}  # those that `noise_floor` gives
CLASSWISE = Unit("Class-wise ECE", "%", 100)
