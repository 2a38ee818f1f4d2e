"""The registry of every kind of table and figure that a config can ask for.

To add a kind, write its function in macso/report/tables/ or macso/report/figures/, and add an entry
here. The config then accepts the kind, Snakemake knows its files, and the contract tests cover it.

The functions are named by strings, so that reading a config loads neither pandas nor matplotlib.
"""

from typing import Literal, NamedTuple

from macso.evaluation.records import Split


class Kind(NamedTuple):
    """A kind of table or figure.

    Attributes:
        target: The function, as `module:function`. A table's function takes `Results` and a `View`,
            and returns a `Sheet`. A figure's function takes a `Scene`, and returns a matplotlib
            figure, or None if it has nothing to show.
        caption: A figure's caption. A table's function writes its own, which depends on its rows.
        splits: The values that the setting `split` may have.
        takes_metrics: Whether the setting `metrics` applies.
        calibrators: Whether it shows "all" of the setting `calibrators`, or only the "first". If
            this is None, the setting does not apply.
        needs: What an experiment must have to appear. If no experiment has it, no file is made.
            This is an attribute of `macso.summary.outline.Entry` that must hold, such as "shifted".
            It may also be "baseline", for a baseline that the experiment can be compared with, or
            "datasets", for a second data set to stand beside.
        limit_methods: Whether a figure draws only a few methods, unless its `methods` names more.
            Set this if all methods share a panel, which many lines would make unreadable.
        per_dataset: Whether a figure is drawn for each data set. Otherwise it is drawn once, and
            its `Scene` holds no experiments.
    """

    target: str
    caption: str = ""
    splits: tuple[Split, ...] = ("test",)
    takes_metrics: bool = False
    calibrators: Literal["first", "all"] | None = None
    needs: str | None = None
    limit_methods: bool = False
    per_dataset: bool = True


TABLES = {
    "two-class": Kind(
        "macso.report.tables.two_class:two_class", calibrators="all", needs="has_two_classes"
    ),
    "subgroups": Kind(
        "macso.report.tables.two_class:subgroups", calibrators="all", needs="subgroups"
    ),
    "metrics": Kind(
        "macso.report.tables.scores:metrics",
        splits=("test", "val", "shift"),
        takes_metrics=True,
        calibrators="all",
    ),
    "overview": Kind(
        "macso.report.tables.scores:overview", splits=("test", "shift"), takes_metrics=True
    ),
    "datasets": Kind(
        "macso.report.tables.scores:datasets",
        splits=("test", "val", "shift"),
        takes_metrics=True,
        calibrators="all",
        needs="datasets",
    ),
    "classwise": Kind("macso.report.tables.scores:classwise", calibrators="first"),
    "ood": Kind("macso.report.tables.scores:ood", calibrators="all", needs="has_ood"),
    "conformal": Kind("macso.report.tables.scores:conformal", calibrators="all"),
    "cost": Kind("macso.report.tables.runs:cost", needs="trained"),
    "selection": Kind("macso.report.tables.runs:selection", needs="trained"),
    "published": Kind("macso.report.tables.runs:published", needs="published"),
}

_BANDS = "A band spans one standard deviation over seeds."
RISK_CAPTION = (
    "On the left is the calibration curve: the share of events that is observed at each predicted "
    "risk. Below the diagonal, the risks are too high. In the middle is the spread of the risks of "
    "the events, and below it of the other rows, each scaled to its highest bar. On the right is "
    "the decision curve: the net benefit of treating the rows from a threshold of risk. A model is "
    "of use where it lies above both treating all and treating none. Each band is a 95% interval "
    "at each point, for the sampling of the rows."
)
FIGURES = {
    "two-class": Kind(
        "macso.report.figures.predictions:two_class",
        f"{RISK_CAPTION} A row shows the model of a method's first seed, because a mean of curves "
        "can look calibrated when no model is.",
        calibrators="all",
        needs="has_two_classes",
        limit_methods=True,
    ),
    "differences": Kind(
        "macso.report.figures.differences:differences",
        "Each point is a method's score minus the baseline's. Its line is a 95% interval over "
        "seeds and test rows, or over rows alone if there are fewer than 3 seeds. Verdicts also "
        "correct for the number of methods, so a line can miss zero and still be unresolved. A "
        "difference inside the shaded margin is too small to matter.",
        splits=("test", "shift", "ood"),
        takes_metrics=True,
        needs="baseline",
    ),
    "reliability": Kind(
        "macso.report.figures.predictions:reliability",
        "Each curve shows how often predictions of a given confidence are right, over all seeds. "
        "Below the diagonal, the model is overconfident. Nearly empty bins are joined to their "
        "neighbours. The floor is the ECE that a perfectly calibrated model would get on this many "
        "rows. The histogram shows the confidences, the accuracy (solid) and the mean confidence "
        "(dotted).",
        calibrators="first",
    ),
    "risk-coverage": Kind(
        "macso.report.figures.predictions:risk_coverage",
        "Each line shows the error rate of the predictions that remain when the least confident "
        "are set aside. Lower is better, and the area under a line is its AURC. The right end is "
        f"the error rate of all predictions. {_BANDS}",
        calibrators="first",
        limit_methods=True,
    ),
    "errors": Kind(
        "macso.report.figures.predictions:errors",
        "Each line shows how confident a method's wrong predictions are, over all seeds. A peak "
        "near 1 means that the method is often sure of a wrong answer.",
        calibrators="first",
        limit_methods=True,
    ),
    "classwise": Kind(
        "macso.report.figures.predictions:classwise",
        "Each point is the ECE of one class, so a high point marks a badly calibrated class. A bar "
        "spans one standard deviation over seeds.",
        calibrators="first",
        limit_methods=True,
    ),
    "examples": Kind(
        "macso.report.figures.predictions:examples",
        "These are the first test images that the first method gets wrong and right, for one seed. "
        "Each method's prediction and confidence are below. No image is picked to favour a method.",
        calibrators="first",
        limit_methods=True,
    ),
    "severity": Kind(
        "macso.report.figures.summaries:severity",
        "Each line shows a metric as the shift grows, averaged over the corruptions. Severity 0 is "
        f"the clean test set, so a flat line means that the shift does no harm. {_BANDS}",
        takes_metrics=True,
        calibrators="first",
        needs="shifted",
        limit_methods=True,
    ),
    "sweep": Kind(
        "macso.report.figures.summaries:sweep",
        "Each line shows a metric at each value of the swept setting. A flat line means that the "
        f"setting hardly matters. {_BANDS}",
        splits=("test", "val", "shift"),
        takes_metrics=True,
        calibrators="first",
        needs="sweep",
    ),
    "convergence": Kind(
        "macso.report.figures.learning:convergence",
        "The panels show validation metrics, and each method's unweighted penalty, by epoch. A "
        f"line that flattens has converged. A noise floor is measured at the kept epoch. {_BANDS}",
        takes_metrics=True,
        limit_methods=True,
    ),
    "penalty": Kind(
        "macso.report.figures.learning:penalty",
        "Each point is one class in one random training batch per epoch, for one seed. Pearson's "
        "correlation r is near 1 if the class's term of the penalty tracks its ECE.",
        needs="penalised",
    ),
    "distances": Kind(
        "macso.report.figures.learning:distances",
        "The panels compare KL divergence with the correlation loss, on made-up values. Both "
        "penalise a prediction whose pattern differs from the target's. Only KL divergence "
        "penalises a prediction that has the same pattern but another spread.",
        per_dataset=False,
    ),
}
