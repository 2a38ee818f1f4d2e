"""Decides which spellings of a column's name, a category or a class mean the same thing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence

TRUTH = {"true": "1", "false": "0"}
# How programs write a missing value. Letter case counts, since `Na` is sodium.
MISSING = (
    *("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NAN", "nan"),
    *("NULL", "Null", "null", "#NULL!", "\\N", "?", "."),
)
_WHOLE = re.compile(r"(?:\+|(-))?([0-9]+)([.,]0*)?")
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d:\d\d)(?:\.0+)?")


def folded(text: str) -> str:
    """Return the text in lower case, with single spaces between its words."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def category_key(text: str) -> str:
    """Return a key that is equal for two spellings of one category or class.

    `Cat ` equals `cat`, and `3.0` equals `3`. Leading zeros count, so `01` differs from `001`.
    """
    text = folded(text)
    whole = _WHOLE.fullmatch(text)
    if whole and whole[3] not in (",000", ".000"):  # which may be thousands
        return (whole[1] or "") + whole[2]
    if moment := _TIMESTAMP.fullmatch(text):
        return moment[1] if moment[2] == "00:00:00" else f"{moment[1]} {moment[2]}"
    return _loose_number(text)


def loose_key(text: str) -> str:
    """Return a key that also ignores leading zeros, which spreadsheets and pandas drop."""
    text = folded(text)
    whole = _WHOLE.fullmatch(text)
    if whole and whole[3] != ",000":
        return (whole[1] or "") + (whole[2].lstrip("0") or "0")
    return _loose_number(text)


def _loose_number(text: str) -> str:
    """Return the plain spelling of a whole number such as `1.5e+3`, or of `true` or `false`."""
    if re.fullmatch(r"\d\.\d+e\+\d+", text) and float(text) % 1 == 0:
        return str(int(float(text)))
    return TRUTH.get(text, text)


def match_categories(texts: Sequence[str], known: Sequence[str]) -> list[int]:
    """Return each text's index in ``known``, or -1.

    A text whose leading zeros differ matches only if no other known category would.
    """
    exact, loose = _unique_by(category_key, known), _unique_by(loose_key, known)
    return [exact.get(category_key(text), loose.get(loose_key(text), -1)) for text in texts]


def match_names(wanted: Sequence[str], names: Sequence[str]) -> list[list[int]]:
    """Return, for each wanted name, the indices of the columns that it may mean.

    An exact match comes first. A column that one wanted name matches exactly serves no other.
    """
    found: list[list[int]] = [[] for _ in wanted]
    for key in (str, folded, _without_comment_sign):
        taken = {index for indices in found for index in indices}
        free = defaultdict(list)
        for index, name in enumerate(names):
            if index not in taken:
                free[key(name)].append(index)
        found = [
            indices or free.get(key(name), []) for indices, name in zip(found, wanted, strict=True)
        ]
    return found


def _without_comment_sign(name: str) -> str:
    """Return the folded name without the `# ` that NumPy's `savetxt` puts before a header."""
    return folded(name).lstrip("# ")


def _unique_by(key: Callable[[str], str], texts: Sequence[str]) -> dict[str, int]:
    """Return the index of each text by its key, leaving out keys that several texts share."""
    indices = defaultdict(list)
    for index, text in enumerate(texts):
        indices[key(text)].append(index)
    return {name: found[0] for name, found in indices.items() if len(found) == 1}
