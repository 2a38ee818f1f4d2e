"""Figures of the losses, and of what happens during training."""

import numpy as np
from matplotlib.figure import Figure

from macso.evaluation.metrics import CLASSWISE, FLOORS
from macso.report.figures.style import GREY, USUAL, Scene, band, floor_line, legend, panels
from macso.report.units import UNITS


def convergence(scene: Scene) -> Figure | None:
    """Validation metrics, and each method's unweighted penalty, by epoch. Bands are one standard
    deviation over seeds. A noise floor is that of the kept epoch."""
    runs = [(o, [seed.history for seed in o.seeds.values()]) for o in scene.outcomes]
    metrics = [name for name in scene.view.metrics if runs and f"val_{name}" in runs[0][1][0][0]]
    plots = [(f"val_{m}", f"Validation {UNITS[m].heading}", UNITS[m].scale, runs) for m in metrics]
    plots += [
        ("penalty", f"Penalty of {r[0].cell.title}", 1, [r])
        for r in runs
        if "penalty" in r[1][0][0]
    ]
    if not plots:
        return None
    figure, axes = panels(len(plots), 1.7)
    for ax, (key, label, scale, lines) in zip(axes, plots, strict=True):
        for outcome, histories in lines:
            values = scale * np.array([[row[key] for row in history] for history in histories]).T
            band(
                ax, range(1, len(values) + 1), list(values), **scene.look(outcome) | {"marker": ""}
            )
            if floor := FLOORS.get(key.removeprefix("val_")):
                level = scale * np.mean([*outcome.by_seed(floor, "val").values()])
                floor_line(ax, [1, len(values)], [level] * 2, scene.colour(outcome))
        ax.set(xlabel="Epoch", ylabel=label)
        ax.locator_params(axis="x", integer=True)
    return legend(figure)


def penalty(scene: Scene) -> Figure | None:
    """Each class's ECE against its term of the penalty, on one random training batch an epoch, for
    one seed. r is Pearson's correlation."""
    probes = [(o, [row for row in o.first.history if "batch_ece" in row]) for o in scene.outcomes]
    if not (probes := [(outcome, rows) for outcome, rows in probes if rows]):
        return None
    figure, axes = panels(len(probes), 1.7)
    for ax, (outcome, rows) in zip(axes, probes, strict=True):
        terms, errors = (
            np.ravel([row[key] for row in rows]) for key in ("batch_penalty", "batch_ece")
        )
        colour, size = scene.colour(outcome), 5 if len(terms) > 500 else 10
        ax.scatter(
            terms, CLASSWISE.scale * errors, size, colour, alpha=0.5, linewidths=0, rasterized=True
        )
        r = f", r = {np.corrcoef(terms, errors)[0, 1]:.2f}" if terms.std() and errors.std() else ""
        ax.set(title=outcome.cell.title + r, xlabel="The class's penalty", ylabel=CLASSWISE.heading)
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
