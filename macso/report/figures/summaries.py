"""Figures of the metrics."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from macso.evaluation.metrics import FLOORS, Unit
from macso.report.figures.scene import Scene
from macso.report.figures.style import band, floor_line, legend, panels

Point = Callable[[str], dict[int, float]]  # gives a metric's values by seed


def _curve(
    ax: Axes, metric: str, unit: Unit, points: dict[int, Point], look: dict[str, Any]
) -> None:
    """ECE and SCE get their floor as a dotted line."""
    band(ax, unit.scale * pd.DataFrame({x: point(metric) for x, point in points.items()}), **look)
    if metric in FLOORS:
        floors = [unit.scale * pd.Series(point(FLOORS[metric])).mean() for point in points.values()]
        floor_line(ax, list(points), floors, look["color"])
    ax.set_ylabel(unit.heading)


def severity(scene: Scene) -> Figure | None:
    """Metrics by the severity of the shift, averaged over the corruptions; 0 is the clean test
    set. Bands are one standard deviation over seeds."""
    outcomes = [o for o in scene.outcomes if len(o.by_seed("nll", "shift", scene.calibrator))]
    if not outcomes:
        return None
    figure, axes = panels(len(scene.view.metrics))
    generated = all(name.startswith("generated_") for name in outcomes[0].corruptions)
    for outcome in outcomes:
        by_seed = partial(outcome.by_seed, calibrator=scene.calibrator)
        points: dict[int, Point] = {0: by_seed}
        for level in outcome.severities:
            points[level] = partial(by_seed, split="shift", severity=level)
        for ax, metric in zip(axes, scene.view.metrics, strict=True):
            _curve(ax, metric, scene.results.metrics[metric].unit, points, scene.look(outcome))
            ax.set(xlabel="Severity (generated)" if generated else "Severity", xticks=list(points))
    return legend(figure)


def sweep(scene: Scene) -> Figure | None:
    """Metrics at each value of a sweep. Bands are one standard deviation over seeds."""
    view = scene.view
    place: dict[str, Any] = {"split": view.split, "calibrator": scene.calibrator}
    swept = [o for o in scene.outcomes if o.entry.sweep and len(o.by_seed("nll", view.split))]
    if not swept:
        return None
    plots = list(product(dict.fromkeys(o.entry.sweep for o in swept), view.metrics))
    figure, axes = panels(len(plots), across=min(3, len(view.metrics)))
    for ax, (name, metric) in zip(axes, plots, strict=True):
        members = [outcome for outcome in swept if outcome.entry.sweep == name]
        values = list(dict.fromkeys(outcome.entry.variant for outcome in members))
        for method in dict.fromkeys(outcome.entry.method for outcome in members):
            points: dict[int, Point] = {
                values.index(outcome.entry.variant): partial(outcome.by_seed, **place)
                for outcome in members
                if outcome.entry.method == method
            }
            _curve(
                ax,
                metric,
                scene.results.metrics[metric].unit,
                points,
                scene.looks[method] | {"label": scene.results.title_of(method)},
            )
        ax.set_xticks(range(len(values)), values, rotation=90 if len("".join(values)) > 14 else 0)
        ax.set_xlabel(name)
    if view.split != "test":
        figure.suptitle({"val": "Validation set", "shift": "Shifted test sets"}[view.split], size=8)
    return legend(figure)
