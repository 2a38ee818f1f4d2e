"""Fits the conformal sets of an exported model, and says what they guarantee.

The validation rows chose the epoch, the settings and the calibrator. So the cutoffs come from the
study's test rows, which chose nothing. The probabilities do not depend on the cutoffs.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from macso.conformal import ConformalSets
from macso.conformal.cutoffs import count_of, fewest_rows
from macso.deploy.choice import Choice
from macso.evaluation import stored
from macso.evaluation.cross_fitting import Halves
from macso.evaluation.set_metrics import SetKind
from macso.evaluation.set_scores import SetScores
from macso.migrations.groups import add_groups
from macso.predictions.base import Predictions
from macso.system.errors import UserError
from macso.system.phrases import counted

# Another device or batch size changes the last digits of a probability. Without this relative
# slack, all rows that tie with a cutoff could fall below it.
SLACK = 1e-4


class ShippedSets(NamedTuple):
    """Fitted sets, with what the model card says about them.

    Attributes:
        rows: the number of test rows that set the cutoffs.
        groups: the number of their groups, if they form groups.
        is_timed: whether the test rows are the latest rows, rather than a random sample.
        expected: the scores on the test rows, where each half sets the other half's cutoffs.
    """

    fitted: ConformalSets
    rows: int
    groups: int | None
    is_timed: bool
    expected: SetScores

    @property
    def summary(self) -> str:
        """Return a sentence on what to expect of the sets."""
        found = self.expected
        return (
            f"Its conformal sets aim at a coverage of {100 * self.fitted.coverage:g}%. On test "
            f"rows that did not set their cutoffs, they cover {found.coverage:.1%}, with "
            f"{found.size:.2f} classes on average, and {found.empty:.1%} of them are empty."
        )

    def sentences(self) -> list[str]:
        """Return the sentences of the model card."""
        kind, unit = self.fitted, "rows" if self.groups is None else "groups"
        rows = f"the study's {self.rows:,} test rows"
        subject = "a new row"
        if self.groups is not None:
            rows += f", in {self.groups:,} groups that count equally"
            subject = "a row that is drawn at random from a new group"
        if kind.by_class:
            scope = (
                "That holds within each true class, so it survives a change of the classes' "
                "shares. It does not hold for each input or subgroup."
            )
        else:
            scope = "It does not hold for each class, input or subgroup, or at another base rate."
        if self.is_timed:
            condition = (
                "This study is split by time, and later rows are not exchangeable with earlier "
                "rows. So nothing is guaranteed here."
            )
        else:
            condition = "Nothing is guaranteed if the inputs shift, or drift over time."
        return [
            f"{self.summary} For this estimate, each half of the test rows set the cutoffs of the "
            "other half. Half as many rows give larger sets, and full sets if they are too few.",
            f"The score is {kind.score.upper()}. The shipped cutoffs were set by {rows}. Those "
            "rows chose nothing else, and the cutoffs change no probability.",
            f"If new {unit} are exchangeable with the test {unit}, the set of {subject} holds its "
            f"true class with a probability of at least {100 * kind.coverage:g}%. This is a "
            f"marginal guarantee: an average over new {unit} and over the draw of the test {unit}. "
            f"{scope}",
            f"{condition} Check the coverage on new data with macso score.",
            self._rule(),
        ]

    def _rule(self) -> str:
        """Return how to make the sets from the probabilities, as a user of model.onnx must."""
        kind = self.fitted
        value = "its probability"
        if kind.score != "lac":
            value = "the sum of the probabilities that rank below it"
        if kind.score == "raps":
            value += f", minus {kind.penalty:g} for each of its ranks beyond {kind.free_ranks},"
        limit = "its own cutoff" if kind.by_class else repr(kind.cutoffs[0])
        return (
            f"A class is in the set if {value} is at least {limit}. model.json has each class's "
            "cutoff under sets.cutoffs."
        )


def _test_rows(choice: Choice) -> Predictions:
    """Return the calibrated test predictions, with their groups if the data has groups."""
    test, source, folder = choice.calibrated.test, choice.experiment.source, choice.runs[0].folder
    if not source.grouped or test.groups is not None:
        return test
    if not add_groups(folder, source):
        raise UserError("--coverage needs the groups of the test rows, which are no longer known")
    return replace(test, groups=stored.arrays(folder)["test_groups"])


def _require_enough(kind: ConformalSets, test: Predictions, classes: list[str]) -> None:
    """Refuse test rows that are so few that some class would be in every set."""
    needed, groups = fewest_rows(kind.coverage), test.groups
    parts = {"the study": np.ones(len(test.labels), bool)}
    if kind.by_class:
        parts = {f"the class '{name}'": test.labels == k for k, name in enumerate(classes)}
    for name, rows in parts.items():
        count = count_of(int(rows.sum()), None if groups is None else groups[rows])
        if count < needed:
            unit = counted(needed, "test row" if groups is None else "test group")
            each, advice = (
                (" of each class", ", leave out --by-class") if kind.by_class else ("", "")
            )
            raise UserError(
                f"--coverage {kind.coverage} needs at least {unit}{each}, but {name} has "
                f"{count:,}. Lower the coverage{advice} or add data."
            )


def fit_sets(choice: Choice, kind: ConformalSets) -> ShippedSets:
    """Fit sets of some kind to the calibrated probabilities of the chosen model's test rows."""
    test, table = _test_rows(choice), choice.experiment.source.raw.table
    _require_enough(kind, test, choice.data.classes)
    cutoffs = replace(kind).fit(test.probs, test.labels, test.groups).cutoffs
    (expected,) = (
        Halves(test, kind.coverage)
        .scores(test.probs, [SetKind(kind.score, kind.by_class)])
        .values()
    )
    return ShippedSets(
        fitted=replace(kind, cutoffs=[x - SLACK * abs(x) for x in cutoffs]),
        rows=len(test.labels),
        groups=None if test.groups is None else count_of(len(test.labels), test.groups),
        is_timed=bool(table and table.time),
        expected=expected,
    )
