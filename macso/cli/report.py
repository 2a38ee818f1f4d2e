"""`macso report` makes the report of the runs that have finished so far."""

from macso.cli.options import Options, Target, progress_of


def report(target: Target, config: Options = None) -> None:
    """Report the runs that have finished so far, and say what is missing. Trains nothing."""
    from macso.stages.report import report_so_far

    progress = progress_of(target, config)
    report_so_far(progress)
    print(f"Report: {progress.plan.folder.absolute() / 'report.html'}")
