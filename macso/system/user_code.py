"""Recognises and loads a user's own code, such as a metric or a calibrator."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from macso.system.errors import UserError, cause_of


def is_user_code(name: str) -> bool:
    """Return whether a name has the form `module:Name`, in which users name their own code."""
    return bool(re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name))


def make_importable(folders: Iterable[Path]) -> None:
    """Put the folders that hold a user's modules on Python's path."""
    # Python would trust the cached bytecode of a file edited twice within a second.
    sys.dont_write_bytecode = True
    sys.path[:0] = [str(folder) for folder in folders if str(folder) not in sys.path]


@contextmanager
def user_errors_of(name: str) -> Iterator[None]:
    """Turn an error into one message if ``name`` is a user's code. Let other errors pass."""
    try:
        yield
    except Exception as error:
        if not is_user_code(name):
            raise
        raise UserError(f"{name}: {cause_of(error)}") from None
