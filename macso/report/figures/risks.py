"""Draws a risk model's calibration curve, the spread of its risks, and its decision curve.

A study's report, a model's card and `macso score --plot` share this figure.
"""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from macso.evaluation.assessment import Assessment, Curve
from macso.report.figures.style import GREY, OTHERS, WIDTH, legend

Named = Mapping[str, Assessment]  # of the same rows, by their names in the legend
COLOURS = ("#D55E00", "#0072B2", "#009E73", *OTHERS)
DASHES = ("-", "--", "-.")
# In inches. The panels are placed by hand, since a layout engine takes longer than drawing them.
ROW, PANEL, LEFT, BELOW, LEGEND = 1.92, 1.22, 0.49, 0.42, 0.4


def risk_figure(assessments: Named) -> Figure:
    """Return a row of three panels, with a line in each for each named assessment."""
    return risk_rows({"": assessments})


def risk_rows(rows: Mapping[str, Named]) -> Figure:
    """Return a figure with a row of three panels under each title."""
    height = ROW * len(rows) + LEGEND
    figure = Figure((WIDTH, height))
    for place, (title, assessments) in enumerate(rows.items(), 1):
        bottom = height - ROW * place + BELOW
        figure.text(0.01, (bottom + PANEL + 0.1) / height, title, weight="bold")
        for column, draw in enumerate((_calibration, _spread, _decision)):
            left = column / 3 + LEFT / WIDTH
            ax = figure.add_axes((left, bottom / height, PANEL / WIDTH, PANEL / height))
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            draw(ax, assessments)
    return legend(figure)


def _styled(assessments: Named) -> list[tuple[Assessment, dict[str, Any]]]:
    """Return each assessment with the options of its lines."""
    styles = zip(assessments.items(), cycle(COLOURS), cycle(DASHES))
    return [
        (assessment, {"label": name, "color": colour, "linestyle": dashes})
        for (name, assessment), colour, dashes in styles
    ]


def _draw_curve(ax: Axes, curve: Curve, style: dict[str, Any]) -> None:
    """Draw a curve in its band, in percent. A single point gets a bar."""
    x, y, low, high = 100 * np.array([curve.x, curve.y, curve.low, curve.high])
    if len(x) == 1:
        ax.plot(x, y, marker="o", color=style["color"])
        ax.vlines(x, low, high, style["color"], linewidth=0.8)
    else:
        ax.plot(x, y, **style)
        ax.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)


def _say_undefined(ax: Axes) -> None:
    ax.text(0.05, 0.8, "These rows\ngive no curve.", transform=ax.transAxes)


def _calibration(ax: Axes, assessments: Named) -> None:
    curves = [(a.calibration, style) for a, style in _styled(assessments) if a.calibration]
    for curve, style in curves:
        _draw_curve(ax, curve, style)
    if not curves:
        _say_undefined(ax)
    # A single point needs room around it.
    reaches = [max(*c.x, *c.y) * (1.05 if len(c.x) > 1 else 2) for c, _ in curves]
    top = 100 * min(max(reaches, default=1), 1)
    ax.plot([0, top], [0, top], color=GREY, linewidth=0.7, zorder=1)
    ax.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk (%)", ylabel="Observed (%)")


def _spread(ax: Axes, assessments: Named) -> None:
    """Draw the events' histogram upwards, and the other rows' downwards."""
    for assessment, style in _styled(assessments):
        spread = assessment.spread
        edges = 100 * np.repeat(spread.edges, 2)
        for sign, counts in ((1, spread.events), (-1, spread.others)):
            heights = np.pad(sign * np.repeat(counts, 2) / max(*counts, 1), 1)
            ax.plot(edges, heights, linewidth=0.8, **style)
            ax.fill_between(edges, heights, color=style["color"], alpha=0.15, linewidth=0)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set_yticks([-0.5, 0.5], ["Others", "Events"], rotation=90, va="center", size=8)
    ax.tick_params(axis="y", length=0)
    top = 100 * max(assessment.spread.edges[-1] for assessment in assessments.values())
    ax.set(xlim=(0, top), ylim=(-1.05, 1.05), xlabel="Predicted risk (%)")


def _decision(ax: Axes, assessments: Named) -> None:
    ax.set(xlabel="Threshold of risk (%)", ylabel="Net benefit (%)")
    first = next(iter(assessments.values()))
    curves = [(a.decision, style) for a, style in _styled(assessments) if a.decision]
    if not first.decision:
        _say_undefined(ax)
        return
    for curve, style in curves:
        _draw_curve(ax, curve, style)
    thresholds, share = 100 * np.array(first.decision.x), 100 * first.events / first.rows
    ax.plot(thresholds, 100 * np.array(first.treat_all), ":", color="black", label="treat all")
    ax.plot([0, 100], [0, 0], color="black", linewidth=0.8, label="treat none")
    # The axis ends a little beyond the last threshold at which some model is of use.
    useful = thresholds[np.max([curve.y for curve, _ in curves], axis=0) > share / 100 / 20]
    right = min(max(1.25 * useful.max(initial=0), 3 * share), thresholds[-1])
    ax.set(xlim=(0, right), ylim=(-0.3 * share, 1.3 * share))
