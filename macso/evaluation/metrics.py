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
    top_label: bool = False  # it needs only each row's confidence, and whether that is right
    from_logits: str | None = None  # a more exact function, for where there are logits


def _percent(name: str) -> Unit:
    return Unit(name, "%", 100)


METRICS = {
    "accuracy": Metric(
        "macso.metrics.scores:accuracy", _percent("Accuracy"), higher_is_better=True, top_label=True
    ),
    "nll": Metric(
        "macso.metrics.scores:nll",
        Unit("NLL", digits=3),
        from_logits="macso.metrics.scores:nll_from_logits",
    ),
    "brier": Metric("macso.metrics.scores:brier", Unit("Brier", digits=4)),
    "ece": Metric("macso.metrics.binned:ece", _percent("ECE"), top_label=True),
    "sce": Metric("macso.metrics.binned:sce", Unit("SCE", "1e-3", 1000)),
    "adaptive_ece": Metric(
        "macso.metrics.binned:adaptive_ece", _percent("Adaptive ECE"), top_label=True
    ),
    "smooth_ece": Metric("macso.metrics.smooth:smooth_ece", _percent("Smooth ECE"), top_label=True),
}
FLOORS = {"ece": "ece_floor", "sce": "sce_floor"}  # those that `noise_floor` gives
CLASSWISE = Unit("Class-wise ECE", "%", 100)
