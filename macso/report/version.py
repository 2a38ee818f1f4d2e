"""Names the code that makes a report, so that an edit to it makes the report again."""

from pathlib import Path

from macso.evaluation.calibrators import CALIBRATORS
from macso.evaluation.metrics import BUILT_IN_METRICS
from macso.runs import identity
from macso.system.files import digest, file_digest


def report_code() -> str:
    package = Path(__file__).parents[1]
    texts = [file_digest(package / name) for name in ("report/page.html", "summary/published.csv")]
    modules = ("stages.aggregate", "report.build")
    code = identity.syntax_of(*(f"macso.{name}" for name in modules))
    return digest(code, texts, BUILT_IN_METRICS, CALIBRATORS)  # the last two give titles and units
