"""Holds out the latest rows of a table that has a `time` column, and describes such splits."""

from typing import TYPE_CHECKING

import numpy as np

from macso.system.errors import UserError
from macso.system.phrases import listed

if TYPE_CHECKING:
    from macso.data.prepared import Array, Rows


def spell(time: np.generic) -> str:
    """Return a date or a number of a `time` column, for a message."""
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time.astype("datetime64[s]"), "auto")).replace("T", " ")
    return f"{time:.15g}"


def span(times: "Array") -> str:
    return f"from {spell(times.min())} to {spell(times.max())}"


def hold_out_latest(rows: "Rows", count: int, name: str) -> tuple["Rows", "Rows"]:
    """Return the earlier rows, and about ``count`` later rows, which form the split ``name``.

    Equal times stay on one side. A group that has rows before the cut loses its rows after the cut.
    The later rows are thus both later than the earlier rows, and of other groups.
    """
    assert rows.times is not None
    times, sizes = np.unique(rows.times, return_counts=True)
    if len(times) < 2:
        raise UserError(
            f"the `time` column has too few distinct values to hold out the latest as {name} "
            "rows. Remove `time`, or name a finer column."
        )
    rows_after = len(rows.times) - np.cumsum(sizes)[:-1]
    cut = times[1:][np.abs(rows_after - count).argmin()]
    earlier = rows.times < cut
    later = ~earlier
    if rows.groups is not None:
        later &= ~np.isin(rows.groups, rows.groups[earlier])
        if later.sum() < min(2, (~earlier).sum()):
            raise UserError(
                f"no {name} rows are left: the rows from {spell(cut)} on belong to groups, or are "
                "copies of rows, that occur earlier too. To score on new groups, remove `time`. "
                "To score on the future of known groups, remove `group`."
            )
    return rows.take(earlier), rows.take(later)


def _absent(rows: "Rows", classes: list[str]) -> list[str]:
    counts = np.bincount(rows.labels, minlength=len(classes))
    return [f"'{classes[label]}'" for label in np.flatnonzero(counts == 0)]


def require_classes(train: "Rows", classes: list[str]) -> None:
    """Refuse training rows that lack a class, since no network could learn to predict it."""
    assert train.times is not None
    if absent := _absent(train, classes):
        raise UserError(
            f"the class {absent[0]} has no row among the training rows, which run "
            f"{span(train.times)}, so it cannot be learnt. Leave out its rows, merge it with "
            "another class, or remove `time`."
        )


def require_two_classes(val: "Rows", classes: list[str]) -> None:
    """Refuse validation rows of one class, on which a calibrator would learn to predict only it."""
    assert val.times is not None
    if (val.labels == val.labels[0]).all():
        raise UserError(
            f"the validation rows, {span(val.times)}, all have the class "
            f"'{classes[val.labels[0]]}', so nothing can be calibrated on them. Raise `val_share`, "
            "or remove `time`."
        )


def describe(splits: dict[str, "Rows"], classes: list[str], left_out: int) -> list[str]:
    """Return notes on some splits: their spans of time, and the classes that they lack."""
    spans = [
        f"the {len(rows.labels):,} {name} rows run {span(rows.times)}"
        for name, rows in splits.items()
        if rows.times is not None
    ]
    notes = [f"In the order of time, {listed(spans)}."]
    if left_out:
        notes.append(
            f"Rows that are left out of the {list(splits)[-1]} rows, because their group or a copy "
            f"of them occurs earlier: {left_out:,}."
        )
    name, latest = list(splits.items())[-1]
    if absent := _absent(latest, classes):
        notes.append(f"Classes that the {name} rows lack: {listed(absent[:10])}.")
    return notes
