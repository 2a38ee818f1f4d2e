"""Progress bars for what a user waits for."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], what: str) -> Iterable[Item]:
    """Show a bar for the items, but only on a terminal and after a moment."""
    return tqdm(items, what, leave=False, disable=None, delay=0.2)


def logged_progress(items: Iterable[Item], what: str, total: int | None) -> Iterable[Item]:
    """Show a bar for files that take a while. `macso run` reads it from the job's log."""
    return tqdm(items, what, total, leave=False, unit=" files", delay=2, mininterval=2)
