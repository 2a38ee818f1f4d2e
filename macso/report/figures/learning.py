"""Figures that explain training: learning curves, and how the penalties behave."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from macso.evaluation.metrics import CLASSWISE, FLOORS, METRICS
from macso.report.figures.scene import Scene
from macso.report.figures.style import GREY, USUAL, band, floor_line, legend, panels
from macso.summary.results import Outcome


def _by_epoch(ax: Axes, scene: Scene, outcome: Outcome, column: str, scale: float = 1) -> None:
    """Draw one column of an experiment's history against the epoch."""
    by_seed = outcome.curves.pivot(index="seed", columns="epoch", values=column)
    band(ax, scale * by_seed, scene.look(outcome)._replace(marker=""))
    ax.set_xlabel("Epoch")
    ax.locator_params(axis="x", integer=True)


def convergence(scene: Scene) -> Figure | None:
    """Draw a panel for each validation metric that was logged, and for each method's penalty."""
    networks = [outcome for outcome in scene.outcomes if not outcome.entry.reference]
    logged = {column for outcome in networks for column in outcome.history}
    metrics = [name for name in scene.view.metrics if f"val_{name}" in logged]
    penalised = [outcome for outcome in scene.outcomes if "penalty" in outcome.history]
    if not (metrics or penalised):
        return None
    figure, axes = panels(len(metrics) + len(penalised), 1.7)
    for ax, metric in zip(axes, metrics, strict=False):
        unit = METRICS[metric].unit
        for outcome in networks:
            _by_epoch(ax, scene, outcome, f"val_{metric}", unit.scale)
            if metric in FLOORS:
                floor = unit.scale * outcome.mean(FLOORS[metric], "val")
                last_epoch = outcome.curves.epoch.max()
                floor_line(ax, [1, last_epoch], [floor, floor], scene.look(outcome).colour)
        ax.set_ylabel(f"Validation {unit.heading}")
    for ax, outcome in zip(axes[len(metrics) :], penalised, strict=True):
        _by_epoch(ax, scene, outcome, "penalty")
        ax.set_ylabel(textwrap.fill(f"Penalty of {outcome.title}", 24))
    return legend(figure)


def penalty(scene: Scene) -> Figure | None:
    """Draw each class's ECE against its term of the penalty, in a panel for each method."""
    outcomes = [outcome for outcome in scene.outcomes if "batch_ece" in outcome.history]
    if not outcomes:
        return None
    figure, axes = panels(len(outcomes), 1.7)
    for ax, outcome in zip(axes, outcomes, strict=True):
        batches = outcome.history.dropna(subset="batch_ece")
        batches = batches[batches.seed == batches.seed.min()]
        terms = np.ravel(batches.batch_penalty.tolist())
        eces = CLASSWISE.scale * np.ravel(batches.batch_ece.tolist())
        colour, size = scene.look(outcome).colour, 5 if len(terms) > 500 else 10
        ax.scatter(terms, eces, size, colour, alpha=0.5, linewidths=0, rasterized=True)
        r = f"\nr = {np.corrcoef(terms, eces)[0, 1]:.2f}" if terms.std() and eces.std() else ""
        ax.set(title=outcome.title + r, xlabel="The class's penalty", ylabel=CLASSWISE.heading)
    return figure


def distances(_: Scene) -> Figure:
    """Draw two made-up predictions beside a target, each with its KL and correlation losses."""
    entries, target = range(1, 6), np.array([0.04, 0.12, 0.56, 0.2, 0.08])
    shifted, flatter = np.roll(target, 1), 0.4 * target + 0.12
    cases = {"Another pattern": shifted, "The same pattern, flatter": flatter}
    figure, axes = panels(2)
    axes[1].sharey(axes[0])
    for ax, (case, probs) in zip(axes, cases.items(), strict=True):
        kl, loss = target @ np.log(target / probs), 1 - np.corrcoef(target, probs)[0, 1]
        ax.plot(entries, target, "o-", color=GREY, label="softened target")
        USUAL["fl+macso"]._replace(label="prediction").plot(ax, entries, probs)
        title = f"{case}\nKL {kl:.2f}, 1 − correlation {abs(loss):.2f}"
        ax.set(title=title, xlabel="Entry", ylabel="Probability", xticks=entries)
        ax.label_outer()
    return legend(figure)
