"""What the names in a file of predictions mean, be they columns of a CSV file or arrays."""

import re
from dataclasses import dataclass

from macso.metrics.inputs import Array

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
class Contents:
    """What a file holds, before it is checked."""

    kind: str  # logit or prob; or confidence, which is the top probability alone
    values: Array
    labels: Array | None  # numbers of classes
    classes: list[str]
    predicted: Array | None = None  # likewise
    correct: Array | None = None
    bare: bool = False  # a single column, whose name does not say of which class it is
    ids: Array | None = None  # of the rows
    groups: Array | None = None  # equal for rows that are not independent, such as one patient's


def role_of(name: str) -> str | None:
    """For a name in lower case."""
    plain = re.sub(r"[ .-]", "_", name)
    return next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, plain)), None)


def class_in(match: re.Match[str]) -> str | None:
    return match["a"] or match["b"] or match["c"]


def places_of(role: str, names: list[str]) -> list[int]:
    found = [place for place, name in enumerate(names) if role_of(name) == role]
    return found or (places_of("label if no other", names) if role == "label" else [])
