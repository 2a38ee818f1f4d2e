"""Hashes the code that makes a report, so that an edit to that code rebuilds the report."""

from pathlib import Path

from macso.config.view_kinds import FIGURES, TABLES
from macso.evaluation.calibrators import CALIBRATORS
from macso.evaluation.set_metrics import JUDGED_METRICS
from macso.runs import identity
from macso.system.files import digest, file_digest

OTHER_FILES = ("report/page.html", "report/answer.html", "summary/published.csv")


def report_code() -> str:
    """Return a hash of the report's modules with their imports, and of the files that they read."""
    package = Path(__file__).parents[1]
    texts = [file_digest(package / name) for name in OTHER_FILES]
    kinds = [kind.target.partition(":")[0] for kind in (*TABLES.values(), *FIGURES.values())]
    code = identity.syntax_of("macso.stages.aggregate", "macso.report.build", *kinds)
    return digest(code, texts, JUDGED_METRICS, CALIBRATORS)  # the last two give titles and units
