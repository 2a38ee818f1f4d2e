"""Reliability diagrams, for the report and for `macso score`."""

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

FEWEST_ROWS, SMALLEST_SHARE = 20, 0.01  # of a point
TICKS, TICK = (0, 0.25, 0.5, 0.75, 1), 0.04  # their places, and their length in inches


class Diagram(NamedTuple):
    title: str
    colour: str
    bins: Array  # a `Reliability`, whose rows are those of one test set
    scaled: Array | None = None  # the same after temperature scaling


def title(name: str, ece: float, floor: float) -> str:
    unit = METRICS["ece"].unit
    return f"{textwrap.fill(name, 26)}\nECE {unit.text(ece)}, floor {unit.text(floor)}"


def merged(bins: Array) -> Array:
    """Rows, confidence and accuracy of points. A nearly empty bin's accuracy is mostly noise, so
    it joins the bins above it."""
    counts, total = bins[0], bins[0].sum()
    fewest = min(max(FEWEST_ROWS, SMALLEST_SHARE * total), total / 3)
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
    """A rectangle of the sheet, in inches. Matplotlib's own axes take 20 ms each to draw."""

    left: float
    bottom: float
    width: float
    height: float

    def at(self, x: ArrayLike, y: ArrayLike) -> Array:
        """From shares of its sides."""
        shares = np.stack(np.broadcast_arrays(x, y), -1)
        return np.array(self[:2]) + shares * self[2:]

    def frame(self, marks: Iterable[float]) -> list[Array]:
        """Its two axes, and their ticks."""
        across = (self.at(x, [0, -TICK / self.height]) for x in TICKS)
        up = (self.at([0, -TICK / self.width], y) for y in marks)
        return [self.at([0, 0, 1], [1, 0, 0]), *across, *up]


def _draw(sheet: Axes, top: _Panel, bottom: _Panel, diagram: Diagram) -> None:
    rows, confidence, accuracy = merged(diagram.bins)
    share, colour, counts = rows / rows.sum(), diagram.colour, diagram.bins[0]
    edges = np.linspace(0, 1, len(counts) + 1).repeat(2)
    outline = bottom.at(edges, [0, *(counts / counts.sum()).repeat(2), 0])
    sheet.add_artist(Polygon(outline, facecolor=colour, alpha=0.6))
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


def _label(sheet: Axes, panel: _Panel, name: str, marks: Iterable[float], unit: int = 1) -> None:
    for y in marks:
        place = panel.left - 0.08, panel.at(0, y)[1]
        sheet.text(*place, f"{unit * y:g}", size=7, ha="right", va="center")
    sheet.text(0.1, panel.at(0, 0.5)[1], name, rotation=90, ha="center", va="center")


def grid(diagrams: list[Diagram]) -> Figure:
    """Each diagram above its histogram of confidence."""
    rows = math.ceil(len(diagrams) / 3)
    across = math.ceil(len(diagrams) / rows)
    width, side = WIDTH if across > 1 else 3.3, 1.1 if across == 3 else 1.7
    title_lines = max(diagram.title.count("\n") + 1 for diagram in diagrams)
    wide, high = (width - 0.35) / across, 1.1 + side + 0.15 * title_lines
    with_legend = diagrams[0].scaled is not None
    height = rows * high + (0.4 if with_legend else 0)
    figure = Figure((width, height))
    sheet = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height), xticks=[], yticks=[])
    sheet.set_axis_off()
    for place, diagram in enumerate(diagrams):
        row, column = divmod(place, across)
        bottom = _Panel(0.48 + column * wide, height - (row + 1) * high + 0.42, wide - 0.25, 0.4)
        top = bottom._replace(bottom=bottom.bottom + 0.55, height=side)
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
