"""The error that reaches users as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """Something that the user can put right. The message says where, what, and what to do."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """A message for a name that is not among ``known``, with the nearest one if any is near."""
    names = list(known)
    near = get_close_matches(str(name).lower(), names, n=1)
    hint = f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(names) or 'none'}."
    return f"unknown {kind} '{name}'. {hint}"
