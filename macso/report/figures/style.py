"""The style that all figures share, and the drawing steps that several of them use.

A figure is as wide as a column of text, and is set in 8-point type. A method has the same colour
and marker in every figure.
"""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from macso.system.files import atomic

if TYPE_CHECKING:
    import pandas as pd  # not at run time, because `macso score --plot` should start quickly


class Look(NamedTuple):
    """How the line or points of one method, or of one verdict, are drawn."""

    colour: str
    marker: str
    label: str = ""  # in the legend, which leaves out lines that have no label
    fill: str = "auto"  # the colour inside a marker; by default, that of the line

    def plot(self, ax: Axes, x: ArrayLike, y: ArrayLike, **options: Any) -> None:
        """Draw a line in this look. `options` are passed on to `Axes.plot`."""
        ax.plot(
            x, y, color=self.colour, marker=self.marker, label=self.label, mfc=self.fill, **options
        )


WIDTH = 5.5  # inches
GREY = "#777777"
FLOOR = "noise floor"
# The common methods have Okabe and Ito's colours, and the others have Paul Tol's muted colours.
# Markers tell methods apart where colour cannot.
USUAL = {
    "nll": Look("#000000", "o"),
    "fl": Look("#E69F00", "s"),
    "fl+mdca": Look("#009E73", "^"),
    "nll+mbls": Look("#56B4E9", "v"),
    "fl+macso": Look("#D55E00", "D"),
    "nll+macso": Look("#CC79A7", "P"),
    "nll+mdca": Look("#0072B2", "X"),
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
    "text.parse_math": False,  # so that a $ in a name is printed as it is
    "text.usetex": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}


def looks(methods: Sequence[str]) -> dict[str, Look]:
    """Return each method's look. A method that is not in `USUAL` takes the next spare look."""
    spare = map(Look, cycle(OTHERS), cycle("<>p*hd"))
    return {name: USUAL.get(name) or next(spare) for name in methods}


def styled() -> AbstractContextManager[None]:
    """Return a context in which figures are drawn and saved in the shared style."""
    return mpl.rc_context(STYLE)


def panels(count: int, height: float = 1.9, across: int = 3) -> tuple[Figure, list[Axes]]:
    """Return a figure and its panels. A row is `height` inches high, and has at most `across`."""
    rows = math.ceil(count / across)
    figure = Figure((WIDTH, height * rows + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, math.ceil(count / rows), squeeze=False).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend(figure: Figure) -> Figure:
    """Add one legend for all panels below a figure, and return the figure."""
    # Matplotlib's own search for labels would hide a method whose name starts with an underscore.
    # It labels a line "_child0", "_child1" and so on if the line was given no label.
    lines = {str(line.get_label()): line for ax in figure.axes for line in ax.lines}
    names = [name for name in lines if not name.startswith("_child")]
    names.sort(key=lambda name: name == FLOOR)
    names_per_row = max(1, 90 // (6 + max(map(len, names))))  # a row holds about 90 characters
    rows = math.ceil(len(names) / names_per_row)
    columns = math.ceil(len(names) / rows)
    figure.legend([lines[name] for name in names], names, loc="outside lower center", ncols=columns)
    return figure


def band(ax: Axes, samples: "pd.DataFrame", look: Look, **options: Any) -> None:
    """Draw the mean of each column against its label, in a band of one standard deviation."""
    x, mean, sd = samples.columns, samples.mean(), samples.std().fillna(0)
    look.plot(ax, x, mean.to_numpy(), **options)
    ax.fill_between(x, mean - sd, mean + sd, color=look.colour, alpha=0.15, linewidth=0)


def floor_line(ax: Axes, x: ArrayLike, floors: ArrayLike, colour: str) -> None:
    """Draw a noise floor as a dotted line. All floors share one grey entry in the legend."""
    ax.plot(x, floors, ":", color=colour, linewidth=0.8)
    ax.plot([], [], ":", color=GREY, label=FLOOR)


def save(figure: Figure, *paths: Path) -> None:
    """Save a figure at each path, in the format that the path's suffix names."""
    for path in paths:
        with atomic(path) as stream:
            figure.savefig(stream, format=path.suffix[1:].lower())
        figure.set_layout_engine("none")  # Layout is the slow part, and need not be repeated.
