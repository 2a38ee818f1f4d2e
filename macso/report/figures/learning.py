"""Figures of the losses, and of what happens during training."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from macso.evaluation.metrics import CLASSWISE, FLOORS, METRICS
from macso.report.figures.scene import Scene
from macso.report.figures.style import GREY, USUAL, band, floor_line, legend, panels
from macso.summary.results import Outcome


def _by_epoch(ax: Axes, scene: Scene, outcome: Outcome, column: str, scale: float = 1) -> None:
    by_seed = outcome.history.pivot(index="seed", columns="epoch", values=column)
    band(ax, scale * by_seed, **scene.look(outcome) | {"marker": ""})
    ax.set_xlabel("Epoch")
    ax.locator_params(axis="x", integer=True)


def convergence(scene: Scene) -> Figure | None:
    """Validation metrics, and each method's unweighted penalty, by epoch. Bands are one standard
    deviation over seeds. A noise floor is that of the kept epoch."""
    logged = {column for outcome in scene.outcomes for column in outcome.history}
    metrics = [name for name in scene.view.metrics if f"val_{name}" in logged]
    penalised = [outcome for outcome in scene.outcomes if "penalty" in outcome.history]
    if not (metrics or penalised):
        return None
    figure, axes = panels(len(metrics) + len(penalised), 1.7)
    for ax, metric in zip(axes, metrics, strict=False):
        unit = METRICS[metric].unit
        for outcome in scene.outcomes:
            _by_epoch(ax, scene, outcome, f"val_{metric}", unit.scale)
            if metric in FLOORS:
                level = unit.scale * outcome.mean(FLOORS[metric], "val")
                span = [1, outcome.history.epoch.max()]
                floor_line(ax, span, [level, level], scene.colour(outcome.entry.method))
        ax.set_ylabel(f"Validation {unit.heading}")
    for ax, outcome in zip(axes[len(metrics) :], penalised, strict=True):
        _by_epoch(ax, scene, outcome, "penalty")
        ax.set_ylabel(textwrap.fill(f"Penalty of {outcome.title}", 24))
    return legend(figure)


def penalty(scene: Scene) -> Figure | None:
    """Each class's ECE against its term of the penalty, on one random training batch an epoch, for
    one seed. r is Pearson's correlation."""
    outcomes = [outcome for outcome in scene.outcomes if "batch_ece" in outcome.history]
    if not outcomes:
        return None
    figure, axes = panels(len(outcomes), 1.7)
    for ax, outcome in zip(axes, outcomes, strict=True):
        probed = outcome.history.dropna(subset="batch_ece")
        probed = probed[probed.seed == probed.seed.min()]
        terms, errors = np.ravel([*probed.batch_penalty]), np.ravel([*probed.batch_ece])
        colour, size = scene.colour(outcome.entry.method), 5 if len(terms) > 500 else 10
        ax.scatter(
            terms, CLASSWISE.scale * errors, size, colour, alpha=0.5, linewidths=0, rasterized=True
        )
        r = f"\nr = {np.corrcoef(terms, errors)[0, 1]:.2f}" if terms.std() and errors.std() else ""
        ax.set(title=outcome.title + r, xlabel="The class's penalty", ylabel=CLASSWISE.heading)
    return figure


def distances(_: Scene) -> Figure:
    """KL divergence and the correlation loss on made-up values. Both penalise a prediction whose
    pattern differs from the target's. Only KL penalises one of the same pattern but another
    spread."""
    target = np.array([0.04, 0.12, 0.56, 0.2, 0.08])
    cases = {
        "Another pattern": np.roll(target, 1),
        "The same pattern, flatter": 0.4 * target + 0.12,
    }
    figure, axes = panels(2, sharey=True)
    for ax, (title, p) in zip(axes, cases.items(), strict=True):
        kl, loss = target @ np.log(target / p), 1 - np.corrcoef(target, p)[0, 1]
        ax.plot(range(1, 6), target, "o-", color=GREY, label="softened target")
        ax.plot(range(1, 6), p, "D-", color=USUAL["fl+macso"][0], label="prediction")
        ax.set(
            title=f"{title}\nKL {kl:.2f}, 1 − correlation {abs(loss):.2f}",
            xlabel="Entry",
            xticks=range(1, 6),
        )
    axes[0].set_ylabel("Probability")
    return legend(figure)
