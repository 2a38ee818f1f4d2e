"""The tables that a study gets without asking for them."""

from macso.config.schema import Table
from macso.evaluation.calibrators import CALIBRATORS, RAW, calibrator_named
from macso.evaluation.stored import Scoring


def own_tables(scoring: Scoring) -> dict[str, Table | None]:
    """A user's calibrators and metrics get tables unasked, as the catalogue's have."""
    tables: dict[str, Table | None] = {}
    for name in (name for name in scoring.calibrators if name not in CALIBRATORS):
        for split in ("test", "shift"):
            label = f"{split}-{calibrator_named(name).title.lower()}"
            tables[label] = Table(kind="metrics", split=split, calibrators=(name,))
    if scoring.own_metrics:
        shown = {"metrics": tuple(scoring.own_metrics), "calibrators": (RAW, *scoring.calibrators)}
        tables["own-metrics"] = Table.model_validate({"kind": "metrics", **shown})
    return tables
