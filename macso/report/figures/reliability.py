"""Draws reliability diagrams, for the report and for `macso score --plot`.

All diagrams of a figure are drawn on one matplotlib `Axes`, called the sheet, whose unit is the
inch. An `Axes` for each diagram would be slow, since each takes 20 ms to draw.
"""

import math
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from numpy.typing import ArrayLike

from macso.evaluation.metrics import METRICS
from macso.metrics.inputs import Array
from macso.report.figures.style import GREY, WIDTH, legend

MIN_ROWS, MIN_SHARE = 20, 0.01  # A point stands for at least this many rows, and this share of all.
TICKS, TICK_INCHES = (0, 0.25, 0.5, 0.75, 1), 0.04


class Diagram(NamedTuple):
    """The contents of one reliability diagram."""

    title: str
    colour: str
    bins: Array  # each bin's count, confidence and accuracy; the counts add up to one test set
    scaled: Array | None = None  # the bins after temperature scaling


def title(name: str, ece: float, floor: float) -> str:
    """Return a diagram's title: a name, and below it the ECE and its noise floor."""
    unit = METRICS["ece"].unit
    return f"{textwrap.fill(name, 26)}\nECE {unit.text(ece)}, floor {unit.text(floor)}"


def merged(bins: Array) -> Array:
    """Return the count, confidence and accuracy of each point of a reliability curve.

    The accuracy of a nearly empty bin is mostly noise, so such a bin is joined to the bins above
    it. If the last point is still too small, it is joined to the point below.
    """
    counts, total = bins[0], bins[0].sum()
    fewest = min(max(MIN_ROWS, MIN_SHARE * total), total / 3)
    points = [np.zeros(3)]
    for sums in np.vstack([counts, counts * np.nan_to_num(bins[1:])]).T:
        if points[-1][0] >= fewest:
            points.append(np.zeros(3))
        points[-1] += sums
    if points[-1][0] < fewest and len(points) > 1:
        points[-2:] = [points[-2] + points[-1]]
    rows, confidence, accuracy = np.transpose(points)
    return np.array([rows, confidence / rows, accuracy / rows])


class _Panel(NamedTuple):
    """A rectangle of the sheet that holds one plot. Its sizes are in inches."""

    left: float
    bottom: float
    width: float
    height: float

    def at(self, x: ArrayLike, y: ArrayLike) -> Array:
        """Return the sheet's coordinates of points whose x and y run from 0 to 1 in the panel."""
        shares = np.stack(np.broadcast_arrays(x, y), -1)
        return shares * (self.width, self.height) + (self.left, self.bottom)

    def frame(self, y_ticks: Iterable[float]) -> list[Array]:
        """Return the lines of the panel's two axes and of their ticks."""
        x_marks = (self.at(x, [0, -TICK_INCHES / self.height]) for x in TICKS)
        y_marks = (self.at([0, -TICK_INCHES / self.width], y) for y in y_ticks)
        return [self.at([0, 0, 1], [1, 0, 0]), *x_marks, *y_marks]


def _draw(sheet: Axes, top: _Panel, bottom: _Panel, diagram: Diagram) -> None:
    """Draw a reliability curve in the top panel, and a histogram of confidence in the bottom."""
    rows, confidence, accuracy = merged(diagram.bins)
    share, colour, counts = rows / rows.sum(), diagram.colour, diagram.bins[0]
    edges = np.linspace(0, 1, len(counts) + 1).repeat(2)
    outline = bottom.at(edges, [0, *(counts / counts.sum()).repeat(2), 0])
    sheet.add_artist(Polygon(outline, facecolor=colour, alpha=0.6))
    # Each line has its points, its colour, its width and its dashes.
    lines = [
        *((line, "black", 0.8, "-") for line in (*top.frame(TICKS), *bottom.frame([0, 1]))),
        (top.at([0, 1], [0, 1]), GREY, 0.7, "-"),
        (top.at(confidence, accuracy), colour, 1.1, "-"),
        (bottom.at(share @ accuracy, [0, 1]), "black", 0.8, "-"),
        (bottom.at(share @ confidence, [0, 1]), "black", 0.8, ":"),
    ]
    if diagram.scaled is not None:
        lines.append((top.at(*merged(diagram.scaled)[1:]), colour, 0.9, "--"))
    paths, colours, widths, dashes = map(list, zip(*lines, strict=True))
    sheet.add_artist(LineCollection(paths, colors=colours, linewidths=widths, linestyles=dashes))
    x, y = top.at(confidence, accuracy).T
    sheet.scatter(x, y, 3 + 40 * np.sqrt(share), colour, linewidths=0, zorder=3)
    x, y = top.at(0.5, 1.06)
    sheet.text(x, y, diagram.title, ha="center", va="bottom")
    for x in TICKS[::2]:
        sheet.text(bottom.at(x, 0)[0], bottom.bottom - 0.17, f"{x:g}", size=7, ha="center")
    sheet.text(bottom.at(0.5, 0)[0], bottom.bottom - 0.33, "Confidence", ha="center")


def _label(sheet: Axes, panel: _Panel, name: str, ticks: Iterable[float], scale: int = 1) -> None:
    """Write the name and the tick labels of a panel's y axis."""
    for y in ticks:
        place = panel.left - 0.08, panel.at(0, y)[1]
        sheet.text(*place, f"{scale * y:g}", size=7, ha="right", va="center")
    sheet.text(0.1, panel.at(0, 0.5)[1], name, rotation=90, ha="center", va="center")


def grid(diagrams: list[Diagram]) -> Figure:
    """Return a figure with up to three diagrams in a row, each above its histogram."""
    rows = math.ceil(len(diagrams) / 3)
    across = math.ceil(len(diagrams) / rows)
    width = WIDTH if across > 1 else 3.3
    curve_height = 1.1 if across == 3 else 1.7
    title_lines = max(diagram.title.count("\n") + 1 for diagram in diagrams)
    cell_width, cell_height = (width - 0.35) / across, 1.1 + curve_height + 0.15 * title_lines
    with_legend = diagrams[0].scaled is not None
    height = rows * cell_height + (0.4 if with_legend else 0)
    figure = Figure((width, height))
    sheet = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height), xticks=[], yticks=[])
    sheet.set_axis_off()
    for place, diagram in enumerate(diagrams):
        row, column = divmod(place, across)
        x, y = column * cell_width, height - (row + 1) * cell_height
        bottom = _Panel(x + 0.48, y + 0.42, cell_width - 0.25, 0.4)
        top = bottom._replace(bottom=bottom.bottom + 0.55, height=curve_height)
        _draw(sheet, top, bottom, diagram)
        if column == 0:
            _label(sheet, top, "Accuracy", TICKS[::2])
            _label(sheet, bottom, "Rows (%)", [0, 1], 100)
    if not with_legend:
        return figure
    sheet.plot([], [], "o-", color="black", label="as trained")
    sheet.plot([], [], "--", color="black", label="after temperature scaling")
    sheet.plot([], [], color=GREY, linewidth=0.7, label="perfectly calibrated")
    return legend(figure)
