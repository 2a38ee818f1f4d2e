"""Recognises the names of the columns or arrays in a user's file of predictions."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from macso.metrics.inputs import Array

if TYPE_CHECKING:
    from macso.data.tables.table import Table

_TRUE = r"true|truth|actual|gold|gt|ground_?truth|real"
_PREDICTED = r"pred|preds|predicted|predictions?"
_LABEL = r"labels?|class|y|targets?"
ROLES = {
    "label": rf"labels?|targets?|{_TRUE}|({_TRUE})_?({_LABEL})|({_LABEL})_?({_TRUE})",
    "label if no other": r"class|y|y_?(test|val)",
    "predicted": rf"{_PREDICTED}|({_PREDICTED})_?({_LABEL})|({_LABEL})_?({_PREDICTED})|y_?hat",
    "confidence": r"conf|confidences?|(max|top)_?(prob|proba|probability|confidence)",
    "correct": r"(is_)?correct",
    "id": r"ids?|(sample|row|image)_?ids?|file_?names?|paths?",
    "group": r"groups?|group_?ids?",
}
_KIND = r"(?:y_|pred_|predict_|predicted_)?(?:(logit)s?|(prob)(?:s|as?|abilit(?:y|ies))?)"
# The class follows a separator, stands in brackets, or is a number.
_OF_CLASS = r"(?: ?[\[(](?P<a>.+)[\])]|[_ .:-](?P<b>.+)|(?P<c>\d+))"
VALUES, ONE_HOT = re.compile(f"{_KIND}{_OF_CLASS}?"), re.compile(f"(?:label|y_true){_OF_CLASS}")


@dataclass(frozen=True)
class Asked:
    """The columns that a user has named: that of the true classes, and those of subgroups."""

    label: str | None = None
    subgroups: tuple[str, ...] = ()

    def subgroups_in(self, table: "Table") -> dict[str, Array]:
        """Return each row's value in each column of subgroups."""
        from macso.data.subgroups import values_in  # its imports are slow

        found = {column: values_in(table, column) for column in self.subgroups}
        return {column: names[codes] for column, (names, codes) in found.items()}


UNASKED = Asked()


@dataclass(frozen=True)
class Contents:
    """What a file holds, before it is checked.

    Attributes:
        kind: what the `values` are. A confidence is the probability of the top class alone.
        labels: each row's true class, as an index into `classes`. With confidences it is a name.
        predicted: the predicted classes in the same form, if the file has them.
        bare: whether the values are a single column whose name does not say which class it is for.
        groups: equal for rows that are not independent, such as the visits of one patient.
    """

    kind: str
    values: Array
    labels: Array | None
    classes: list[str]
    predicted: Array | None = None
    correct: Array | None = None
    bare: bool = False
    ids: Array | None = None
    groups: Array | None = None
    subgroups: dict[str, Array] = field(default_factory=dict)


def role_of(name: str) -> str | None:
    """Return the key of ROLES that a lower-case name matches, or None."""
    plain = re.sub(r"[ .-]", "_", name)
    return next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, plain)), None)


def class_in(match: re.Match[str]) -> str | None:
    """Return the class that a match of VALUES or ONE_HOT names, such as `cat` in `prob_cat`."""
    return match["a"] or match["b"] or match["c"]


def indices_of(role: str, names: list[str]) -> list[int]:
    """Return the indices of the names that have a role."""
    found = [index for index, name in enumerate(names) if role_of(name) == role]
    return found or (indices_of("label if no other", names) if role == "label" else [])
