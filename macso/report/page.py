"""Writes report.html from the template page.html, and the findings as plain text in findings.txt.

This is the last step of a report. The page embeds its figures, so it needs no other file.
"""

import base64
import html
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jinja2 import Template

from macso.report import outputs
from macso.report.all_verdicts import all_verdicts
from macso.report.answer import answer
from macso.report.caveats import caveats
from macso.report.folder import seal
from macso.report.tables.formats import Sheet
from macso.report.tables.kinds import sheets
from macso.summary.outline import Outline
from macso.summary.results import Results
from macso.system.files import read_json, slug, write_json, write_text
from macso.system.phrases import listed

NAMED_CLASSES = 20
SPLITS = {"train": "training", "val": "validation", "test": "test"}


class Picture(NamedTuple):
    """A figure that the page embeds."""

    name: str
    kind: str
    caption: str
    png: str  # in Base64


def write_page(results: Results) -> None:
    """Write report.html and findings.txt, and record the size of each file of the report."""
    outline, folder = results.outline, results.folder
    answers = {dataset: answer(results, dataset) for dataset in outline.datasets}
    notes = {dataset: list(caveats(results, dataset)) for dataset in outline.datasets}
    tables = {name: sheet for name, sheet in sheets(results).items() if sheet.rows}
    kinds = ("datasets", "overview", "metrics")
    main = (name for kind in kinds for name in tables if outline.tables[name].kind == kind)
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    page = Template(template, autoescape=True, trim_blocks=True).render(
        outline=outline,
        unfinished=results.summary.unfinished,
        answers=answers,
        caveats=notes,
        verdicts={dataset: all_verdicts(results, dataset) for dataset in outline.datasets},
        sheets=tables,
        main_table=next(main, None),
        risk_table=_leading("two-class", tables, outline),
        subgroup_table=_leading("subgroups", tables, outline),
        pictures=list(_pictures(results)),
        provenance=_provenance(results),
    )
    write_text(folder / "report.html", page.strip())
    parts = [_as_text(dataset, answers[dataset], notes[dataset]) for dataset in outline.datasets]
    write_text(folder / "findings.txt", "\n".join(parts))
    files = [folder / name for name in results.summary.files if name != outputs.SIZES]
    write_json(folder / outputs.SIZES, {str(path): path.stat().st_size for path in files})
    seal(outline, folder)


def _leading(kind: str, tables: dict[str, Sheet], outline: Outline) -> str | None:
    """Return the name of the longest table of a kind, which the page shows before the others."""
    names = [name for name in tables if outline.tables[name].kind == kind]
    return max(names, key=lambda name: len(tables[name].rows), default=None)


def _as_text(dataset: str, paragraphs: str, notes: list[str]) -> str:
    """Return one data set's part of findings.txt, given its findings as HTML and its notes."""
    lines = [f"Findings on {dataset}"]
    for label, markup in re.findall("<p>(?:<i>(.*?)</i>)?(.*?)</p>", paragraphs, re.DOTALL):
        text = " ".join(html.unescape(re.sub("<.*?>", "", markup)).split())
        start = f"  {html.unescape(label):<12} " if label else ""
        lines += textwrap.wrap(text, 100, initial_indent=start, subsequent_indent="    ")
    for note in notes:
        lines += textwrap.wrap(f"Note: {note}", 100, subsequent_indent="  ")
    return "\n".join(lines) + "\n"


def _pictures(results: Results) -> Iterator[Picture]:
    """Yield the figures to embed. A figure with nothing to show has no caption, and is skipped."""
    captions = read_json(results.folder / outputs.CAPTIONS)
    for name, view, _ in outputs.figures_of(results.outline):
        if name in captions:
            png = (results.folder / "figures" / f"{slug(name)}.png").read_bytes()
            yield Picture(name, view.kind, captions[name], base64.b64encode(png).decode())


def _provenance(results: Results) -> Iterator[str]:
    """Yield the sentences on the data, margins and software for the section "How it was made"."""
    finished = [outcome for outcome in results.outcomes.values() if outcome.runs]
    for dataset, data in {o.entry.dataset: o.data for o in finished}.items():
        sizes = [f"{data.rows(s):,} {SPLITS[s]}" for s in SPLITS if s in data.counts]
        classes = data.classes[:NAMED_CLASSES]
        if len(data.classes) > NAMED_CLASSES:
            classes.append("...")
        names = ", ".join(classes)
        yield f"{dataset} has {listed(sizes)} rows, of {len(data.classes)} classes: {names}."
    margins = results.comparisons.groupby(["dataset", "metric"], observed=True, sort=False).margin
    for dataset, found in margins.first().groupby("dataset", observed=True):
        pairs = [(results.metrics[name], margin) for (_, name), margin in found.items() if margin]
        texts = (f"{metric.unit.text(margin)} in {metric.noun}" for metric, margin in pairs)
        yield f"On {dataset}, equivalent means within {listed(texts)}."
    records = [record for outcome in finished for record in outcome.records]
    setups = {(r.cost.device, listed(map(" ".join, r.versions.items()))) for r in records}
    for device, versions in sorted(setups):
        yield f"Trained on {device} with {versions}."
