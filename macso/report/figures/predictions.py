"""Figures of the predictions on the test set."""

import textwrap
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from macso.evaluation.metrics import CLASSWISE
from macso.evaluation.scores import probabilities
from macso.evaluation.stored import predictions
from macso.metrics.inputs import Array
from macso.report.figures.style import Scene, legend, panels, reliability_grid
from macso.report.outcomes import Outcome
from macso.report.units import AFTER, UNITS

MAX_NAMED_CLASSES = 30


def _pooled(outcome: Outcome, calibrator: str) -> Array:
    """The reliability bins of all seeds together."""
    bins = np.array([seed.evaluation["reliability"][calibrator] for seed in outcome.seeds.values()])
    counts = bins[:, 0].sum(0)
    return np.vstack([counts, (bins[:, :1] * bins[:, 1:]).sum(0) / counts.clip(1)])


def _scored(scene: Scene) -> list[Outcome]:
    return [outcome for outcome in scene.outcomes if outcome.by_class(scene.calibrator)]


def reliability(scene: Scene) -> Figure | None:
    """Accuracy against confidence, all seeds pooled; below the diagonal is overconfident. The
    histograms show mean accuracy (solid) and mean confidence (dotted)."""
    diagrams, calibrator = [], scene.calibrator
    for outcome in _scored(scene):
        ece, floor = (
            UNITS["ece"].text(fmean(outcome.by_seed(name, "test", calibrator).values()))
            for name in ("ece", "ece_floor")
        )
        title = textwrap.fill(outcome.cell.title + AFTER[calibrator], 26)
        diagrams.append(
            (
                f"{title}\nECE {ece}, floor {floor}",
                scene.colour(outcome),
                _pooled(outcome, calibrator),
            )
        )
    return reliability_grid(diagrams) if diagrams else None


def errors(scene: Scene) -> Figure | None:
    """How confident the wrong predictions are, all seeds pooled."""
    if not (outcomes := _scored(scene)):
        return None
    figure, (ax,) = panels(1)
    for outcome in outcomes:
        counts, _, accuracy = _pooled(outcome, scene.calibrator)
        wrong, middles = counts * (1 - accuracy), (np.arange(len(counts)) + 0.5) / len(counts)
        ax.plot(
            middles, 100 * wrong / max(wrong.sum(), 1), drawstyle="steps-mid", **scene.look(outcome)
        )
    ax.set(xlabel="Confidence of a wrong prediction", ylabel="Wrong predictions (%)", xlim=(0, 1))
    return legend(figure)


def classwise(scene: Scene) -> Figure | None:
    """Each class's ECE. Bars are one standard deviation over seeds."""
    if not (outcomes := _scored(scene)):
        return None
    figure, (ax,) = panels(1, 2.2)
    classes = outcomes[0].first.record["data"]["classes"]
    for place, outcome in enumerate(outcomes):
        found = CLASSWISE.scale * np.array(outcome.by_class(scene.calibrator))
        mean, sd = found.mean(0), found.std(0, ddof=min(1, len(found) - 1))
        x = np.arange(len(classes)) + 0.7 * ((place + 0.5) / len(outcomes) - 0.5)
        ax.plot(x, mean, linestyle="", **scene.look(outcome))
        ax.vlines(x, mean - sd, mean + sd, scene.colour(outcome), linewidth=0.8)
    if len(classes) <= MAX_NAMED_CLASSES:
        ax.set_xticks(range(len(classes)), classes, rotation=90 * (len("".join(classes)) > 50))
    ax.set(xlabel="Class", ylabel=CLASSWISE.heading, ylim=(0, None))
    return legend(figure)


def examples(scene: Scene) -> Figure | None:
    """The first test images that the first method gets wrong and right, with each method's
    prediction and confidence, for one seed. They are not picked to favour any method."""
    outcomes = _scored(scene)
    stored = [predictions(outcome.first.folder) for outcome in outcomes]
    if not stored or "example_rows" not in stored[0]:
        return None
    rows, classes = stored[0]["example_rows"], outcomes[0].first.record["data"]["classes"]
    figure, axes = panels(len(rows), 1.3 + 0.26 * len(outcomes), across=4)
    for ax, row, image in zip(axes, rows, stored[0]["example_images"], strict=True):
        lines = []
        for outcome, arrays in zip(outcomes, stored, strict=True):
            fitted = outcome.first.evaluation["fitted"]
            (p,) = probabilities(arrays["test_logits"][[row]], scene.calibrator, fitted)
            lines.append(f"{outcome.cell.title}:\n{classes[p.argmax()]}, {p.max():.0%}")
        ax.imshow(image, cmap="gray", vmin=0, vmax=255)
        ax.set(title=f"Truth: {classes[stored[0]['test_labels'][row]]}", xticks=[], yticks=[])
        ax.set_xlabel("\n".join(lines), fontsize=7)
        ax.spines[:].set_visible(False)
    return figure
