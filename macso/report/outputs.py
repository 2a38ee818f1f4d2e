"""Lists the files of a study's report.

Snakemake must know these files before anything is trained. They therefore follow from the study's
outline alone, and this module needs neither pandas nor matplotlib.
"""

from typing import NamedTuple

from macso.config.views import Figure, Table, View
from macso.evaluation.calibrators import RAW
from macso.evaluation.metrics import TAIL_METRICS
from macso.summary.outline import Entry, Outline
from macso.system.files import slug
from macso.verdicts.pairs import comparable

SHEET_SUFFIXES, FIGURE_SUFFIXES = (".csv", ".md", ".tex"), (".png", ".pdf")
CSV_FILES = ("metrics.csv", "comparisons.csv", "runs.csv")
CAPTIONS = "figures/captions.json"
CURVES = "tensorboard/curves.json"  # lists the TensorBoard files, which Snakemake does not track
SIZES = "sizes.json"  # the size of each finished file, so that a truncated file is noticed


class Picture(NamedTuple):
    """A figure to draw: a figure of the config, with the experiments of one data set."""

    name: str
    view: Figure
    entries: list[Entry]


def _can_show(outline: Outline, view: View, entry: Entry) -> bool:
    """Return whether a table or figure will show an experiment, if its runs succeed."""
    kind = view.KINDS[view.kind]
    calibrators = view.calibrators if kind.calibrators == "all" else view.calibrators[:1]
    if not {RAW, *outline.calibrators} & set(calibrators):
        return False
    if set(view.metrics) <= set(TAIL_METRICS) and not entry.long_tailed:
        return False
    if (view.split == "shift" and not entry.shifted) or (view.split == "ood" and not entry.has_ood):
        return False
    if kind.needs == "baseline":
        baselines = [e for e in outline.entries if e.key[:2] == (entry.dataset, outline.baseline)]
        return entry.method != outline.baseline and any(comparable(entry, e) for e in baselines)
    if kind.needs == "datasets":
        return len(outline.shown(view)) > 1
    return kind.needs is None or bool(getattr(entry, kind.needs))


def tables_of(outline: Outline) -> dict[str, Table]:
    """Return the config's tables that will show at least one experiment, by name."""
    return {
        name: view
        for name, view in outline.tables.items()
        if any(_can_show(outline, view, e) for group in outline.shown(view).values() for e in group)
    }


def figures_of(outline: Outline) -> list[Picture]:
    """Return each figure of the config, once for each data set on which it will show something."""
    pictures = []
    for label, view in outline.figures.items():
        if not view.KINDS[view.kind].per_dataset:
            pictures.append(Picture(label, view, []))
            continue
        for dataset, entries in outline.shown(view).items():
            if any(_can_show(outline, view, entry) for entry in entries):
                pictures.append(Picture(f"{label}-{dataset}", view, entries))
    return pictures


def table_files(outline: Outline) -> list[str]:
    return [f"tables/{slug(name)}{end}" for name in tables_of(outline) for end in SHEET_SUFFIXES]


def figure_files(outline: Outline) -> list[str]:
    names = [slug(picture.name) for picture in figures_of(outline)]
    return [f"figures/{name}{end}" for name in names for end in FIGURE_SUFFIXES]


def all_files(outline: Outline) -> list[str]:
    """Return the report's files, as paths within its folder. TensorBoard's are not among them."""
    always = [*CSV_FILES, CAPTIONS, "report.html", "findings.txt", SIZES]
    return [*always, *table_files(outline), *figure_files(outline)]


def curve_file(entry: Entry, seed: int) -> str:
    """Return the path of the TensorBoard file for one seed of an experiment."""
    return f"tensorboard/{slug(entry.dataset)}/{slug(entry.label)}/seed-{seed}/events.out.tfevents"


def curve_files(outline: Outline) -> list[str]:
    """Return the files for TensorBoard, if the config asks for them."""
    if not outline.tensorboard:
        return []
    seeds = ((e, e.first_seed + n) for e in outline.entries for n in range(e.seeds))
    return [CURVES, *(curve_file(entry, seed) for entry, seed in seeds)]
