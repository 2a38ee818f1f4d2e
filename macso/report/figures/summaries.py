"""Figures of the metrics."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from macso.evaluation.metrics import FLOORS
from macso.report.comparisons import PAIRINGS
from macso.report.figures.style import GREY, Scene, band, floor_line, legend, panels
from macso.report.units import AFTER, UNITS


def differences(scene: Scene) -> Figure | None:
    """Each method minus the baseline, with 95% intervals over seeds. A filled marker is a verdict
    of better or worse after Holm's correction; a hollow one is unresolved. Left is better, except
    for accuracy."""
    baseline, view = scene.results.plan.baseline, scene.view
    found = [
        c
        for c in scene.results.comparisons
        if (c.baseline.cell.method, c.split) == (baseline, view.split)
        and c.calibrators in PAIRINGS
        and any(c.method is outcome for outcome in scene.outcomes)
    ]
    if not (titles := list(dict.fromkeys(c.method.cell.title for c in found))):
        return None
    figure, axes = panels(len(view.metrics), 0.75 + 0.29 * len(titles), across=4, sharey=True)
    for ax, metric in zip(axes, view.metrics, strict=True):
        unit = UNITS[metric]
        for row in range(0, len(titles), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
        ax.axvline(0, color=GREY, linewidth=0.7)
        for c in (c for c in found if c.metric == metric):
            kind, colour = PAIRINGS.index(c.calibrators), scene.colour(c.method)
            y = titles.index(c.method.cell.title) + 0.28 * (kind - 1)
            ax.hlines(y, c.test.low * unit.scale, c.test.high * unit.scale, colour, linewidth=0.9)
            face = "white" if c.verdict == "unresolved" else colour
            ax.plot(c.test.difference * unit.scale, y, "o^s"[kind], color=colour, mfc=face, mew=0.8)
        ax.set(xlabel=f"Δ {unit.heading}", ylim=(len(titles) - 0.5, -0.5))
        ax.set_yticks(range(len(titles)), [textwrap.fill(title, 22) for title in titles])
        ax.tick_params(axis="y", length=0)
        ax.locator_params(axis="x", nbins=3)
    for kind, (ours, theirs) in enumerate(PAIRINGS):
        if any(c.calibrators == (ours, theirs) for c in found):
            label = f"vs {baseline}{AFTER[theirs]}" if ours == "none" else "both + temperature"
            axes[0].plot([], [], "o^s"[kind], color=GREY, label=label)
    return legend(figure)


def _curve(ax: Axes, metric: str, x: list[Any], points: list[Any], look: dict[str, Any]) -> None:
    """``points`` give a metric's values by seed. ECE and SCE get their floor as a dotted line."""
    scale = UNITS[metric].scale
    band(ax, x, [scale * np.array([*point(metric).values()]) for point in points], **look)
    if metric in FLOORS:
        floors = [scale * np.mean([*point(FLOORS[metric]).values()]) for point in points]
        floor_line(ax, x, floors, look["color"])
    ax.set_ylabel(UNITS[metric].heading)


def severity(scene: Scene) -> Figure | None:
    """Metrics by the severity of the shift, averaged over the corruptions; 0 is the clean test
    set. Bands are one standard deviation over seeds."""
    outcomes = [o for o in scene.outcomes if o.by_seed("nll", "shift", scene.calibrator)]
    if not outcomes:
        return None
    figure, axes = panels(len(scene.view.metrics))
    generated = all(name.startswith("generated_") for name in outcomes[0].corruptions)
    for ax, metric in zip(axes, scene.view.metrics, strict=True):
        for outcome in outcomes:
            levels = [0, *outcome.severities]
            places = [
                ("shift" if level else "test", scene.calibrator, level or None) for level in levels
            ]
            points = [
                lambda name, o=outcome, place=place: o.by_seed(name, *place) for place in places
            ]
            _curve(ax, metric, levels, points, scene.look(outcome))
        ax.set(xlabel="Severity (generated)" if generated else "Severity", xticks=levels)
    return legend(figure)


def sweep(scene: Scene) -> Figure | None:
    """Metrics at each value of a sweep. Bands are one standard deviation over seeds."""
    view, place = scene.view, (scene.view.split, scene.calibrator)
    swept = [o for o in scene.outcomes if o.cell.sweep and o.by_seed("nll", *place)]
    if not (names := list(dict.fromkeys(outcome.cell.sweep for outcome in swept))):
        return None
    pairs = [(name, metric) for name in names for metric in view.metrics]
    figure, axes = panels(len(pairs), across=min(3, len(view.metrics)))
    for ax, (name, metric) in zip(axes, pairs, strict=True):
        members = [outcome for outcome in swept if outcome.cell.sweep == name]
        values = list(dict.fromkeys(outcome.cell.variant for outcome in members))
        for method in dict.fromkeys(outcome.cell.method for outcome in members):
            line = [outcome for outcome in members if outcome.cell.method == method]
            points = [lambda metric, o=outcome: o.by_seed(metric, *place) for outcome in line]
            x = [values.index(outcome.cell.variant) for outcome in line]
            _curve(ax, metric, x, points, scene.looks[method] | {"label": method})
        ax.set_xticks(range(len(values)), values, rotation=90 * (len("".join(values)) > 14))
        ax.set_xlabel(name)
    if view.split != "test":
        figure.suptitle({"val": "Validation set", "shift": "Shifted test sets"}[view.split], size=8)
    return legend(figure)
