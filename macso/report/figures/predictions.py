"""Figures of the predictions on the test set: how confident they are, and when they are wrong."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from macso.evaluation import stored
from macso.evaluation.calibrators import RAW, SCALED, calibrator_named, with_calibrator
from macso.evaluation.metrics import CLASSWISE
from macso.evaluation.scores import calibrated
from macso.metrics.failures import COVERAGES
from macso.metrics.inputs import Array
from macso.predictions.base import Predictions
from macso.report.figures.reliability import Diagram, grid, title
from macso.report.figures.risks import risk_rows
from macso.report.figures.scene import Scene
from macso.report.figures.style import band, legend, panels
from macso.summary.results import Outcome

MAX_NAMED_CLASSES = 30  # With more classes than this, an axis shows their numbers.


def _calibrator_label(name: str) -> str:
    return "as trained" if name == RAW else f"with {calibrator_named(name).title}"


def _pooled_bins(outcome: Outcome, calibrator: str) -> Array:
    """Return the count, confidence and accuracy of each reliability bin, pooled over seeds.

    The counts are means over seeds, so they add up to the size of one test set.
    """
    bins = np.array([run.reliability[calibrator] for run in outcome.runs])
    counts, means = bins[:, :1], bins[:, 1:]
    return np.vstack([counts.mean(0), (counts * means).sum(0) / counts.sum(0).clip(1)])


def two_class(scene: Scene) -> Figure | None:
    """Draw each method's calibration curve, spread of risks and decision curve."""
    rows = {}
    for outcome in scene.outcomes:
        found = outcome.runs[0].assessments
        names = [name for name in scene.view.calibrators if name in found]
        if names and not outcome.entry.is_constant:
            heading = f"{outcome.title}: the risk of '{found[RAW].event_name}'"
            rows[heading] = {_calibrator_label(name): found[name] for name in names}
    return risk_rows(rows) if rows else None


def reliability(scene: Scene) -> Figure:
    """Draw each method's reliability diagram. Beside a raw curve is the temperature-scaled one."""
    diagrams, calibrator = [], scene.calibrator
    with_scaled = calibrator == RAW and SCALED in scene.results.outline.calibrators
    for outcome in scene.outcomes:
        ece, floor = (outcome.mean(metric, "test", calibrator) for metric in ("ece", "ece_floor"))
        heading = title(with_calibrator(outcome.title, calibrator), ece, floor)
        bins = _pooled_bins(outcome, calibrator)
        scaled = _pooled_bins(outcome, SCALED) if with_scaled else None
        diagrams.append(Diagram(heading, scene.look(outcome).colour, bins, scaled))
    return grid(diagrams)


def risk_coverage(scene: Scene) -> Figure:
    """Draw each method's error rate against the share of its predictions that are kept."""
    figure, (ax,) = panels(1, 2.4)
    for outcome in scene.outcomes:
        risks = [run.risks[scene.calibrator] for run in outcome.runs]
        percentages = 100 * pd.DataFrame(risks, columns=100 * COVERAGES)
        band(ax, percentages, scene.look(outcome), markevery=(9, 10))
    ax.set(xlabel="Predictions kept, the most confident first (%)", ylabel="Errors among them (%)")
    ax.set(xlim=(0, 101), ylim=(0, None))
    return legend(figure)


def errors(scene: Scene) -> Figure:
    """Draw a histogram of the confidence of each method's wrong predictions."""
    figure, (ax,) = panels(1)
    for outcome in scene.outcomes:
        counts, _, accuracy = _pooled_bins(outcome, scene.calibrator)
        wrong, middles = counts * (1 - accuracy), (np.arange(len(counts)) + 0.5) / len(counts)
        percentages = 100 * wrong / max(wrong.sum(), 1e-9)
        scene.look(outcome).plot(ax, middles, percentages, drawstyle="steps-mid")
    ax.set(xlabel="Confidence of a wrong prediction", ylabel="Wrong predictions (%)", xlim=(0, 1))
    return legend(figure)


def classwise(scene: Scene) -> Figure:
    """Draw the ECE of each class, with the methods side by side."""
    figure, (ax,) = panels(1, 2.2)
    classes = scene.outcomes[0].data.classes
    for place, outcome in enumerate(scene.outcomes):
        eces = CLASSWISE.scale * outcome.by_class(scene.calibrator)
        mean, sd = eces.mean().to_numpy(), eces.std().fillna(0).to_numpy()
        x = np.arange(len(classes)) + 0.7 * ((place + 0.5) / len(scene.outcomes) - 0.5)
        scene.look(outcome).plot(ax, x, mean, linestyle="")
        ax.vlines(x, mean - sd, mean + sd, scene.look(outcome).colour, linewidth=0.8)
    if len(classes) <= MAX_NAMED_CLASSES:
        rotation = 90 if len("".join(classes)) > 50 else 0
        ax.set_xticks(range(len(classes)), classes, rotation=rotation)
    ax.set(xlabel="Class", ylabel=CLASSWISE.heading, ylim=(0, None))
    return legend(figure)


def examples(scene: Scene) -> Figure | None:
    """Draw the test images that the first method's first run stored, with each prediction."""
    first_run = scene.outcomes[0].runs[0]
    arrays = stored.arrays(first_run.folders[0])
    if not arrays or "example_rows" not in arrays:
        return None
    rows, classes = arrays["example_rows"], first_run.data.classes
    texts: list[list[str]] = [[] for _ in rows]  # for each image, every method's prediction
    for outcome in scene.outcomes:
        test = stored.predictions(*outcome.runs[0].folders)[1]
        raw = Predictions.of_logits(test.logits[rows], test.labels[rows])
        fitted = scene.results.outline.scoring.fitted(*outcome.runs[0].folders)
        for text, probs in zip(texts, calibrated(raw, scene.calibrator, fitted).probs, strict=True):
            text.append(f"{outcome.title}:\n{classes[probs.argmax()]}, {probs.max():.0%}")
    figure, axes = panels(len(rows), 1.3 + 0.26 * len(scene.outcomes), across=4)
    for ax, row, image, text in zip(axes, rows, arrays["example_images"], texts, strict=True):
        ax.imshow(image, cmap="gray", vmin=0, vmax=255)
        ax.set(title=f"Truth: {classes[arrays['test_labels'][row]]}", xticks=[], yticks=[])
        ax.set_xlabel("\n".join(text), fontsize=7)
        ax.spines[:].set_visible(False)
    return figure
