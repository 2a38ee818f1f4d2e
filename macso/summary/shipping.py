"""Declares the record of what `macso export` ships on a data set, and of how good that is.

`macso.verdicts.shipping` decides. The findings, the model card and the last lines of `macso export`
and `macso fit` all word this one record, so they cannot disagree.
"""

from dataclasses import dataclass

from macso.evaluation.assessment import Assessment


@dataclass(frozen=True)
class Rival:
    """A reference model's test NLL, and the 95% interval of the shipped method's minus that."""

    title: str
    nll: float
    low: float | None  # None if the test rows come in too few groups for an interval
    high: float | None

    @property
    def wins(self) -> bool:
        return self.low is not None and self.low > 0

    @property
    def loses(self) -> bool:
        return self.high is not None and self.high < 0


@dataclass(frozen=True)
class Shipping:
    """The method and the calibrator to export. Validation data alone has chosen both.

    Attributes:
        label: the method's name in the config, with the value of its sweep.
        why_method: a sentence that says why it was chosen, or "" if there was no choice.
        why_calibrator: the same for the calibrator.
        ranking: each method's label and validation NLL, best first.
        nll: the method's test NLL with that calibrator, as the mean over ``seeds`` seeds.
        rivals: the reference models, with the same seeds and calibrator.
        learnt_nothing: whether the exported model is no better than a constant guess.
        risks: with two classes, the exported model's scores on the test rows. Only a report's
            record has them.
    """

    label: str
    title: str
    calibrator: str
    why_method: str
    why_calibrator: str
    ranking: list[tuple[str, float]]
    nll: float
    seeds: int
    rivals: list[Rival]
    learnt_nothing: bool
    risks: Assessment | None = None
