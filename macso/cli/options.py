"""The arguments and options that several commands share, and what they are turned into."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from macso.system.errors import UserError, unknown
from macso.system.user_code import is_user_code

if TYPE_CHECKING:
    from macso.evaluation.stored import Scoring
    from macso.study.progress import Progress

Target = Annotated[
    str, typer.Argument(metavar="STUDY|FILE.yaml", help="A study of the catalogue, or your config.")
]
Options = Annotated[
    list[str] | None,
    typer.Option("--config", metavar="KEY=VALUE", help="A top-level setting. May be repeated."),
]
Bins = Annotated[int, typer.Option(min=1, max=1000, help="The number of bins of ECE and SCE.")]
SetCoverage = Annotated[
    float,
    typer.Option(metavar="SHARE", help="How often the conformal sets should hold the true class."),
]
Calibrators = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="One of temperature, sms, svs, dirichlet, bcts or your own module:Class. Repeat the "
        "option or use commas for several. The default is temperature and sms.",
    ),
]
Metrics = Annotated[
    list[str] | None,
    typer.Option(
        metavar="module:function=lower|higher",
        help="A metric of your own, and which way is better.",
    ),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace the output file even if macso did not write it.")
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Allow the model's own network to be imported.")
]
BaseRates = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[CLASS=]SHARE",
        help="Correct the probabilities for this share of the event, such as 0.02. With more "
        "classes, repeat CLASS=SHARE.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def progress_of(target: str, options: list[str] | None) -> "Progress":
    """Return the plan of the named study, with how far its runs have come."""
    from macso.config.layers import parse, stack
    from macso.config.merge import Config
    from macso.study.plan import Plan
    from macso.study.progress import Progress

    values = {}
    for key, equals, text in (option.partition("=") for option in options or ()):
        if not equals:
            raise UserError(f"--config takes KEY=VALUE, not '{key}'")
        values[key] = parse(text, "--config") if text.startswith(("{", "[")) else text
    return Progress(Plan(Config(stack(target, [], values))))


def scoring_of(
    bins: int,
    calibrators: list[str] | None,
    metrics: list[str] | None,
    coverage: float,
    for_verdicts: bool,
) -> "Scoring":
    """Return the scoring that the options ask for. Verdicts need each metric's direction."""
    from macso.conformal.cutoffs import as_fraction
    from macso.evaluation.calibrators import CALIBRATORS
    from macso.evaluation.metrics import own_metric
    from macso.evaluation.stored import Scoring

    try:
        as_fraction(coverage)
    except ValueError as error:
        raise UserError(f"--{error}") from None
    names = dict.fromkeys(name.strip() for text in calibrators or () for name in text.split(","))
    for name in names:
        if name not in CALIBRATORS and not is_user_code(name):
            raise UserError(f"--calibrators: {unknown('calibrator', name, CALIBRATORS)}")
    own, ways = {}, ("lower", "higher") if for_verdicts else ("lower", "higher", "")
    for name, _, better in (text.partition("=") for text in metrics or ()):
        if not is_user_code(name) or better not in ways:
            raise UserError("--metrics takes module:function=lower, or module:function=higher")
        own[name] = own_metric(name, better == "higher")
    return Scoring(bins, tuple(names), own, (Path.cwd(),), coverage)


def base_rate_of(options: list[str] | None) -> float | dict[str, float] | None:
    """Return the event's share, or the shares by class, that `--base-rate` options state."""
    shares: dict[str, float] = {}
    for option in options or ():
        name, _, text = option.rpartition("=")
        try:
            share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            raise UserError(
                f"--base-rate takes a share such as 0.02, or CLASS=SHARE, not '{option}'"
            ) from None
        if name in shares or (shares and "" in (name, *shares)):
            raise UserError("give --base-rate once as a share, or once for each CLASS=SHARE")
        shares[name] = share
    return shares.get("", shares or None)
