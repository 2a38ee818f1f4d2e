"""`macso compare` makes a study's report from predictions that were made anywhere."""

from pathlib import Path
from typing import Annotated

import typer

from macso.cli.options import Bins, Calibrators, Metrics, SetCoverage, scoring_of
from macso.evaluation.set_metrics import USUAL_COVERAGE


def compare(
    folder: Annotated[
        Path,
        typer.Argument(help="A folder with METHOD/SEED/test.*, val.* and optionally ood-NAME.*."),
    ],
    out: Annotated[Path, typer.Option(help="The folder to write the report to.")],
    baseline: Annotated[
        str | None,
        typer.Option(help="The method that the others are compared with. The default is nll."),
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(help="Which of two classes is the event. The default is the rarer class."),
    ] = None,
    calibrators: Calibrators = None,
    metrics: Metrics = None,
    bins: Bins = 15,
    coverage: SetCoverage = USUAL_COVERAGE,
) -> None:
    """Make a study's report from predictions that were trained anywhere."""
    from macso.stages.compare import compare_folder

    scoring = scoring_of(bins, calibrators, metrics, coverage, for_verdicts=True)
    compare_folder(folder, out, baseline, scoring, positive)
    print((out / "findings.txt").read_text(encoding="utf-8"))
    print(f"Report: {out.absolute() / 'report.html'}")
