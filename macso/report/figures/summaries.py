"""Figures that show metrics against the severity of a shift, or against a swept setting."""

from collections.abc import Callable
from functools import partial
from itertools import product

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from macso.evaluation.metrics import FLOORS
from macso.report.figures.scene import Scene
from macso.report.figures.style import Look, band, floor_line, legend, panels

# For each x of a curve, a function that takes a metric's name and returns its value for each seed.
Points = dict[int, Callable[[str], dict[int, float]]]


def _curve(ax: Axes, scene: Scene, metric: str, points: Points, look: Look) -> None:
    """Draw one method's curve of a metric, and the metric's noise floor if it has one."""
    unit = scene.results.metrics[metric].unit
    band(ax, unit.scale * pd.DataFrame({x: point(metric) for x, point in points.items()}), look)
    if metric in FLOORS:
        floors = [unit.scale * pd.Series(point(FLOORS[metric])).mean() for point in points.values()]
        floor_line(ax, list(points), floors, look.colour)
    ax.set_ylabel(unit.heading)


def severity(scene: Scene) -> Figure | None:
    """Draw a panel for each metric, with a line for each method over the shift's severities."""
    outcomes = [o for o in scene.outcomes if o.by_seed("nll", "shift", scene.calibrator)]
    if not outcomes:
        return None
    figure, axes = panels(len(scene.view.metrics))
    generated = all(name.startswith("generated_") for name in outcomes[0].corruptions)
    for outcome in outcomes:
        by_seed = partial(outcome.by_seed, calibrator=scene.calibrator)
        points: Points = {0: by_seed}  # the clean test set
        for level in outcome.severities:
            points[level] = partial(by_seed, split="shift", severity=level)
        for ax, metric in zip(axes, scene.view.metrics, strict=True):
            _curve(ax, scene, metric, points, scene.look(outcome))
            ax.set(xlabel="Severity (generated)" if generated else "Severity", xticks=list(points))
    return legend(figure)


def sweep(scene: Scene) -> Figure | None:
    """Draw a panel for each swept setting and metric, with a line for each method."""
    split, metrics = scene.view.split, scene.view.metrics
    swept = [o for o in scene.outcomes if o.entry.sweep and o.by_seed("nll", split)]
    if not swept:
        return None
    plots = list(product(dict.fromkeys(outcome.entry.sweep for outcome in swept), metrics))
    figure, axes = panels(len(plots), across=min(3, len(metrics)))
    for ax, (setting, metric) in zip(axes, plots, strict=True):
        members = [outcome for outcome in swept if outcome.entry.sweep == setting]
        values = list(dict.fromkeys(outcome.entry.variant for outcome in members))
        for method in dict.fromkeys(outcome.entry.method for outcome in members):
            line = [outcome for outcome in members if outcome.entry.method == method]
            points: Points = {}
            for outcome in line:
                x = values.index(outcome.entry.variant)
                points[x] = partial(outcome.by_seed, split=split, calibrator=scene.calibrator)
            look = scene.look(line[0])._replace(label=scene.results.title_of(method))
            _curve(ax, scene, metric, points, look)
        ax.set_xticks(range(len(values)), values, rotation=90 if len("".join(values)) > 14 else 0)
        ax.set_xlabel(setting)
    if split != "test":
        figure.suptitle({"val": "Validation set", "shift": "Shifted test sets"}[split], size=8)
    return legend(figure)
