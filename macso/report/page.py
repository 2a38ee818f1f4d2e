"""report.html, which stands alone, and its findings as plain text."""

import base64
import textwrap
from collections.abc import Iterator
from pathlib import Path

from jinja2 import Template

from macso.files import read_json, slug, write_text
from macso.report import outputs, tables
from macso.report.findings import caveats, findings
from macso.report.results import Results
from macso.words import listed

NAMED_CLASSES = 20


def write_page(results: Results) -> None:
    outline, folder = results.outline, results.folder
    said = [
        (dataset, list(findings(results, dataset)), list(caveats(results, dataset)))
        for dataset in outline.datasets
    ]
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    page = Template(template, autoescape=True, trim_blocks=True).render(
        outline=outline,
        unfinished=results.summary.unfinished,
        findings=said,
        sheets={name: sheet for name, sheet in tables.sheets(results).items() if sheet.rows},
        pictures=list(_pictures(results)),
        provenance=_provenance(results),
    )
    write_text(folder / "report.html", page.strip())
    lines = []
    for dataset, sentences, warnings in said:
        lines.append(f"Findings on {dataset}")
        for text in (*map(" ".join, sentences), *(f"Note: {text}" for text in warnings)):
            lines += textwrap.wrap(text, 100, initial_indent="- ", subsequent_indent="  ")
    write_text(folder / "findings.txt", "\n".join(lines) + "\n")


def _pictures(results: Results) -> Iterator[dict[str, str]]:
    """Those that had something to show, and so have a caption."""
    captions = read_json(results.folder / outputs.CAPTIONS)
    for name, view, _ in outputs.figures_of(results.outline):
        if name in captions:
            png = (results.folder / "figures" / f"{slug(name)}.png").read_bytes()
            encoded = base64.b64encode(png).decode()
            yield {"name": name, "kind": view.kind, "caption": captions[name], "png": encoded}


def _provenance(results: Results) -> Iterator[str]:
    finished = [outcome for outcome in results.outcomes.values() if outcome.runs]
    for dataset, data in {o.entry.dataset: o.data for o in finished}.items():
        train, val, test = map(sum, data["counts"].values())
        classes = data["classes"][:NAMED_CLASSES]
        if len(data["classes"]) > NAMED_CLASSES:
            classes.append("...")
        yield (
            f"{dataset} has {train:,} training, {val:,} validation and {test:,} test rows, of "
            f"{len(data['classes'])} classes: {', '.join(classes)}."
        )
    records = [run.record for outcome in finished for run in outcome.runs]
    setups = {
        f"Trained on {r['cost']['device']} with {listed(map(' '.join, r['versions'].items()))}."
        for r in records
    }
    yield from sorted(setups)
