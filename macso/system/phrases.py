"""Formats numbers and lists for use in a sentence."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """Return a phrase such as "1 run" or "2,000 runs"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Iterable[str], word: str = "and") -> str:
    """Return a phrase such as "a, b and c"."""
    *most, last = names
    return f"{', '.join(most)} {word} {last}" if most else last


def a_or_an(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


def in_bytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def in_time(seconds: float) -> str:
    if seconds < 120:
        return counted(round(seconds), "second")
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"
