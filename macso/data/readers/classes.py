"""Recognises splits and numbers classes, for the readers of users' images, arrays and tables."""

import re
from collections.abc import Callable
from typing import Any

from macso.data.writer import Writer
from macso.system.errors import UserError

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def words(name: str) -> list[str]:
    """Return the lower-case words of a name such as `seg_train`, `Training Set` or `xTest`."""
    return re.findall(r"[xy](?=train|val|test)|[a-z]+", name.lower())


def split_of(name: str) -> str | None:
    """Return the split that a name mentions, or None unless it mentions exactly one."""
    found = {SPLITS[word] for word in words(name) if word in SPLITS}
    return found.pop() if len(found) == 1 else None


def class_numbers(
    names: dict[str, list[str]], out: Writer, order: Callable[[str], Any] = str
) -> dict[str, list[int]]:
    """Return each split's labels as class indices, given the class name of each row.

    The training split sets ``out.classes``, sorted by the key ``order``. A shifted set keeps the
    classes of its clean set. Letter case is ignored.
    """
    out.stratify, out.official = True, False
    if not out.clean:
        if "train" not in names:
            raise UserError(f"found {' and '.join(names)}, but no train split")
        found = sorted(set(map(str, names["train"])), key=order)
        _refuse_unlabelled_rows(found, out)
        out.classes = sorted(found, key=int) if all(map(str.isdecimal, found)) else found
    number = {name.casefold(): label for label, name in enumerate(out.classes)}
    if len(number) < len(out.classes):
        twin = next(c for label, c in enumerate(out.classes) if number[c.casefold()] != label)
        raise UserError(f"two classes are named '{twin}' but for letter case; merge or rename them")
    for split, values in names.items():
        present = {name.casefold(): name for name in values}
        if extra := [name for key, name in present.items() if key not in number]:
            raise UserError(f"{split} has the class '{extra[0]}', which the training data lacks")
        absent = [name for name in out.classes if name.casefold() not in present]
        if absent and not out.clean:
            raise UserError(f"{split} lacks the class '{absent[0]}', which the training data has")
        if absent:
            out.notes.append(
                f"Classes that this set lacks: {len(absent)} ({', '.join(absent[:5])})."
            )
    return {split: [number[name.casefold()] for name in names[split]] for split in names}


def _refuse_unlabelled_rows(classes: list[str], out: Writer) -> None:
    """Refuse a class such as -1 or NaN, which usually marks rows that have no label."""
    if classes == ["-1", "1"]:
        out.notes.append("The labels -1 and 1 are read as two classes.")
        return
    for name in classes:
        if re.fullmatch(r"-\d+|\s*|nan|<NA>", name):
            raise UserError(
                f"the label '{name}' usually marks rows without a label. Leave those rows out, or "
                "give their class another name."
            )


def note_copies(names: dict[str, list[str]], out: Writer) -> None:
    """Note the rows that are identical to an earlier row, within a split and across splits.

    ``names`` gives each split's rows the names by which the note refers to them.
    """
    first: dict[int, tuple[str, str]] = {}
    copies: dict[str, list[str]] = {}
    for split in sorted(names, reverse=True):
        for name, value in zip(names[split], out.hashes(split).tolist(), strict=True):
            earlier_split, earlier = first.setdefault(value, (split, name))
            if earlier != name:
                where = "within a split" if earlier_split == split else "on both sides of a split"
                copies.setdefault(where, []).append(f"{name} = {earlier}")
    for where, pairs in copies.items():
        more = ", ..." if len(pairs) > 5 else ""
        out.notes.append(f"Identical inputs {where}: {len(pairs)} ({', '.join(pairs[:5])}{more}).")
