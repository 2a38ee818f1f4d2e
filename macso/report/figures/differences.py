"""The figure of the verdicts."""

import textwrap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from macso.evaluation.calibrators import RAW
from macso.evaluation.metrics import Metric
from macso.report.figures.scene import Scene
from macso.report.figures.style import GREY, WIDTH, legend
from macso.report.pairs import PAIRINGS

# Okabe and Ito's colours. Shapes tell the verdicts apart without them.
LOOKS: dict[str, dict[str, Any]] = {
    "better": {"color": "#009E73", "marker": "o"},
    "worse": {"color": "#D55E00", "marker": "X"},
    "equivalent": {"color": "#0072B2", "marker": "s"},
    "unresolved": {"color": GREY, "marker": "o", "markerfacecolor": "white"},
}
BAND = "#dcebf5"
QUESTIONS = (
    "As trained, against {}",
    "As trained, against {} + temperature",
    "Scaled, against {} + temperature",
)


def _panel(ax: Axes, rows: pd.DataFrame, metric: Metric, titles: list[str]) -> None:
    unit = metric.unit
    margin = unit.scale * rows.margin.max() if len(rows) else 0
    ax.axvspan(-margin, margin, color=BAND, linewidth=0, zorder=0)
    ax.axvline(0, color=GREY, linewidth=0.7)
    for row in rows.itertuples():
        y, look = titles.index(row.ours.title), LOOKS[row.verdict]
        ax.hlines(y, row.low * unit.scale, row.high * unit.scale, look["color"], linewidth=1)
        ax.plot(row.difference * unit.scale, y, markersize=4, markeredgewidth=0.8, **look)
    side = "right" if metric.higher_is_better else "left"
    ax.set(xlabel=f"Δ {unit.heading}\n{side} is better", ylim=(len(titles) - 0.5, -0.5))
    ax.set_yticks(range(len(titles)), [textwrap.shorten(t, 40) if " " in t else t for t in titles])
    ax.tick_params(axis="y", length=0)
    ax.xaxis.label.set_fontsize(7)
    ax.locator_params(axis="x", nbins=3)


def differences(scene: Scene) -> Figure | None:
    """Each method minus the baseline. Lines are 95% intervals over seeds and test rows; with fewer
    than 3 seeds, over rows alone. Verdicts also allow for the number of methods, so a line may miss
    zero and yet be unresolved. Within the shaded margin, a difference is too small to matter."""
    results, view = scene.results, scene.view
    rows = results.compared(
        [o for o in scene.outcomes if o.entry.method != results.outline.baseline]
    )
    rows = rows[rows.against_baseline & (rows.split == view.split)]
    asked = {
        question: rows[(rows.calibrator == ours) & (rows.baseline_calibrator == theirs)]
        for question, (ours, theirs) in zip(QUESTIONS, PAIRINGS, strict=True)
    }
    asked = {question: found for question, found in reversed(asked.items()) if len(found)}
    if not asked:
        return None
    titles = list(dict.fromkeys(entry.title for entry in rows.ours))
    figure = Figure(
        (WIDTH, (0.75 + 0.15 * len(titles)) * len(asked) + 0.3),
        layout=ConstrainedLayoutEngine(w_pad=0.08),
    )
    parts = figure.subfigures(len(asked), squeeze=False).flat
    for part, (question, found) in zip(parts, asked.items(), strict=True):
        part.suptitle(question.format(results.baseline_title), size=8, weight="bold")
        axes = part.subplots(1, len(view.metrics), squeeze=False, sharey=True).flat
        for ax, metric in zip(axes, view.metrics, strict=True):
            unmoved = results.ignores_scaling(metric, view.split)
            shown = (
                rows[(rows.calibrator == RAW) & (rows.baseline_calibrator == RAW)]
                if unmoved
                else found
            )
            _panel(ax, shown[shown.metric == metric], results.metrics[metric], titles)
    for verdict, look in LOOKS.items():
        figure.axes[0].plot([], [], label=verdict, **look)
    return legend(figure)
