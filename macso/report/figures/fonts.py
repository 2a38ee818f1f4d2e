"""Keeps names readable in writing systems that matplotlib's font lacks, such as Chinese.

Such a name is drawn in an installed font that has its characters. If there is no such font, the
name is replaced by a number, which the figure's caption explains.
"""

import re
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

DEFAULT_FONT = "DejaVu Sans"


@cache
def _characters(path: str) -> frozenset[str]:
    """Return the characters that a font file can draw. An unreadable file has none."""
    with suppress(OSError, RuntimeError):
        font = FT2Font(path)
        if font.scalable and "Last Resort" not in font.family_name:  # That font draws only boxes.
            return frozenset(map(chr, font.get_charmap()))
    return frozenset()


@cache
def _families_for(wanted: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Return font families that can draw the wanted characters, and the characters left over."""
    families, missing = [DEFAULT_FONT], wanted - _characters(font_manager.findfont(DEFAULT_FONT))
    # Search the disk, because matplotlib's cached list lacks fonts that were installed later.
    paths = font_manager.findSystemFonts() if missing else []
    paths.sort(key=lambda path: ("regular" not in path.lower(), "sans" not in path.lower(), path))
    for path in paths:
        if missing & _characters(path):
            font_manager.fontManager.addfont(path)
            families.append(FT2Font(path).family_name)
            missing -= _characters(path)
    return families, missing


def make_legible(figure: Figure) -> str:
    """Give each text of a figure a font that can draw it, or replace it by a number.

    Return the sentences that explain those numbers in the caption, or "" if there are none.
    """
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    wanted = frozenset("".join(text.get_text() for text in texts)) - {"\n"}
    families, missing = _families_for(wanted)
    for text in texts:
        text.set_fontfamily(families)
    if not missing:
        return ""
    unknown = re.compile(f"[{re.escape(''.join(missing))}]+")
    numbers: dict[str, str] = {}

    def number_of(match: re.Match[str]) -> str:
        return numbers.setdefault(match[0], f"[{len(numbers) + 1}]")

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        # An axis rewrites its labels when it is drawn, so changing their texts is not enough.
        if unknown.search("".join(labels)):
            axis.set_ticklabels([unknown.sub(number_of, label) for label in labels])
    for text in texts:
        text.set_text(unknown.sub(number_of, text.get_text()))
    key = ", ".join(f"{number} is {name}" for name, number in numbers.items())
    return (
        f" No installed font can draw some names: {key}. Install one that can, such as Noto Sans "
        "CJK, and add `--forcerun figures`."
    )
