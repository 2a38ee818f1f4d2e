"""The result of one check."""

from typing import Literal, NamedTuple

Level = Literal["ok", "warning", "problem"]


class Finding(NamedTuple):
    """What a check found. A warning lets the study start, and a problem stops it."""

    level: Level
    text: str  # For a warning or a problem, this also says what to do.
