"""Writes a study's folder: the two CSV files, the tables, the figures and the page."""

import base64
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml
from jinja2 import Template

from macso.files import slug
from macso.report import comparisons, figures, outcomes, stamp, tables
from macso.report.findings import caveats, findings, listed
from macso.report.formats import write_csv, write_sheet
from macso.report.results import Results
from macso.runs import store
from macso.study.agenda import Agenda
from macso.study.plan import Plan


def build(plan: Plan) -> Path:
    """Report what has finished. Returns the page's path."""
    with (
        store.locked(plan.folder),
        tempfile.TemporaryDirectory(prefix=".draft-", dir=plan.folder) as draft,
    ):
        # Both first: a run that ends meanwhile must leave the report outdated.
        token, unfinished = stamp.token(plan), Agenda(plan).pending
        _write(Results(plan), Path(draft), unfinished)
        stamp.publish(Path(draft), plan.folder, "unfinished" if unfinished else token)
    return plan.folder / "report.html"


def _write(results: Results, folder: Path, unfinished: bool) -> None:
    plan = results.plan
    config = yaml.safe_dump(plan.resolved(), sort_keys=False, default_flow_style=None)
    (folder / "config.yaml").write_text(config, encoding="utf-8")
    rows = (row for outcome in results.outcomes for row in outcome.rows())
    write_csv(folder / "metrics.csv", outcomes.COLUMNS.split(","), rows)
    rows = (comparison.row() for comparison in results.comparisons)
    write_csv(folder / "comparisons.csv", comparisons.COLUMNS.split(","), rows)

    (folder / "tables").mkdir()
    sheets = {name: tables.KINDS[v.kind](results, v) for name, v in plan.tables.items() if v}
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.rows}
    for name, sheet in sheets.items():
        write_sheet(sheet, folder / "tables" / slug(name))

    (folder / "figures").mkdir()
    pictures = [
        {
            "name": name,
            "kind": kind,
            "caption": caption,
            "png": base64.b64encode(png.read_bytes()).decode(),
        }
        for name, kind, caption, png in figures.draw_all(results, folder / "figures")
    ]
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    page = Template(template, autoescape=True, trim_blocks=True).render(
        plan=plan,
        unfinished=unfinished,
        findings=[
            (d, list(findings(results, d)), list(caveats(results, d))) for d in plan.datasets
        ],
        sheets=sheets,
        pictures=pictures,
        provenance=_provenance(results),
        config=config,
    )
    (folder / "report.html").write_text(page.strip(), encoding="utf-8")


def _provenance(results: Results) -> Iterator[str]:
    finished = [outcome for outcome in results.outcomes if outcome.seeds]
    for dataset, outcome in {o.cell.dataset: o for o in finished}.items():
        data = outcome.first.record["data"]
        train, val, test = map(sum, data["counts"].values())
        classes = ", ".join(data["classes"][:20]) + ", ..." * (len(data["classes"]) > 20)
        yield (
            f"{dataset} has {train:,} training, {val:,} validation and {test:,} test rows, of "
            f"{len(data['classes'])} classes: {classes}."
        )
    records = [seed.record for outcome in finished for seed in outcome.seeds.values()]
    setups = {
        f"Trained on {r['cost']['device']} with {listed(map(' '.join, r['versions'].items()))}."
        for r in records
    }
    yield from sorted(setups)
