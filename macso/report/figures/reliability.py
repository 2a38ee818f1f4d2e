"""Reliability diagrams, for the report and for `macso score`."""

import math
import textwrap
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from macso.evaluation.metrics import METRICS
from macso.metrics.inputs import Array
from macso.report.figures.style import GREY, WIDTH, legend

FEWEST_ROWS, SMALLEST_SHARE = 20, 0.01  # of a point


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


def _draw(top: Axes, bottom: Axes, diagram: Diagram) -> None:
    rows, confidence, accuracy = merged(diagram.bins)
    share, colour = rows / rows.sum(), diagram.colour
    top.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    top.plot(confidence, accuracy, color=colour)
    top.scatter(confidence, accuracy, 3 + 40 * np.sqrt(share), colour, clip_on=False, linewidths=0)
    if diagram.scaled is not None:
        top.plot(*merged(diagram.scaled)[1:], "--", color=colour, linewidth=0.9)
        top.plot([], [], "o-", color="black", label="as trained")
        top.plot([], [], "--", color="black", label="after temperature scaling")
        top.plot([], [], color=GREY, linewidth=0.7, label="perfectly calibrated")
    top.set(title=diagram.title, xlim=(0, 1), ylim=(0, 1), xticklabels=[])
    counts = diagram.bins[0]
    edges = np.linspace(0, 1, len(counts) + 1)
    bottom.stairs(100 * counts / counts.sum(), edges, fill=True, color=colour, alpha=0.6)
    for values, dashes in ((accuracy, "-"), (confidence, ":")):
        bottom.axvline(share @ values, color="black", linestyle=dashes, linewidth=0.8)
    bottom.set(xlim=(0, 1), ylim=(0, 100), xlabel="Confidence")


def grid(diagrams: list[Diagram]) -> Figure:
    """Each diagram above its histogram of confidence."""
    rows = math.ceil(len(diagrams) / 3)
    across = math.ceil(len(diagrams) / rows)
    size = WIDTH if across > 1 else 3.3, (2.5 if across == 3 else 3.2) * rows
    figure = Figure(size, layout="constrained")
    axes = figure.subplots(2 * rows, across, squeeze=False, height_ratios=[2.6, 1] * rows)
    for place in range(rows * across):
        row, column = divmod(place, across)
        top, bottom = axes[2 * row : 2 * row + 2, column]
        if place >= len(diagrams):
            top.remove(), bottom.remove()
            continue
        _draw(top, bottom, diagrams[place])
        if column == 0:
            top.set_ylabel("Accuracy")
            bottom.set_ylabel("Rows (%)")
    return legend(figure) if diagrams[0].scaled is not None else figure
