"""`macso export` writes one of a study's models to a folder of its own."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from macso.cli.options import (
    Options,
    Target,
    progress_of,
)
from macso.system.errors import UserError, require

if TYPE_CHECKING:
    from macso.conformal import ConformalSets
    from macso.deploy.choice import Choice
    from macso.study.progress import Progress

Threshold = Annotated[
    float | None,
    typer.Option(metavar="RISK", help="With two classes, predict the event from this risk on."),
]
Coverage = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE",
        help="Ship conformal sets that hold the true class this often, such as 0.9.",
    ),
]
SetScore = Annotated[
    str | None,
    typer.Option(metavar="lac|aps|raps", help="The score of those sets. The default is lac."),
]
ByClass = Annotated[
    bool, typer.Option("--by-class", help="Give those sets their coverage within every class.")
]
Onnx = Annotated[bool, typer.Option("--onnx", help="Also write model.onnx.")]
Anyway = Annotated[
    bool, typer.Option("--anyway", help="Export the model even if it has learnt nothing.")
]


def export(
    target: Target,
    out: Annotated[Path, typer.Option(help="The folder to write the model to.")],
    dataset: Annotated[str | None, typer.Option(help="Needed if the study has several.")] = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="The default is the baseline, unless validation data shows a clear gain."
        ),
    ] = None,
    calibrator: Annotated[
        str | None,
        typer.Option(help="A built-in calibrator, or none. By default, cross-validation chooses."),
    ] = None,
    threshold: Threshold = None,
    coverage: Coverage = None,
    score: SetScore = None,
    by_class: ByClass = False,
    onnx: Onnx = False,
    anyway: Anyway = False,
    config: Options = None,
) -> None:
    """Write a trained, calibrated model to a folder that needs nothing else of the study."""
    from macso.deploy.target import check_target

    if onnx:
        require("onnx", "onnx", "onnxscript")
    check_target(out)
    sets = asked_sets(coverage, score, by_class)
    progress = progress_of(target, config)
    from macso.deploy.choice import choose

    choice = choose(progress, dataset, method, calibrator)
    ship(progress, choice, out, threshold, sets, onnx, anyway or method is not None)


def asked_sets(coverage: float | None, score: str | None, by_class: bool) -> "ConformalSets | None":
    """Return the conformal sets that the options ask for, not yet fitted."""
    from macso.conformal import ConformalSets

    if coverage is None:
        if score or by_class:
            raise UserError("--score and --by-class describe conformal sets, so add --coverage")
        return None
    try:
        return ConformalSets(coverage, cast(Any, (score or "lac").lower()), by_class)
    except ValueError as error:
        raise UserError(f"--{error}") from None


def ship(
    progress: "Progress",
    choice: "Choice",
    out: Path,
    threshold: float | None,
    sets: "ConformalSets | None",
    onnx: bool,
    anyway: bool,
) -> None:
    """Judge the chosen model, write it unless it has learnt nothing, and print the judgement."""
    from macso.deploy.choice import check_threshold
    from macso.deploy.judgement import judge
    from macso.deploy.sets import fit_sets
    from macso.report.shipping import name_of

    check_threshold(threshold, len(choice.data.classes))
    shipped = fit_sets(choice, sets) if sets else None
    judgement = judge(choice, progress.plan.scoring.bins)
    if choice.shipping.learnt_nothing and not anyway:
        print(judgement, flush=True)
        raise UserError(
            "the model has learnt nothing, so it was not exported. Check the label and the inputs, "
            "or add --anyway."
        )
    from macso.deploy.export import export as write_model

    with redirect_stdout(sys.stderr):
        write_model(progress, choice, judgement, out, onnx, threshold, shipped)
    if shipped:
        judgement = judgement._replace(facts=[*judgement.facts, shipped.summary])
    print(f"Exported {name_of(choice.shipping)}. {choice.shipping.why_method}".strip())
    print(f"Its card is {out.absolute() / 'README.md'}\n\n{judgement}")
