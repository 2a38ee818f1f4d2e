"""The registry of metrics. An entry adds a metric to the scores and the verdicts.

A table or figure shows a metric if its `metrics` names it. Reports list metrics in this order.
"""

from typing import NamedTuple


class Unit(NamedTuple):
    """How a value is shown. Stored values are fractions; only tables and figures scale them.

    `Unit("ECE", "%", 100)` shows 0.0152 as 1.52, under the heading "ECE (%)".
    """

    name: str
    unit: str = ""
    scale: float = 1
    digits: int = 2

    @property
    def heading(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def number(self, value: float, sign: str = "") -> str:
        """Format a value without its unit. With ``sign="+"``, a positive value gets a plus."""
        return f"{value * self.scale:{sign}.{self.digits}f}".replace("-", "−")

    def text(self, value: float) -> str:
        """Format a value with its unit, for a sentence."""
        return f"{value * self.scale:.{self.digits}f}{self.unit.removeprefix('1')}"


class Metric(NamedTuple):
    """An entry of the registry.

    Attributes:
        target: the `module:function` that takes probabilities and labels, and optionally `bins`.
        margin: two methods that differ by less are equivalent, unless a study sets another margin.
        shrinks_with_classes: whether the metric, and so its margin, scales as 2 / K for K classes.
        top_label: whether the function also accepts a `macso.metrics.inputs.TopLabel` in place of
            the probabilities. That is quicker, and serves files that have only the top confidence.
        ranks: whether it accepts a `TopLabel` or a `Ranking`, because only the order of the
            confidences counts.
        from_logits: a more exact function of logits and labels, used where logits are known.
    """

    target: str
    unit: Unit
    higher_is_better: bool = False
    margin: float = 0
    shrinks_with_classes: bool = False
    top_label: bool = False
    ranks: bool = False
    from_logits: str | None = None

    @property
    def resampled(self) -> str | None:
        """Return the metric's namesake in `macso.metrics.resampled`, if it has one.

        That function scores all bootstrap samples at once. Without it, `target` is called once for
        each sample.
        """
        from macso.metrics import resampled

        name = self.target.partition(":")[2]
        is_there = self.target.startswith("macso.") and hasattr(resampled, name)
        return f"{resampled.__name__}:{name}" if is_there else None

    @property
    def noun(self) -> str:
        """Return the metric's name as it is written within a sentence."""
        name = self.unit.name
        is_a_word = name[1:2].islower() and name != "Brier" and self.target.startswith("macso.")
        return name[0].lower() + name[1:] if is_a_word else name


METRICS = {
    "accuracy": Metric(
        "macso.metrics.scores:accuracy",
        Unit("Accuracy", "%", 100),
        higher_is_better=True,
        margin=0.005,
        top_label=True,
    ),
    "nll": Metric(
        "macso.metrics.scores:nll",
        Unit("NLL", digits=3),
        margin=0.01,
        from_logits="macso.metrics.scores:nll_from_logits",
    ),
    "brier": Metric("macso.metrics.scores:brier", Unit("Brier", digits=4), margin=0.005),
    "ece": Metric("macso.metrics.binned:ece", Unit("ECE", "%", 100), margin=0.005, top_label=True),
    "sce": Metric(
        "macso.metrics.binned:sce",
        Unit("SCE", "1e-3", 1000),
        margin=0.005,
        shrinks_with_classes=True,
    ),
    "adaptive_ece": Metric(
        "macso.metrics.binned:adaptive_ece",
        Unit("Adaptive ECE", "%", 100),
        margin=0.005,
        top_label=True,
    ),
    "smooth_ece": Metric(
        "macso.metrics.smooth:smooth_ece",
        Unit("Smooth ECE", "%", 100),
        margin=0.005,
        top_label=True,
    ),
    "aurc": Metric(
        "macso.metrics.failures:aurc",
        Unit("AURC", "1e-3", 1000),
        margin=0.002,
        ranks=True,
    ),
    "augrc": Metric(
        "macso.metrics.failures:augrc",
        Unit("AUGRC", "1e-3", 1000),
        margin=0.002,
        ranks=True,
    ),
    "failure_auroc": Metric(
        "macso.metrics.failures:failure_auroc",
        Unit("Failure AUROC", "%", 100),
        higher_is_better=True,
        margin=0.005,
        ranks=True,
    ),
}
# A long-tailed data set is also scored by these on its frequent classes and on its rare classes.
BY_GROUP = {"accuracy": "accuracy", "ece": "ECE"}
TAIL_METRICS = {
    f"{group}_{name}": METRICS[name]._replace(unit=Unit(f"{group.title()}-class {noun}", "%", 100))
    for name, noun in BY_GROUP.items()
    for group in ("frequent", "rare")
}
# These take the probabilities on the test set and on an out-of-distribution (OOD) set.
OOD_METRICS = {
    "ood_auroc": Metric("macso.metrics.ood:ood_auroc", Unit("OOD AUROC", "%", 100), True, 0.01),
    "fpr95": Metric("macso.metrics.ood:fpr95", Unit("FPR95", "%", 100), margin=0.01),
}
BUILT_IN_METRICS = METRICS | TAIL_METRICS | OOD_METRICS
FLOORS = {"ece": "ece_floor", "sce": "sce_floor"}  # the names of the metrics' noise floors
CLASSWISE = Unit("Class-wise ECE", "%", 100)


def own_metric(target: str, higher_is_better: bool = False, margin: float = 0) -> Metric:
    """Return an entry for a user's `module:function`, which is also its name in metrics.csv."""
    return Metric(target, Unit(target.rpartition(":")[2], digits=4), higher_is_better, margin)
