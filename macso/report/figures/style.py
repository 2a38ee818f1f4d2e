"""One look for all figures: a text column wide, in 8-point type, with one colour per method."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from macso.system.files import atomic

if TYPE_CHECKING:
    import pandas as pd

WIDTH = 5.5  # inches
MAX_LINES = 8
GREY = "#777777"
FLOOR = "noise floor"
# Okabe and Ito's colours, then Paul Tol's muted ones. Markers tell apart what colour cannot.
USUAL = {
    "nll": ("#000000", "o"),
    "fl": ("#E69F00", "s"),
    "fl+mdca": ("#009E73", "^"),
    "nll+mbls": ("#56B4E9", "v"),
    "fl+macso": ("#D55E00", "D"),
    "nll+macso": ("#CC79A7", "P"),
    "nll+mdca": ("#0072B2", "X"),
}
OTHERS = ("#332288", "#999933", "#882255", "#44AA99", "#AA4499", "#117733", "#CC6677")
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "text.parse_math": False,  # a $ in a name is a dollar
    "text.usetex": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}


def looks(methods: Sequence[str]) -> dict[str, dict[str, Any]]:
    spare = zip(cycle(OTHERS), cycle("<>p*hd"))
    pairs = {name: USUAL.get(name) or next(spare) for name in methods}
    return {name: {"color": color, "marker": marker} for name, (color, marker) in pairs.items()}


def styled() -> AbstractContextManager[None]:
    return mpl.rc_context(STYLE)


def panels(
    count: int, height: float = 1.9, across: int = 3, **shared: Any
) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / across)
    figure = Figure((WIDTH, height * rows + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, math.ceil(count / rows), squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend(figure: Figure) -> Figure:
    # Gathered by hand, because matplotlib would hide a name that starts with an underscore.
    artists = [artist for axes in figure.axes for artist in (*axes.lines, *axes.patches)]
    named = {str(a.get_label()): a for a in artists if not str(a.get_label()).startswith("_child")}
    names = [name for name in named if name not in ("", "_nolegend_")]
    names.sort(key=lambda name: name == FLOOR)
    rows = math.ceil(len(names) / max(1, 90 // (6 + max(map(len, names)))))
    columns = math.ceil(len(names) / rows)
    figure.legend([named[name] for name in names], names, loc="outside lower center", ncols=columns)
    return figure


def band(axes: Axes, samples: "pd.DataFrame", **look: Any) -> None:
    """The mean of the samples in each x's column, shaded by one standard deviation."""
    x, mean, sd = samples.columns, samples.mean(), samples.std().fillna(0)
    axes.plot(x, mean.to_numpy(), **look)
    axes.fill_between(x, mean - sd, mean + sd, color=look["color"], alpha=0.15, linewidth=0)


def floor_line(axes: Axes, x: Sequence[Any], floors: Sequence[Any], colour: str) -> None:
    axes.plot(x, floors, ":", color=colour, linewidth=0.8)
    axes.plot([], [], ":", color=GREY, label=FLOOR)


def notice(text: str) -> Figure:
    figure = Figure((WIDTH, 0.6))
    figure.text(0.5, 0.5, text, ha="center", va="center", wrap=True)
    return figure


def save(figure: Figure, *paths: Path) -> None:
    for path in paths:
        with atomic(path) as stream:
            figure.savefig(stream, format=path.suffix[1:].lower())
        figure.set_layout_engine("none")  # it is laid out now, which is the slow part
