"""`macso fit` trains, calibrates, judges and exports a model of one table."""

from pathlib import Path
from typing import Annotated

import typer

from macso.cli.export import Anyway, ByClass, Coverage, Onnx, SetScore, Threshold, asked_sets, ship
from macso.system.errors import require

ENCODER = "hf/sentence-transformers/all-MiniLM-L6-v2"


def _column(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=help)


def fit(
    table: Annotated[
        Path, typer.Argument(help="A CSV or Parquet file, or a folder with train.csv and test.csv.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the model to.")],
    label: Annotated[str | None, _column("The column of classes.")] = None,
    group: Annotated[
        str | None, _column("Keep each group, such as a patient, in one split.")
    ] = None,
    time: Annotated[str | None, _column("Validate and test on the latest rows.")] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The event. The default is the rarer class.")
    ] = None,
    text: Annotated[str | None, _column(f"Learn from this text alone, through {ENCODER}.")] = None,
    drop: Annotated[list[str] | None, _column("Leave this out. May be repeated.")] = None,
    categories: Annotated[
        list[str] | None, _column("Its numbers are codes. May be repeated.")
    ] = None,
    subgroups: Annotated[
        list[str] | None, _column("Score each group apart. May be repeated.")
    ] = None,
    threshold: Threshold = None,
    coverage: Coverage = None,
    score: SetScore = None,
    by_class: ByClass = False,
    onnx: Onnx = False,
    anyway: Anyway = False,
) -> None:
    """Train a calibrated model of a table, compare it with simpler models, and export it."""
    from macso.data.readers.tables import reading_once
    from macso.deploy.choice import check_threshold, choose
    from macso.deploy.fitting import planned, prepare, train_all
    from macso.deploy.target import check_target

    if onnx:
        require("onnx", "onnx", "onnxscript")
    check_target(out)
    sets = asked_sets(coverage, score, by_class)
    settings = {"label": label, "group": group, "time": time, "positive": positive}
    settings |= {"text": text, "encoder": text and ENCODER}
    lists = {"drop": drop, "categories": categories, "subgroups": subgroups}
    with reading_once():
        plan, config = planned(table, settings | lists, out)
        check_threshold(threshold, plan.experiments[0].source.origins[0].classes)
        prepare(plan)
    progress = train_all(plan)
    print(f"The study is in {config}. Add methods or seeds there, and pass it to `macso run`.")
    ship(progress, choose(progress, None, None, None), out, threshold, sets, onnx, anyway)
