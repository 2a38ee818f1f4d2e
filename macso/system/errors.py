"""Errors that reach the user as one message, without a traceback."""

import errno
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path


class UserError(ValueError):
    """Something that the user can put right. The message says where, what, and what to do."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Return a message about a name that is not among ``known``, and suggest a similar name."""
    names = list(known)
    near = get_close_matches(str(name).lower(), names, n=1)
    hint = f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(names) or 'none'}."
    return f"unknown {kind} '{name}'. {hint}"


def check_option(option: str, kind: str, given: str | None, known: Collection[str]) -> None:
    """Raise an error if a command-line option is given, and names no known thing of its kind."""
    if given is not None and given not in known:
        raise UserError(f"--{option}: {unknown(kind, given, known)}")


def cause_of(error: Exception) -> str:
    """Return an error as a message for the user. An unexpected error gets its type's name."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return (
            f"the disk is full ({error}). Free some space and start again: finished work is kept."
        )
    plain = isinstance(error, UserError | OSError)
    return str(error) if plain else f"{type(error).__name__}: {error}"


def first_sentence(error: BaseException) -> str:
    """Return the start of a library's long message. A line that ends in a colon needs the next."""
    text = ""
    for line in filter(None, map(str.strip, str(error).splitlines())):
        text = f"{text} {line}".strip()
        if not text.endswith(":"):
            break
    return text.rstrip(":") or type(error).__name__


def text_of(log: Path) -> str:
    """Return a log's text, or "" if it does not exist."""
    return log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""


def last_error(log: Path) -> str:
    """Return macso's own last message in a log, which may have several lines, or ""."""
    _, found, cause = f"\n{text_of(log)}".rpartition("\nError: ")
    return cause.strip() if found else ""


def require(extra: str, *modules: str) -> None:
    """Raise an error if an optional extra's libraries are missing. They are not imported."""
    if missing := [name for name in modules if not find_spec(name)]:
        raise UserError(
            f"this needs {missing[0]}. In macso's folder, run: pip install '.[{extra}]'"
        )


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """End the program with one message if the fault is the user's or the machine's."""
    try:
        yield
    except (UserError, OSError) as error:
        print(f"Error: {cause_of(error)}", file=sys.stderr)
        sys.exit(1)
