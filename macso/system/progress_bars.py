"""Progress bars for what a user waits for."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], what: str) -> Iterable[Item]:
    """On a terminal alone, and gone when the work is done."""
    return tqdm(items, what, leave=False, disable=None)


def logged_progress(items: Iterable[Item], what: str, total: int | None) -> Iterable[Item]:
    """Of files, once they have taken a while; in a job's log too, which `macso run` follows."""
    return tqdm(items, what, total, leave=False, unit=" files", delay=2, mininterval=2)
