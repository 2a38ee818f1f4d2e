"""`macso score` prints every metric of a file of predictions, or of a model on labelled data."""

import json
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from macso import load
from macso.cli.options import (
    AsJson,
    BaseRates,
    Bins,
    Calibrators,
    Force,
    Metrics,
    SetCoverage,
    TrustCode,
    base_rate_of,
    scoring_of,
)
from macso.evaluation.calibrators import RAW, with_calibrator
from macso.evaluation.set_metrics import USUAL_COVERAGE
from macso.system.errors import UserError

if TYPE_CHECKING:
    from macso.evaluation.single_file import Findings, Request

PLOTS = (".png", ".pdf", ".svg")


def score(
    file: Annotated[
        Path,
        typer.Argument(help="Predictions and labels, as .npz or CSV. With --model, labelled data."),
    ],
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An exported model, to score on the data.")
    ] = None,
    val: Annotated[
        Path | None, typer.Option(help="Other rows of the same kind, to fit the calibrators on.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the calibration in this PNG, PDF or SVG.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(
            help="Write the predictions to this .npz or CSV, under the calibrator that "
            "cross-validation on --val prefers."
        ),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of the true classes.")
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS",
            help="Which of two classes is the event. The default is the model's event, or else "
            "the rarer class.",
        ),
    ] = None,
    subgroups: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Score each value of this column. May be repeated."),
    ] = None,
    base_rate: BaseRates = None,
    ood: Annotated[
        Path | None, typer.Option(help="Rows of the same kind that belong to no class.")
    ] = None,
    calibrators: Calibrators = None,
    metrics: Metrics = None,
    bins: Bins = 15,
    coverage: SetCoverage = USUAL_COVERAGE,
    as_json: AsJson = False,
    trust_code: TrustCode = False,
    force: Force = False,
) -> None:
    """Score your own predictions, or an exported model on new labelled data."""
    from macso.evaluation.single_file import Request, score_file, to_json
    from macso.predictions.columns import Asked
    from macso.report.conclusions import conclusions
    from macso.report.score_text import describe, leading_sections, set_sections
    from macso.system.ownership import own_file

    scoring = scoring_of(bins, calibrators, metrics, coverage, for_verdicts=False)
    if plot and plot.suffix.lower() not in PLOTS:
        raise UserError(f"{plot}: the plot's name must end in one of {', '.join(PLOTS)}")
    if scoring.calibrators and not val:
        raise UserError("--calibrators needs --val, to fit them on")
    if save and (not val or save.suffix.lower() not in (".npz", ".csv")):
        raise UserError("--save names an .npz or .csv file, and needs --val to fit a calibrator on")
    if base_rate and not model:
        raise UserError("--base-rate needs --model, which knows the shares that it was trained on")
    asked, shares = Asked(label, tuple(dict.fromkeys(subgroups or ()))), base_rate_of(base_rate)
    request = Request(file, scoring, val, ood, asked, positive, chooses=bool(save))
    with ExitStack() as outputs:
        plot, save = (
            path and outputs.enter_context(own_file(path, (file, val, ood), force))
            for path in (plot, save)
        )
        if model:
            from macso.deploy.monitoring import score_model

            found = score_model(load(model, trust_code), request, shares)
        else:
            found = score_file(request)
        if plot:
            _draw(plot, found)
        if save:
            _save(save, found, request)
    content = to_json(found, bins) | {"coverage": coverage}
    if found.assessments:
        content["conclusions"] = conclusions(found.assessments[RAW])
    if as_json:
        print(json.dumps(content, indent=2))
    else:
        print(
            *leading_sections(found),
            describe(content, scoring),
            *set_sections(found, coverage),
            sep="\n\n",
        )


def _save(path: Path, found: "Findings", request: "Request") -> None:
    """Write the predictions under the chosen calibrator, and note which it is and why."""
    from macso.predictions.saving import save_predictions

    assert found.choice
    name, is_named = found.choice.name, len(request.scoring.calibrators) == 1
    save_predictions(path, found.under(name))
    how = "without a calibrator" if name == RAW else f"under {name}"
    reason = "It is the calibrator that you named." if is_named else found.choice.reason
    found.evaluation.notes.append(f"{path} has the predictions {how}. {reason}")


def _draw(path: Path, found: "Findings") -> None:
    """Draw the curves of the event's risks, or with more classes the reliability diagrams."""
    import numpy as np

    from macso.report.figures import reliability, risks, style
    from macso.report.score_text import shown_assessments

    with style.styled():
        if found.assessments:
            style.save(risks.risk_figure(shown_assessments(found)), path)
            return
        panels = []
        for row, colour in zip(found.evaluation.scores, cycle(style.OTHERS), strict=False):
            name = with_calibrator("raw", row.calibrator)
            title = reliability.title(name, row.values["ece"], row.values["ece_floor"])
            panels.append(reliability.Diagram(title, colour, np.array(row.reliability)))
        style.save(reliability.grid(panels), path)
