"""The figure of the verdicts."""

import textwrap
import warnings
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import ScaledTranslation

from macso.evaluation.calibrators import RAW
from macso.evaluation.metrics import Metric
from macso.report.figures.scene import Scene
from macso.report.figures.style import GREY, WIDTH, legend
from macso.verdicts.pairs import PAIRINGS

# Okabe and Ito's colours. Shapes tell the verdicts apart without them.
LOOKS: dict[str, dict[str, Any]] = {
    "better": {"color": "#009E73", "marker": "o"},
    "worse": {"color": "#D55E00", "marker": "X"},
    "equivalent": {"color": "#0072B2", "marker": "s"},
    "unresolved": {"color": GREY, "marker": "o", "markerfacecolor": "white"},
}
BAND = "#dcebf5"
ABOVE, ROW, BELOW = 0.25, 0.16, 0.55  # inches: of a heading, a method, and an axis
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
    for verdict, found in rows.groupby("verdict", observed=True):
        y, look = [titles.index(entry.title) for entry in found.ours], LOOKS[str(verdict)]
        low, high, middle = unit.scale * found[["low", "high", "difference"]].to_numpy().T
        ax.hlines(y, low, high, look["color"], linewidth=1)
        ax.plot(middle, y, linestyle="", markersize=4, markeredgewidth=0.8, **look)
    side = "right" if metric.higher_is_better else "left"
    ax.set(xlabel=f"Δ {unit.heading}\n{side} is better", ylim=(len(titles) - 0.5, -0.5))
    ax.set_yticks([])
    ax.xaxis.label.set_fontsize(7)
    ax.locator_params(axis="x", nbins=3)


def _name_rows(ax: Axes, titles: list[str]) -> float:
    """As plain texts, which are far quicker than ticks. Returns their width in inches."""
    place = ax.get_yaxis_transform() + ScaledTranslation(-0.06, 0, ax.figure.dpi_scale_trans)
    look: dict[str, Any] = {"size": 7, "ha": "right", "va": "center", "transform": place}
    names = [textwrap.shorten(title, 40) if " " in title else title for title in titles]
    for y, name in enumerate(names):
        ax.text(0, y, name, **look)
    with warnings.catch_warnings(action="ignore"):  # of scripts whose font is yet to be found
        measure, font = text_to_path.get_text_width_height_descent, FontProperties(size=7)
        return max(measure(name, font, ismath=False)[0] for name in names) / 72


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
    height = (ABOVE + ROW * len(titles) + BELOW) * len(asked) + 0.25
    figure = Figure((WIDTH, height))
    grid = figure.subplots(len(asked), len(view.metrics), squeeze=False)
    left = min(0.15 + max(_name_rows(ax, titles) for ax in grid[:, 0]), WIDTH / 2)
    figure.subplots_adjust(
        *(left / WIDTH, (BELOW + 0.25) / height, 1 - 0.15 / WIDTH, 1 - ABOVE / height),
        wspace=0.2,
        hspace=(ABOVE + BELOW) / (ROW * len(titles)),
    )
    for axes, (question, found) in zip(grid, asked.items(), strict=True):
        heading = question.format(results.baseline_title)
        y = axes[0].get_position().y1 + 0.08 / height
        figure.text(0.5, y, heading, weight="bold", ha="center")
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
