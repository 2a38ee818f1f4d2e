"""The figure of the verdicts, which shows how far each method is from the baseline.

It has a column for each metric. It has a row of panels for each pairing of the method, as trained
or scaled, with the baseline, as trained or scaled.
"""

import textwrap
import warnings

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import ScaledTranslation

from macso.evaluation.calibrators import RAW
from macso.evaluation.metrics import Metric
from macso.report.figures.scene import Scene
from macso.report.figures.style import GREY, WIDTH, Look, legend
from macso.verdicts.pairs import PAIRINGS

# The colours are Okabe and Ito's. The markers tell the verdicts apart without colour.
LOOKS = {
    "better": Look("#009E73", "o"),
    "worse": Look("#D55E00", "X"),
    "equivalent": Look("#0072B2", "s"),
    "unresolved": Look(GREY, "o", fill="white"),
}
MARGIN_COLOUR = "#dcebf5"
# The heights, in inches, of the heading above a panel, of a method's row, and of the axis below.
ABOVE, ROW, BELOW = 0.25, 0.16, 0.55
# The heading of each of `PAIRINGS`. The baseline's title goes in the braces.
HEADINGS = (
    "As trained, against {}",
    "As trained, against {} + temperature",
    "Scaled, against {} + temperature",
)


def _panel(ax: Axes, rows: pd.DataFrame, metric: Metric, titles: list[str]) -> None:
    """Draw one metric's comparisons as intervals, with the methods in the order of `titles`."""
    unit = metric.unit
    margin = unit.scale * rows.margin.max() if len(rows) else 0
    ax.axvspan(-margin, margin, color=MARGIN_COLOUR, linewidth=0, zorder=0)
    ax.axvline(0, color=GREY, linewidth=0.7)
    for verdict, group in rows.groupby("verdict", observed=True):
        y, look = [titles.index(entry.title) for entry in group.ours], LOOKS[str(verdict)]
        low, high, middle = unit.scale * group[["low", "high", "difference"]].to_numpy().T
        ax.hlines(y, low, high, look.colour, linewidth=1)
        look.plot(ax, middle, y, linestyle="", markersize=4, markeredgewidth=0.8)
    side = "right" if metric.higher_is_better else "left"
    ax.set_xlabel(f"Δ {unit.heading}\n{side} is better", fontsize=7)
    ax.set(ylim=(len(titles) - 0.5, -0.5), yticks=[])
    ax.locator_params(axis="x", nbins=3)


def _name_rows(ax: Axes, titles: list[str]) -> float:
    """Write the methods' titles left of a panel, and return the width of the longest in inches.

    The titles are plain texts, because those are far quicker to draw than tick labels.
    """
    place = ax.get_yaxis_transform() + ScaledTranslation(-0.06, 0, ax.figure.dpi_scale_trans)
    names = [textwrap.shorten(title, 40) if " " in title else title for title in titles]
    for y, name in enumerate(names):
        ax.text(0, y, name, size=7, ha="right", va="center", transform=place)
    # Matplotlib warns of characters that its font lacks. `make_legible` finds their font later.
    with warnings.catch_warnings(action="ignore"):
        measure, font = text_to_path.get_text_width_height_descent, FontProperties(size=7)
        return max(measure(name, font, ismath=False)[0] for name in names) / 72


def _of_pairing(rows: pd.DataFrame, calibrator: str, baseline_calibrator: str) -> pd.DataFrame:
    """Return the comparisons in which the method and the baseline have the given calibrators."""
    return rows[(rows.calibrator == calibrator) & (rows.baseline_calibrator == baseline_calibrator)]


def differences(scene: Scene) -> Figure | None:
    """Draw each method's difference from the baseline, with its interval and its verdict."""
    results, view = scene.results, scene.view
    rivals = [o for o in scene.outcomes if o.entry.method != results.outline.baseline]
    rows = results.compared(rivals)
    rows = rows[rows.against_baseline & (rows.split == view.split)]
    sections = {h: _of_pairing(rows, *pair) for h, pair in zip(HEADINGS, PAIRINGS, strict=True)}
    sections = {heading: found for heading, found in reversed(sections.items()) if len(found)}
    if not sections:
        return None
    titles = list(dict.fromkeys(entry.title for entry in rows.ours))
    height = (ABOVE + ROW * len(titles) + BELOW) * len(sections) + 0.25
    figure = Figure((WIDTH, height))
    grid = figure.subplots(len(sections), len(view.metrics), squeeze=False)
    left = min(0.15 + max(_name_rows(ax, titles) for ax in grid[:, 0]), WIDTH / 2)
    figure.subplots_adjust(left=left / WIDTH, right=1 - 0.15 / WIDTH, wspace=0.2)
    gap = (ABOVE + BELOW) / (ROW * len(titles))
    figure.subplots_adjust(bottom=(BELOW + 0.25) / height, top=1 - ABOVE / height, hspace=gap)
    for axes, (heading, section) in zip(grid, sections.items(), strict=True):
        y = axes[0].get_position().y1 + 0.08 / height
        figure.text(0.5, y, heading.format(results.baseline_title), weight="bold", ha="center")
        for ax, metric in zip(axes, view.metrics, strict=True):
            # A metric that scaling cannot change, such as accuracy, is compared only as trained.
            unchanged = results.ignores_scaling(metric, view.split)
            shown = _of_pairing(rows, RAW, RAW) if unchanged else section
            _panel(ax, shown[shown.metric == metric], results.metrics[metric], titles)
    for verdict, look in LOOKS.items():
        look._replace(label=verdict).plot(figure.axes[0], [], [])  # for the legend
    return legend(figure)
