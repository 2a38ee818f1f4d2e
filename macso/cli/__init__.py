"""The `macso` command. Each command imports what it needs, so that all start quickly."""

import gc
import json
import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from macso import __version__, load
from macso.system.allocator import keep_freed_memory
from macso.system.errors import UserError, explained, require
from macso.system.phrases import counted

if TYPE_CHECKING:
    from macso.config.layers import Layer
    from macso.evaluation.stored import Scoring
    from macso.study.progress import Progress

app = typer.Typer(
    help="Benchmark train-time calibration of classifiers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
Target = Annotated[
    str, typer.Argument(metavar="STUDY|FILE.yaml", help="A study of the catalogue, or your config.")
]
Options = Annotated[
    list[str] | None,
    typer.Option("--config", metavar="KEY=VALUE", help="A top-level setting. May be repeated."),
]
Bins = Annotated[int, typer.Option(min=1, max=1000, help="Bins of ECE and SCE.")]
Calibrators = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="temperature, sms, svs, dirichlet or module:Class; by default the first two. Repeat "
        "it, or use commas.",
    ),
]
Metrics = Annotated[
    list[str] | None,
    typer.Option(metavar="module:function=lower|higher", help="Your own, and which way is better."),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace the output file even if macso did not write it.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _layers(target: str, options: list[str] | None) -> list["Layer"]:
    from macso.config.layers import parse, stack

    values = {}
    for key, equals, text in (option.partition("=") for option in options or ()):
        if not equals:
            raise UserError(f"--config takes KEY=VALUE, not '{key}'")
        values[key] = parse(text, "--config") if text.startswith(("{", "[")) else text
    return stack(target, [], values)


def _progress(target: str, options: list[str] | None) -> "Progress":
    from macso.config.merge import Config
    from macso.study.plan import Plan
    from macso.study.progress import Progress

    return Progress(Plan(Config(_layers(target, options))))


def _scoring(
    bins: int, calibrators: list[str] | None, metrics: list[str] | None, for_verdicts: bool
) -> "Scoring":
    from macso.evaluation.calibrators import CALIBRATORS
    from macso.evaluation.metrics import own_metric
    from macso.evaluation.stored import Scoring
    from macso.system.errors import unknown
    from macso.system.user_code import is_own

    names = dict.fromkeys(name.strip() for text in calibrators or () for name in text.split(","))
    for name in names:
        if name not in CALIBRATORS and not is_own(name):
            raise UserError(f"--calibrators: {unknown('calibrator', name, CALIBRATORS)}")
    own, ways = {}, ("lower", "higher") if for_verdicts else ("lower", "higher", "")
    for name, _, better in (text.partition("=") for text in metrics or ()):
        if not is_own(name) or better not in ways:
            raise UserError("--metrics takes module:function=lower, or module:function=higher")
        own[name] = own_metric(name, better == "higher")
    return Scoring(bins, tuple(names), own, (Path.cwd(),))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"macso {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    target: Target,
    context: typer.Context,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show Snakemake's own output, and the jobs'.")
    ] = False,
) -> None:
    """Train, evaluate and report. Further options go to Snakemake, such as --cores 8 or -n."""
    from macso.config.layers import HOME, TARGET, names_a_file
    from macso.launch.terminal.supervise import supervise

    if target.startswith("-"):
        raise UserError("name the study or file first, as in `macso run demo --cores 8`")
    command = [sys.executable, "-P", "-m", "snakemake", "--snakefile", str(HOME / "Snakefile")]
    own_limits = ("--profile", "--executor", "-j", "--jobs")
    if not any(option.startswith(own_limits) for option in context.args):
        command += ["--cores", "all"]  # unless a later --cores says otherwise
    command += context.args
    target = str(Path(target).absolute()) if names_a_file(target) else target
    raise typer.Exit(supervise(command, {TARGET: target}, verbose))


@app.command()
def plan(
    target: Target,
    config: Options = None,
    as_json: AsJson = False,
    time: Annotated[
        bool, typer.Option("--time", help="Get the data, and time a few seconds of training.")
    ] = False,
) -> None:
    """Show what is finished, partial, failed and diverged, and what the rest will cost."""
    from macso.launch.timing import time_epochs
    from macso.study import status

    progress = _progress(target, config)
    progress.require_sources()
    found = status.summary(progress, time_epochs(progress) if time else {})
    print(json.dumps(found, indent=2) if as_json else status.describe(progress, found))


@app.command()
def check(
    target: Target,
    config: Options = None,
    downloads: Annotated[
        bool, typer.Option("--downloads", help="Also ask each mirror for one byte.")
    ] = False,
) -> None:
    """Tell whether a study will run here, and what to do if not: GPUs, disk, locks and SLURM."""
    from macso.checks.study import every_check
    from macso.launch.listing import Listing
    from macso.study.status import headline

    progress = _progress(target, config)
    progress.require_sources()
    print(headline(progress), flush=True)
    levels = set()
    for finding in every_check(Listing(progress), downloads):
        levels.add(finding.level)
        print(f"{finding.level:<8} {finding.text}".replace("\n", "\n" + 11 * " "), flush=True)
    if "problem" in levels:
        raise UserError("the study will not run here until the problems above are mended.")
    print("The study should run here" + (", but see the warnings." if "warning" in levels else "."))


