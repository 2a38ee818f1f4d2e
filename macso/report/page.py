"""report.html, which stands alone, and its findings as plain text."""

import base64
import textwrap
from collections.abc import Iterator
from pathlib import Path

from jinja2 import Template

from macso.report import outputs
from macso.report.answer import Answer, answer
from macso.report.caveats import caveats
from macso.report.findings import findings
from macso.report.folder import seal
from macso.report.tables.kinds import sheets
from macso.summary.results import Results
from macso.system.files import read_json, slug, write_json, write_text
from macso.system.phrases import listed

NAMED_CLASSES = 20
SPLITS = {"train": "training", "val": "validation", "test": "test"}
LEADING = {"differences": "Differences", "reliability": "Reliability"}  # the figures not folded


def write_page(results: Results) -> None:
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
        shifted=any(entry.shifted for entry in outline.entries),
        has_ood=any(entry.has_ood for entry in outline.entries),
        answers=answers,
        caveats=notes,
        findings={dataset: list(findings(results, dataset)) for dataset in outline.datasets},
        sheets=tables,
        main_table=next(main, None),
        pictures=list(_pictures(results)),
        leading=LEADING,
        provenance=_provenance(results),
    )
    write_text(folder / "report.html", page.strip())
    parts = [_as_text(dataset, answers[dataset], notes[dataset]) for dataset in outline.datasets]
    write_text(folder / "findings.txt", "\n".join(parts))
    files = [folder / name for name in results.summary.files if name != outputs.SIZES]
    write_json(folder / outputs.SIZES, {str(path): path.stat().st_size for path in files})
    seal(outline, folder)


def _as_text(dataset: str, said: Answer, notes: list[str]) -> str:
    lines = [f"Findings on {dataset}"]
    for text in filter(None, (*said.found, said.advice, said.to_settle)):
        lines += textwrap.wrap(text, 100, initial_indent="- ", subsequent_indent="  ")
    for text in notes:
        lines += textwrap.wrap(text, 100, initial_indent="  Note: ", subsequent_indent="    ")
    return "\n".join(lines) + "\n"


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
        sizes = [f"{data.rows(s):,} {SPLITS[s]}" for s in SPLITS if s in data.counts]
        classes = data.classes[:NAMED_CLASSES]
        if len(data.classes) > NAMED_CLASSES:
            classes.append("...")
        yield (
            f"{dataset} has {listed(sizes)} rows, of "
            f"{len(data.classes)} classes: {', '.join(classes)}."
        )
    records = [record for outcome in finished for record in outcome.records]
    margins = results.comparisons.groupby(["dataset", "metric"], observed=True, sort=False).margin
    for dataset, found in margins.first().groupby("dataset", observed=True):
        pairs = [(results.metrics[name], margin) for (_, name), margin in found.items() if margin]
        texts = (f"{metric.unit.text(margin)} in {metric.noun}" for metric, margin in pairs)
        yield f"On {dataset}, equivalent means within {listed(texts)}."
    setups = {
        f"Trained on {r.cost.device} with {listed(map(' '.join, r.versions.items()))}."
        for r in records
    }
    yield from sorted(setups)
