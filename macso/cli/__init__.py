"""The `macso` command. Each subcommand has a file here.

A subcommand imports large libraries inside its function, so that the others start quickly.
"""

import gc
import io
import signal
import sys
from typing import Annotated

import typer

from macso import __version__
from macso.cli import check, compare, export, fit, plan, predict, report, run, score
from macso.system.allocator import keep_freed_memory
from macso.system.errors import exit_on_user_error

app = typer.Typer(
    help="Benchmark train-time calibration of classifiers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(run.run)
for command in (
    plan.plan,
    check.check,
    report.report,
    score.score,
    compare.compare,
    fit.fit,
    export.export,
    predict.predict,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"macso {__version__}")
        raise typer.Exit


VERSION = typer.Option(
    "--version", callback=_print_version, is_eager=True, help="Print the version."
)


@app.callback()
def _options(_: Annotated[bool, VERSION] = False) -> None:
    pass


def main() -> None:
    """Run the command line. A user's mistake ends it with one message, and no traceback."""
    keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A user's names may not fit its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    # As an exception, a signal lets temporary files be removed.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    gc.set_threshold(100_000)  # or else the collector keeps walking large libraries as they load
    try:
        with exit_on_user_error():
            app(prog_name="macso")
    finally:
        gc.freeze()  # and it would walk them once more at exit
