"""The files of a study's report. Snakemake must know them before anything is trained."""

from typing import NamedTuple

from macso.config.views import Figure, Table
from macso.evaluation.calibrators import RAW
from macso.evaluation.metrics import TAIL_METRICS
from macso.summary.outline import Entry, Outline
from macso.system.files import slug
from macso.verdicts.pairs import comparable

SHEET_SUFFIXES, FIGURE_SUFFIXES = (".csv", ".md", ".tex"), (".png", ".pdf")
CAPTIONS = "figures/captions.json"
CURVES = "tensorboard/curves.json"  # lists the files of the curves, which Snakemake does not know
SIZES = "sizes.json"  # of the finished report's files, by which a cut one is noticed
OTHERS = (
    "metrics.csv",
    "comparisons.csv",
    "runs.csv",
    CAPTIONS,
    "report.html",
    "findings.txt",
    SIZES,
)


class Picture(NamedTuple):
    name: str
    view: Figure
    entries: list[Entry]  # of one data set


def _applies(outline: Outline, view: Table | Figure, entry: Entry) -> bool:
    """Whether an experiment can appear in a table or figure, if its runs go well."""
    calibrators = (
        view.calibrators if view.kind in ("metrics", "datasets", "ood") else view.calibrators[:1]
    )
    if not {RAW, *outline.calibrators} & set(calibrators):
        return False
    if (view.split == "shift" or view.kind == "severity") and not entry.shifted:
        return False
    if "ood" in (view.split, view.kind) and not entry.has_ood:
        return False
    if set(view.metrics) <= set(TAIL_METRICS) and not entry.long_tailed:
        return False
    if view.kind == "differences":
        baselines = [e for e in outline.entries if e.key[:2] == (entry.dataset, outline.baseline)]
        return entry.method != outline.baseline and any(comparable(entry, e) for e in baselines)
    if view.kind == "datasets":
        return len(outline.shown(view)) > 1
    needs = {"sweep": entry.sweep, "penalty": entry.penalised, "published": entry.published}
    return bool(needs.get(view.kind, True))


def tables_of(outline: Outline) -> dict[str, Table]:
    return {
        name: view
        for name, view in outline.tables.items()
        if any(_applies(outline, view, e) for group in outline.shown(view).values() for e in group)
    }


def figures_of(outline: Outline) -> list[Picture]:
    pictures = []
    for label, view in outline.figures.items():
        if view.kind == "distances":  # of made-up values, and so of no data set
            pictures.append(Picture(label, view, []))
            continue
        for dataset, entries in outline.shown(view).items():
            if any(_applies(outline, view, entry) for entry in entries):
                pictures.append(Picture(f"{label}-{dataset}", view, entries))
    return pictures


def table_files(outline: Outline) -> list[str]:
    return [f"tables/{slug(name)}{end}" for name in tables_of(outline) for end in SHEET_SUFFIXES]


def figure_files(outline: Outline) -> list[str]:
    names = [slug(picture.name) for picture in figures_of(outline)]
    return [f"figures/{name}{end}" for name in names for end in FIGURE_SUFFIXES]


def all_files(outline: Outline) -> list[str]:
    return [*OTHERS, *table_files(outline), *figure_files(outline)]


def curve_file(entry: Entry, seed: int) -> str:
    return f"tensorboard/{slug(entry.dataset)}/{slug(entry.label)}/seed-{seed}/events.out.tfevents"


def curve_files(outline: Outline) -> list[str]:
    """Return the files for TensorBoard, if they are asked for."""
    if not outline.tensorboard:
        return []
    seeds = ((e, e.first_seed + n) for e in outline.entries for n in range(e.seeds))
    return [CURVES, *(curve_file(entry, seed) for entry, seed in seeds)]