@app.command()
def report(target: Target, config: Options = None) -> None:
    """Report the runs that have finished so far, and say what is missing. Trains nothing."""
    from macso.stages.report import report_so_far

    progress = _progress(target, config)
    report_so_far(progress)
    print(f"Report: {progress.plan.folder.absolute() / 'report.html'}")


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="Predictions and labels, as .npz or CSV.")],
    val: Annotated[
        Path | None, typer.Option(help="Validation predictions, to fit the calibrators on.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the reliability diagram in this PNG, PDF or SVG.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(help="Write the predictions under the first calibrator to this .npz or CSV."),
    ] = None,
    ood: Annotated[
        Path | None, typer.Option(help="Predictions on inputs that belong to no class.")
    ] = None,
    calibrators: Calibrators = None,
    metrics: Metrics = None,
    bins: Bins = 15,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Print every metric of your own predictions, and the noise floors of ECE and SCE."""
    from macso.cli.score import describe, score_file

    asked = _scoring(bins, calibrators, metrics, for_verdicts=False)
    scores = score_file(file, val, plot, asked, ood, save, force)
    print(json.dumps(scores, indent=2) if as_json else describe(scores, asked))


@app.command()
def compare(
    folder: Annotated[
        Path, typer.Argument(help="Holds METHOD/SEED/test.* and val.*; perhaps ood-NAME.*.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write the report to.")],
    baseline: Annotated[
        str | None, typer.Option(help="What the rest are compared with; by default nll.")
    ] = None,
    calibrators: Calibrators = None,
    metrics: Metrics = None,
    bins: Bins = 15,
) -> None:
    """Make a study's report from predictions that were trained anywhere."""
    from macso.cli.compare import compare_folder

    compare_folder(folder, out, baseline, _scoring(bins, calibrators, metrics, for_verdicts=True))
    print((out / "findings.txt").read_text(encoding="utf-8"))
    print(f"Report: {out.absolute() / 'report.html'}")


@app.command()
def export(
    target: Target,
    out: Annotated[Path, typer.Option(help="The folder to write the model to.")],
    dataset: Annotated[str | None, typer.Option(help="Needed if the study has several.")] = None,
    method: Annotated[
        str | None, typer.Option(help="By default, that of the lowest validation NLL.")
    ] = None,
    calibrator: Annotated[
        str | None, typer.Option(help="One of the study's, or none; by default temperature.")
    ] = None,
    onnx: Annotated[bool, typer.Option("--onnx", help="Also write model.onnx.")] = False,
    config: Options = None,
) -> None:
    """Write a trained, calibrated model to a folder that needs nothing else of the study."""
    from macso.deploy.choice import choose
    from macso.deploy.target import check_target

    if onnx:
        require("onnx", "onnx", "onnxscript")
    check_target(out)
    progress = _progress(target, config)
    choice = choose(progress, dataset, method, calibrator)
    from macso.deploy.card import warnings_of
    from macso.deploy.export import export

    with redirect_stdout(sys.stderr):
        export(progress, choice, out, onnx)
    for text in warnings_of(progress, choice):
        print(f"Note: {text}")
    why = f", the best of {len(choice.ranking)} on validation data" if choice.ranking[1:] else ""
    print(f"Exported {choice.experiment.label}{why}. Its scores: {out.absolute() / 'README.md'}")


@app.command()
def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Of an exported model.")],
    inputs: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A table, images, an .npz file, or a text to a line."),
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Allow the model's own network to be imported.")
    ] = False,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy this column, such as an id. May be repeated."),
    ] = None,
    force: Force = False,
) -> None:
    """Write each input's most probable class, and its calibrated probabilities."""
    from macso.deploy.manifest import Manifest
    from macso.migrations.reports import are_predictions
    from macso.system.ownership import own_file

    if out.suffix.lower() != ".csv":
        raise UserError(f"--out must name a .csv file, not {out}")
    classes = Manifest.read(folder).class_names
    with own_file(out, [inputs], force, lambda path: are_predictions(path, classes)) as target:
        model = load(folder, trust_code)
        found = model.run(inputs, keep or ())
        model.write(found, target)
    for note in found.notes:
        print(f"Note: {note}")
    print(f"Wrote {counted(int(found.filled.sum()), 'prediction')} to {out.absolute()}")


def main() -> None:
    keep_freed_memory()
    for number in (
        signal.SIGTERM,
        signal.SIGHUP,
    ):  # as an exception, so temporary files are removed
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    gc.set_threshold(100_000)  # or else it would keep walking the large libraries as they load
    try:
        with explained():
            app(prog_name="macso")
    finally:
        gc.freeze()  # and at exit
