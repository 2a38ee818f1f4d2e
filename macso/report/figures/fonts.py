"""Names in scripts that matplotlib's own font lacks, such as Chinese, Japanese and Korean."""

import re
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

USUAL = "DejaVu Sans"


@cache
def _characters(path: str) -> frozenset[str]:
    with suppress(OSError, RuntimeError):
        font = FT2Font(path)
        if font.scalable and "Last Resort" not in font.family_name:  # which is all boxes
            return frozenset(map(chr, font.get_charmap()))
    return frozenset()


@cache
def _families_for(wanted: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Installed fonts that have the characters, and the characters that none has."""
    families, missing = [USUAL], wanted - _characters(font_manager.findfont(USUAL))
    paths = font_manager.findSystemFonts() if missing else []  # not its cache, which may be old
    paths.sort(key=lambda path: ("regular" not in path.lower(), "sans" not in path.lower(), path))
    for path in paths:
        if missing & _characters(path):
            font_manager.fontManager.addfont(path)
            families.append(FT2Font(path).family_name)
            missing -= _characters(path)
    return families, missing


def make_legible(figure: Figure) -> str:
    """Give each text a font that has it, or else a number. Returns the key to those numbers."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    wanted = frozenset("".join(text.get_text() for text in texts)) - {"\n"}
    families, missing = _families_for(wanted)
    for text in texts:
        text.set_fontfamily(families)
    if not missing:
        return ""
    unknown, numbers = re.compile(f"[{re.escape(''.join(missing))}]+"), dict[str, str]()

    def numbered(text: str) -> str:
        return unknown.sub(lambda run: numbers.setdefault(run[0], f"[{len(numbers) + 1}]"), text)

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if unknown.search("".join(labels)):  # an axis writes its labels anew when it is drawn
            axis.set_ticklabels([numbered(label) for label in labels])
    for text in texts:
        text.set_text(numbered(text.get_text()))
    key = ", ".join(f"{number} is {run}" for run, number in numbers.items())
    return (
        f" No installed font can draw some names: {key}. Install one that can, such as Noto Sans "
        "CJK, and add `--forcerun figures`."
    )
