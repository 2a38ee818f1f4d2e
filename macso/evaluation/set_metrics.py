"""The names and units of the scores of conformal sets.

They depend on a study's `coverage`, so they are computed beside the stored scores of `METRICS`.
"""

from typing import NamedTuple

from macso.evaluation.metrics import BUILT_IN_METRICS, Metric, Unit

USUAL_COVERAGE = 0.9
TARGET = "macso.evaluation.cross_fitting:with_set_scores"
SET_UNITS = {
    "coverage": Unit("Coverage", "%", 100),
    "size": Unit("Size", digits=3),
    "class_gap": Unit("Class gap", "%", 100),
}


class SetKind(NamedTuple):
    """A score of conformal sets, with one cutoff or with a cutoff for each class."""

    score: str
    by_class: bool

    @property
    def title(self) -> str:
        return self.score.upper() + (" by class" if self.by_class else "")

    def metric(self, name: str) -> str:
        """Return the name in metrics.csv of one of `SET_UNITS`, such as `lac_by_class_size`."""
        return f"{self.score}_by_class_{name}" if self.by_class else f"{self.score}_{name}"


SET_KINDS = [SetKind(score, flag) for flag in (False, True) for score in ("lac", "aps", "raps")]
# Only these get verdicts. Coverage is equal by construction, and the size of APS and RAPS rewards
# overconfidence.
SET_METRICS = {
    "lac_size": Metric(TARGET, Unit("Set size", digits=3), margin=0.02),
    "lac_class_gap": Metric(TARGET, Unit("Class coverage gap", "%", 100), margin=0.005),
}
JUDGED_METRICS = BUILT_IN_METRICS | SET_METRICS
