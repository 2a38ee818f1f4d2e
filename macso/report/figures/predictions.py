"""Figures of the predictions on the test set."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from macso.evaluation import stored
from macso.evaluation.calibrators import RAW, SCALED, with_calibrator
from macso.evaluation.metrics import CLASSWISE
from macso.evaluation.scores import calibrated
from macso.metrics.failures import COVERAGES
from macso.metrics.inputs import Array
from macso.predictions.base import Predictions
from macso.report.figures.reliability import Diagram, grid, title
from macso.report.figures.scene import Scene
from macso.report.figures.style import band, legend, panels
from macso.summary.results import Outcome

MAX_NAMED_CLASSES = 30


def _pooled(outcome: Outcome, calibrator: str) -> Array:
    """The reliability bins of all seeds together, with the rows of one."""
    bins = np.array([run.reliability[calibrator] for run in outcome.runs])
    counts, means = bins[:, :1], bins[:, 1:]
    return np.vstack([counts.mean(0), (counts * means).sum(0) / counts.sum(0).clip(1)])


def reliability(scene: Scene) -> Figure | None:
    """How often a prediction of each confidence is right, over all seeds; below the diagonal is
    overconfident. Nearly empty bins are joined to their neighbours. A floor is the ECE of a
    perfectly calibrated model on this many rows. The histograms show the confidences, with the mean
    accuracy (solid) and the mean confidence (dotted)."""
    diagrams, calibrator = [], scene.calibrator
    with_scaled = calibrator == RAW and SCALED in scene.results.outline.calibrators
    for outcome in scene.outcomes:
        ece, floor = (outcome.mean(m, "test", calibrator) for m in ("ece", "ece_floor"))
        diagrams.append(
            Diagram(
                title(with_calibrator(outcome.title, calibrator), ece, floor),
                scene.colour(outcome.entry.method),
                _pooled(outcome, calibrator),
                _pooled(outcome, SCALED) if with_scaled else None,
            )
        )
    return grid(diagrams) if diagrams else None


def risk_coverage(scene: Scene) -> Figure | None:
    """The error rate among the predictions that are kept, when the least confident are set aside.
    Lower is better, and the area under a line is its AURC. The right end is the error rate of all
    predictions. Bands are one standard deviation over seeds."""
    if not scene.outcomes:
        return None
    figure, (ax,) = panels(1, 2.4)
    for outcome in scene.outcomes:
        risks = pd.DataFrame(
            [run.risks[scene.calibrator] for run in outcome.runs], None, 100 * COVERAGES
        )
        band(ax, 100 * risks, markevery=(9, 10), **scene.look(outcome))
    ax.set(xlabel="Predictions kept, the most confident first (%)", ylabel="Errors among them (%)")
    ax.set(xlim=(0, 101), ylim=(0, None))
    return legend(figure)


def errors(scene: Scene) -> Figure | None:
    """How confident the wrong predictions are, all seeds pooled."""
    if not scene.outcomes:
        return None
    figure, (ax,) = panels(1)
    for outcome in scene.outcomes:
        counts, _, accuracy = _pooled(outcome, scene.calibrator)
        wrong, middles = counts * (1 - accuracy), (np.arange(len(counts)) + 0.5) / len(counts)
        ax.plot(
            middles,
            100 * wrong / max(wrong.sum(), 1e-9),
            drawstyle="steps-mid",
            **scene.look(outcome),
        )
    ax.set(xlabel="Confidence of a wrong prediction", ylabel="Wrong predictions (%)", xlim=(0, 1))
    return legend(figure)


def classwise(scene: Scene) -> Figure | None:
    """Each class's ECE. Bars are one standard deviation over seeds."""
    if not scene.outcomes:
        return None
    figure, (ax,) = panels(1, 2.2)
    classes = scene.outcomes[0].data.classes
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
    first = stored.arrays(scene.outcomes[0].runs[0].folders[0]) if runs else None
    if not first or "example_rows" not in first:
        return None
    rows, classes = first["example_rows"], scene.outcomes[0].data.classes
    probs = {}
    for name, run in runs.items():
        test = stored.predictions(*run.folders)[1]
        raw = Predictions.of_logits(test.logits[rows], test.labels[rows])
        fitted = scene.results.outline.scoring.fitted(*run.folders)
        probs[name] = calibrated(raw, scene.calibrator, fitted).probs
    figure, axes = panels(len(rows), 1.3 + 0.26 * len(runs), across=4)
    for place, (ax, row) in enumerate(zip(axes, rows, strict=True)):
        image = first["example_images"][place]
        lines = [
            f"{n}:\n{classes[p[place].argmax()]}, {p[place].max():.0%}" for n, p in probs.items()
        ]
        ax.imshow(image, cmap="gray", vmin=0, vmax=255)
        ax.set(title=f"Truth: {classes[first['test_labels'][row]]}", xticks=[], yticks=[])
        ax.set_xlabel("\n".join(lines), fontsize=7)
        ax.spines[:].set_visible(False)
    return figure
