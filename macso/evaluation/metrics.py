"""Every metric of a study. A line here puts one in the scores, tables, verdicts and config."""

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


METRICS = {
    "accuracy": Metric("macso.metrics.scores:accuracy", Unit("Accuracy", "%", 100), True),
    "nll": Metric("macso.metrics.scores:nll", Unit("NLL", digits=3)),
    "brier": Metric("macso.metrics.scores:brier", Unit("Brier", digits=4)),
    "ece": Metric("macso.metrics.binned:ece", Unit("ECE", "%", 100)),
    "sce": Metric("macso.metrics.binned:sce", Unit("SCE", "1e-3", 1000)),
    "adaptive_ece": Metric("macso.metrics.binned:adaptive_ece", Unit("Adaptive ECE", "%", 100)),
    "smooth_ece": Metric("macso.metrics.smooth:smooth_ece", Unit("Smooth ECE", "%", 100)),
}
FLOORS = {"ece": "ece_floor", "sce": "sce_floor"}  # those that `noise_floor` gives
CLASSWISE = Unit("Class-wise ECE", "%", 100)
