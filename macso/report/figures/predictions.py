"""Figures of the predictions on the test set."""

import numpy as np
from matplotlib.figure import Figure

from macso.evaluation.calibrators import with_calibrator
from macso.evaluation.metrics import CLASSWISE
from macso.evaluation.scores import probabilities
from macso.evaluation.stored import Scoring, predictions
from macso.metrics.inputs import Array
from macso.report.figures.scene import Scene
from macso.report.figures.style import legend, panels, reliability_grid, reliability_title
from macso.report.results import Outcome

MAX_NAMED_CLASSES = 30


def _pooled(outcome: Outcome, calibrator: str) -> Array:
    """The reliability bins of all seeds together."""
    bins = np.array([run.reliability[calibrator] for run in outcome.runs])
    counts, means = bins[:, :1], bins[:, 1:]
    return np.vstack([counts.sum(0), (counts * means).sum(0) / counts.sum(0).clip(1)])


def reliability(scene: Scene) -> Figure | None:
    """Accuracy against confidence, all seeds pooled; below the diagonal is overconfident. The
    histograms show mean accuracy (solid) and mean confidence (dotted)."""
    diagrams, calibrator = [], scene.calibrator
    for outcome in scene.outcomes:
        ece, floor = (outcome.by_seed(m, "test", calibrator).mean() for m in ("ece", "ece_floor"))
        title = reliability_title(with_calibrator(outcome.title, calibrator), ece, floor)
        diagrams.append((title, scene.colour(outcome.entry.method), _pooled(outcome, calibrator)))
    return reliability_grid(diagrams) if diagrams else None


def errors(scene: Scene) -> Figure | None:
    """How confident the wrong predictions are, all seeds pooled."""
    if not scene.outcomes:
        return None
    figure, (ax,) = panels(1)
    for outcome in scene.outcomes:
        counts, _, accuracy = _pooled(outcome, scene.calibrator)
        wrong, middles = counts * (1 - accuracy), (np.arange(len(counts)) + 0.5) / len(counts)
        ax.plot(
            middles, 100 * wrong / max(wrong.sum(), 1), drawstyle="steps-mid", **scene.look(outcome)
        )
    ax.set(xlabel="Confidence of a wrong prediction", ylabel="Wrong predictions (%)", xlim=(0, 1))
    return legend(figure)


def classwise(scene: Scene) -> Figure | None:
    """Each class's ECE. Bars are one standard deviation over seeds."""
    if not scene.outcomes:
        return None
    figure, (ax,) = panels(1, 2.2)
    classes = scene.outcomes[0].data["classes"]
    for place, outcome in enumerate(scene.outcomes):
        found = CLASSWISE.scale * outcome.by_class(scene.calibrator)
        mean, sd = found.mean().to_numpy(), found.std().fillna(0).to_numpy()
        x = np.arange(len(classes)) + 0.7 * ((place + 0.5) / len(scene.outcomes) - 0.5)
        ax.plot(x, mean, linestyle="", **scene.look(outcome))
        ax.vlines(x, mean - sd, mean + sd, scene.colour(outcome.entry.method), linewidth=0.8)
    if len(classes) <= MAX_NAMED_CLASSES:
        rotation = 90 if len("".join(classes)) > 50 else 0
        ax.set_xticks(range(len(classes)), classes, rotation=rotation)
    ax.set(xlabel="Class", ylabel=CLASSWISE.heading, ylim=(0, None))
    return legend(figure)


def examples(scene: Scene) -> Figure | None:
    """The first test images that the first method gets wrong and right, with each method's
    prediction and confidence, for one seed. They are not picked to favour any method."""
    runs = {outcome.title: outcome.runs[0] for outcome in scene.outcomes}
    stored = {title: predictions(run.folder) for title, run in runs.items()}
    first = next(iter(stored.values()), {})
    if "example_rows" not in first:
        return None
    scoring = Scoring(scene.results.outline.bins, scene.results.outline.calibrators)
    rows, classes = first["example_rows"], scene.outcomes[0].data["classes"]
    fitted = {title: scoring.of(run.folder)["fitted"] for title, run in runs.items()}
    figure, axes = panels(len(rows), 1.3 + 0.26 * len(runs), across=4)
    for ax, row, image in zip(axes, rows, first["example_images"], strict=True):
        lines = []
        for title, arrays in stored.items():
            (p,) = probabilities(arrays["test_logits"][[row]], scene.calibrator, fitted[title])
            lines.append(f"{title}:\n{classes[p.argmax()]}, {p.max():.0%}")
        ax.imshow(image, cmap="gray", vmin=0, vmax=255)
        ax.set(title=f"Truth: {classes[first['test_labels'][row]]}", xticks=[], yticks=[])
        ax.set_xlabel("\n".join(lines), fontsize=7)
        ax.spines[:].set_visible(False)
    return figure
