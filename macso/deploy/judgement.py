"""Answers "can I ship this?" for a chosen model. The card and the commands open with the answer."""

import textwrap
from typing import NamedTuple

from macso.deploy.choice import Choice
from macso.evaluation.assessment import Assessment
from macso.metrics import accuracy, ece, noise_floor
from macso.report import shipping as words
from macso.report.conclusions import FEW, conclusions, is_close
from macso.study.assessments import assessment_of

FLOOR_DRAWS, WIDTH = 10, 100


class Judgement(NamedTuple):
    """A one-sentence answer, the facts behind it, and the warnings that a user must read.

    Attributes:
        assessment: the scores and curves of the risks, if there are two classes.
    """

    answer: str
    facts: list[str]
    warnings: list[str]
    assessment: Assessment | None

    def __str__(self) -> str:
        lines = [textwrap.fill(f"Can I ship this? {self.answer}", WIDTH)]
        for text in (*self.facts, *(f"Note: {warning}" for warning in self.warnings)):
            lines.append(textwrap.fill(text, WIDTH, initial_indent="  ", subsequent_indent="    "))
        return "\n".join(lines)


def _doubts(assessment: Assessment) -> list[str]:
    """Return the reasons to doubt a model's risks."""
    ratio, slope = assessment.observed_to_expected, assessment.slope
    if (ratio and ratio.excludes(1) and not is_close(ratio)) or (
        slope and slope.excludes(1) and not is_close(slope)
    ):
        return ["its risks are miscalibrated on the test rows"]
    if min(assessment.events, assessment.rows - assessment.events) < FEW:
        return [f"with under {FEW} test rows of a class, its calibration is uncertain"]
    return []


def judge(choice: Choice, bins: int) -> Judgement:
    """Return the judgement of a chosen model, by its predictions on the test rows."""
    shipping, test, data = choice.shipping, choice.calibrated.test, choice.data
    folders, fitted = [run.folder for run in choice.runs], choice.calibrated.fitted
    assessment = assessment_of(choice.experiment, folders, choice.calibrator, fitted)
    facts = words.against_references(shipping)
    if assessment is None:
        error, floor = ece(test.top, (), bins), noise_floor(test.probs, bins, FLOOR_DRAWS).ece
        facts.append(
            f"It is right on {accuracy(test.top, ()):.1%} of {data.rows('test'):,} test rows. Its "
            f"calibration error (ECE) is {error:.1%}, where a perfectly calibrated model would "
            f"show {floor:.1%}."
        )
        doubts = ["it is miscalibrated on the test rows"] if error > 2 * floor + 0.01 else []
    else:
        facts += conclusions(assessment)
        doubts = _doubts(assessment)
    if any("gives the label away" in note for note in data.notes):
        doubts.insert(0, "a column gives the label away, so the scores may be too good")
    if shipping.learnt_nothing:
        answer = f"No. {words.LEARNT_NOTHING}"
    elif simpler := words.simpler_wins(shipping):
        answer = f"Probably not. {simpler}"
    elif doubts:
        answer = f"Only with care: {', and '.join(doubts)}."
    else:
        answer = "Yes, for inputs like its test rows."
    warnings = [f"{text[0].upper()}{text[1:]}." for text in choice.calibrated.warnings]
    return Judgement(answer, facts, warnings + data.notes, assessment)
